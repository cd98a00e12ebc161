-- Writes what the C library's backtrace() finds, as report.h does, after each way that LuaJIT has
-- of leaving native frames.
local ffi = require("ffi")
ffi.cdef([[
  int backtrace(void** addresses, int most);
  void qsort(void* base, size_t count, size_t size, int (*compare)(const void*, const void*));
]])
local report = assert(io.open(arg[1], "wb"))

local function probe()
  local addresses, words = ffi.new("void*[64]"), ffi.new("uint64_t[65]")
  local count = ffi.C.backtrace(addresses, 64)
  words[0] = count
  for i = 1, count do words[i] = ffi.cast("uintptr_t", addresses[i - 1]) end
  report:write(ffi.string(words, 8 * (count + 1)))
  return 0
end
jit.off(probe)

local function after_a_trace()
  local sum = 0
  for i = 1, 300 do sum = sum + (i % 100 == 0 and math.floor(i / 7) or i) end
  probe()
end

probe()
after_a_trace()
string.gsub("a", "a", after_a_trace)
assert(not pcall(string.gsub, "a", "a", error))
probe()
local resume = coroutine.wrap(function()
  coroutine.yield(probe())
  after_a_trace()
end)
resume()
string.gsub("a", "a", resume)
-- On i686, backtrace() crashes inside a callback, with or without truestack.
if jit.arch ~= "x86" then ffi.C.qsort(ffi.new("int[2]"), 2, 4, probe) end
report:close()
