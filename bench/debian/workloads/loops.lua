-- Loops hot enough for a tracing compiler, and the library around them.
local function collatz(n)
  local steps = 0
  while n > 1 do n, steps = n % 2 == 0 and n / 2 or 3 * n + 1, steps + 1 end
  return steps
end
local words = {}
for i = 1, 400 do words[i] = tostring(collatz(i)) end
table.sort(words, function(a, b) return a < b end)
print(#table.concat(words, ","):gsub("%d+", function(digits) return digits + 1 end))
assert(not pcall(error, "expected"))
local count = coroutine.wrap(function() for i = 1, 200 do coroutine.yield(math.sin(i)) end end)
for _ = 1, 200 do count() end
collectgarbage()
