-- Uses `ultra lsp` on the open file, and prints what the editor then has, as JSON.
local seen = {}
local function wait_for(holds) assert(vim.wait(30000, holds), "gave up waiting") end
local function ask(method, pattern)
  vim.fn.search(pattern, "e")
  local params = vim.lsp.util.make_position_params(0, "utf-16")
  return select(2, next(vim.lsp.buf_request_sync(0, "textDocument/" .. method, params, 30000))).result
end

wait_for(function() return #vim.diagnostic.get(0) == 1 end)
local mistake = vim.diagnostic.get(0)[1]
seen.marked = vim.api.nvim_buf_get_text(0, mistake.lnum, mistake.col, mistake.end_lnum, mistake.end_col, {})[1]

vim.api.nvim_win_set_cursor(0, { mistake.lnum + 1, mistake.col })
vim.lsp.buf.code_action({ apply = true })
wait_for(function() return #vim.diagnostic.get(0) == 0 end)

seen.hover = ask("hover", "😀 {it").contents.value
seen.offers = vim.tbl_map(function(item) return item.label end, ask("completion", "groupBy i"))
seen.defined = ask("definition", "} {sca").range.start.line

vim.lsp.buf.rename("look")
wait_for(function() return vim.fn.search("look", "n") > 0 end)
vim.cmd("write")
io.stdout:write(vim.json.encode(seen))
