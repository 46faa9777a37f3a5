-- Drives Neovim's own client of the language server, as test_editor.cpp asks.
local M = {}

function M.expect(found, expected)
  assert(vim.deep_equal(found, expected), vim.inspect(found) .. " is not " .. vim.inspect(expected))
end

function M.expect_in(text, part)
  assert(text:find(part, 1, true), vim.inspect(part) .. " is not in " .. vim.inspect(text))
end

local function wait_for(what, condition)
  assert(vim.wait(120000, condition, 5), "no " .. what)
end

-- The latest diagnostics of each file, after Neovim has taken them.
local published = {}
local publish = vim.lsp.handlers["textDocument/publishDiagnostics"]
vim.lsp.handlers["textDocument/publishDiagnostics"] = function(error, result, ...)
  published[result.uri] = result
  return publish(error, result, ...)
end

function M.wait_for_server()
  wait_for("server", function() return published[vim.uri_from_bufnr(0)] ~= nil end)
end

function M.open(path)
  vim.cmd("edit " .. vim.fn.fnameescape(path))
  M.wait_for_server()
end

function M.text() return table.concat(vim.api.nvim_buf_get_lines(0, 0, -1, true), "\n") end
function M.set_text(text) vim.api.nvim_buf_set_lines(0, 0, -1, true, vim.split(text, "\n")) end

function M.replace(old, new)
  local first, last = M.text():find(old, 1, true)
  M.set_text(M.text():sub(1, assert(first, old) - 1) .. new .. M.text():sub(last + 1))
end

-- The place of the `|` in `marked`, which without that is in the buffer. With none, the end.
local function place(marked)
  local text = M.text()
  local offset = #text
  if marked then
    offset = assert(text:find((marked:gsub("|", "")), 1, true), marked) + marked:find("|") - 2
  end
  local lines = vim.split(text:sub(1, offset), "\n")
  local _, units = vim.str_utfindex(lines[#lines])
  return { line = #lines - 1, character = units }
end

function M.request(method, marked)
  local replies = vim.lsp.buf_request_sync(0, "textDocument/" .. method, {
    textDocument = { uri = vim.uri_from_bufnr(0) },
    position = place(marked),
    options = { tabSize = 2, insertSpaces = true },
  }, 120000)
  local reply = vim.tbl_values((assert(replies, "no reply to " .. method)))[1]
  assert(reply and not reply.error and not reply.err, method .. vim.inspect(reply) .. M.text())
  return reply.result
end

-- Each as "severity code: the text that it marks". A hover is answered once the check has ended.
function M.diagnostics()
  M.request("hover")
  local found, messages = {}, ""
  for _, each in ipairs(vim.diagnostic.get(0)) do
    local marked = vim.api.nvim_buf_get_text(0, each.lnum, each.col, each.end_lnum, each.end_col, {})
    local code = each.code or each.user_data.lsp.code or each.message
    table.insert(found, ("%s %s: %s"):format(vim.diagnostic.severity[each.severity], code, marked[1]))
    messages = messages .. each.message .. "\n"
  end
  return found, messages
end

-- As "file:line: the text there".
function M.definition(marked)
  local location = M.request("definition", marked)
  if location == nil then return nil end
  local path, range = vim.uri_to_fname(location.uri), location.range
  local line = vim.fn.readfile(path)[range.start.line + 1]
  local function byte_of(position) return vim.str_byteindex(line, position.character, true) end
  local name = line:sub(byte_of(range.start) + 1, byte_of(range["end"]))
  return ("%s:%d: %s"):format(vim.fn.fnamemodify(path, ":t"), range.start.line + 1, name)
end

function M.hover(marked) return M.request("hover", marked).contents.value end

function M.completions(marked)
  return vim.tbl_map(function(item) return item.label end, M.request("completion", marked))
end

function M.run(steps)
  local is_done, failure = xpcall(steps, debug.traceback)
  io.stdout:write(is_done and "done" or failure)
  vim.cmd(is_done and "qall!" or "cquit!")
end

return M
