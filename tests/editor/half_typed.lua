-- Cuts main.pipe short, and takes pieces out of it, at every $STRIDE-th character.
local client = require("client")

client.run(function()
  client.open("main.pipe")
  local whole = client.text()
  local errors = 0
  for at = 1, vim.fn.strchars(whole), tonumber(vim.env.STRIDE) do
    local before = vim.fn.strcharpart(whole, 0, at)
    for _, after in ipairs({ "", vim.fn.strcharpart(whole, at + 7) }) do
      client.set_text(before .. after)
      for _, method in ipairs({ "completion", "definition", "formatting", "hover" }) do
        client.request(method, before .. "|")
      end
      local found, messages = client.diagnostics()
      assert(not messages:find("internal error") and not messages:find("^Sluice "), client.text())
      errors = errors + #found
    end
  end
  assert(errors > 0)
  client.set_text(whole)
  client.expect(client.diagnostics(), {})
end)
