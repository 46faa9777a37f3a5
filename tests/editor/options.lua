local client = require("client")

client.run(function()
  local command = { "sluice", "lsp", "--target", "hvx", "-D", "scale=4", "-D", "elsewhere=1" }
  -- The manual's lines start no server for this name.
  vim.cmd("edit scaled.txt")
  client.set_text([[
const scale = 2;
pipeline p(in a: u8[N], out b: f64[N]) {
  let wide[i] = a[i] * scale;
  b[i] = f64(wide[i]);
}]])
  vim.lsp.buf_attach_client(0, vim.lsp.start_client({ cmd = command }))
  client.wait_for_server()
  client.expect(client.diagnostics(), { "WARN scalar-code: b" })
  client.expect_in(client.hover("let |wide"), "from 0 to 1020.\n\nOn `hvx`")
end)
