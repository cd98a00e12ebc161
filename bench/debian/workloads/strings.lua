-- Sorting with a callback, patterns, errors, coroutines and the collector.
local words = {}
for i = 1, 300 do words[i] = tostring(i * 7919 % 1001) end
table.sort(words, function(a, b) return a < b end)
print(#table.concat(words, ","):gsub("%d+", function(digits) return digits + 1 end))
assert(not pcall(error, "expected"))
local count = coroutine.wrap(function() for i = 1, 3 do coroutine.yield(i) end end)
assert(count() + count() == 3)
print(string.format("%5.2f %q", math.sin(1), "a"))
collectgarbage()
