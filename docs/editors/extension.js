// Starts `sluice lsp` for VS Code.
const { workspace } = require("vscode");
const { LanguageClient } = require("vscode-languageclient/node");

let client;

exports.activate = () => {
  const [command, ...args] = workspace.getConfiguration("sluice").get("command");
  client = new LanguageClient("sluice", "Sluice", { command, args }, {
    documentSelector: [{ language: "pipe" }],
  });
  return client.start();
};

exports.deactivate = () => client?.stop();
