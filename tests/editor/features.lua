local client = require("client")
local expect, expect_in = client.expect, client.expect_in

local function definitions()
  for marked, place in pairs({
    ["rows[y + k|"] = "main.pipe:11: k",
    ["2: ro|ws[y + k"] = "main.pipe:10: rows",
    ["rows[|y + k"] = "main.pipe:11: y",
    ["third(|total"] = "main.pipe:11: total",
    ["😀 */ |dst"] = "main.pipe:8: dst",
    ["total[y, |x]), GAIN"] = "main.pipe:12: x",
    ["dst: u8[H, |W]"] = "main.pipe:8: W",
    ["|dst = median"] = "main.pipe:15: dst",
    ["step = |k"] = "main.pipe:18: k",
    ["|passes += step"] = "main.pipe:17: passes",
    ["schedule |smooth"] = "main.pipe:8: smooth",
    ["stage |rows"] = "main.pipe:10: rows",
    ["= f.|pixels"] = "main.pipe:5: pixels",
    ["|third("] = "lib.pipe:2: third",
    ['"li|b.pipe"'] = "lib.pipe:1: ",
    ['"ga|in.h"'] = "gain.h:1: ",
    ["|amplify("] = "gain.h:13: amplify",
    [", GAIN|"] = "gain.h:3: GAIN",
    ["f: |frame"] = "gain.h:11: frame",
    ["y: f.size.|rows"] = "gain.h:7: rows",
    ["u8[size.|rows"] = "gain.h:7: rows",
  }) do
    expect({ marked, client.definition(marked) }, { marked, place })
  end
  assert(client.definition("|median("):match("^filter.pipe:%d+: median$"))
  expect(client.definition("|pipeline smooth"), nil)
end

local function hovers()
  local rows = client.hover("2: |rows")
  expect_in(rows, "let rows[y, x] = src[y, x - 1]")
  expect_in(rows, "Three in a row.")
  expect_in(rows, "`i32[.., ..]`, from 0 to 765.")
  expect_in(rows, "On `c`, it is staged in the kernel `smooth_dst`: ")
  expect_in(client.hover("third(|total"), "from 0 to 2295.\n\nOn `c`, it is inlined in the kernel")
  expect_in(client.hover("*/ |dst"), "written by the kernel `smooth_dst`: it is an output")
  expect_in(client.hover("|dst = median"), "from 0 to 255.\n\nOn `c`, it is written by the kernel `clean_dst`")
  expect_in(client.hover("let |soft"), "`u8[.., ..]`, from 0 to 255.\n\nOn `c`, it is ")
  expect_in(client.hover("let |known"), "it has the elements of `f.pixels`")
  expect_in(client.hover("= f.|pixels"), "`u8[f.size.rows, f.size.columns]`, from 0 to 255")
  expect_in(client.hover("let |step"), "`i32`, from 1 to 2.")
  expect_in(client.hover("= |src["), "`u8[H, W]`, from 0 to 255")
  expect_in(client.hover("schedule |smooth"), "Smooths a \\*row\\*.")
  expect(client.hover("|third("), "```pipe\nfn third(v: i32) -> i32\n```\n\nRounds down.")
  expect_in(client.hover("|amplify("), "int32_t amplify(int32_t v, int32_t gain)")
end

local function expect_offers(marked, wanted, unwanted)
  local offers = client.completions(marked)
  for _, name in ipairs(wanted) do assert(vim.tbl_contains(offers, name), marked .. " lacks " .. name) end
  for _, name in ipairs(unwanted) do assert(not vim.tbl_contains(offers, name), marked .. " has " .. name) end
end

local function completions()
  expect_offers("2: |rows", { "k", "y", "rows", "H", "third", "gaussian", "GAIN", "sqrt" }, { "total", "known" })
  expect_offers("|dst = median", { "passes", "known", "let" }, { "k", "rows", "src" })
  expect_offers("in f: |frame", { "frame", "f32" }, { "sqrt", "third" })
  expect_offers('use "|lib', { "lib.pipe", "std/color.pipe" }, { "gain.h", "main.pipe" })
  expect_offers("{ |stage", { "tile", "inline" }, { "rows" })
  expect_offers("stage |rows", { "rows", "total" }, { "known" })
  expect(client.completions("= f.|pixels"), { "pixels", "size" })
  expect(client.completions("y: f.size.|rows"), { "rows", "columns" })
  expect(client.completions("border |clamp"), { "clamp", "constant", "mirror", "reflect", "wrap" })
  expect(client.completions("Three |in"), {})
end

local function typing()
  local whole = client.text()
  client.replace("third(total", "third(totl")
  local found, messages = client.diagnostics()
  expect(found, { "ERROR unknown-name: totl" })
  expect_in(messages, "did you mean 'total'?")
  client.replace("totl[y, x]), GAIN));\n}", "ro")
  expect(vim.startswith(client.diagnostics()[1], "ERROR syntax"), true)
  expect_offers("third(ro|", { "rows", "total", "x", "third" }, { "known" })
  expect(client.definition("|third("), "lib.pipe:2: third")
  expect(client.request("formatting"), nil)
  client.set_text(whole)
  expect(client.diagnostics(), {})

  client.replace("  let total[y, x] = sum", "let   total[y,x]=sum")
  vim.lsp.util.apply_text_edits(client.request("formatting"), vim.api.nvim_get_current_buf(), "utf-16")
  expect(client.text(), whole)
end

local function other_files()
  client.open("lib.pipe")
  expect(client.diagnostics(), {})
  client.replace("v / 3", "w / 3")
  expect(client.diagnostics(), { "ERROR unknown-name: w" })
  vim.cmd("write | buffer main.pipe")
  local found, messages = client.diagnostics()
  expect(found, { 'ERROR unknown-name: "lib.pipe"' })
  expect_in(messages, "lib.pipe:2: ")
end

client.run(function()
  client.open("main.pipe")
  expect(client.diagnostics(), {})
  definitions()
  hovers()
  completions()
  typing()
  other_files()
end)
