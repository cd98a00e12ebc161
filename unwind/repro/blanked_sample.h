// Takes the program's data out of a sample's registers, callchain and stack, and leaves what an
// unwinder can use: return addresses, and pointers into the stack.
#pragma once

#include <deque>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "unwind/engine/walk/place_cache.h"
#include "unwind/engine/walk/unwinder.h"

namespace truestack {

struct BlankedSample {
  perf::Sample sample;
  std::unique_ptr<std::string> storage;  // What `sample` points into.
  // Those that it still holds, in the order of the registers, the callchain and the stack.
  std::vector<uint64_t> code_addresses;
  // The frames, true or false, that any set of methods gives.
  std::set<uint64_t> walked;
  size_t stack_bytes = 0;  // That are kept.
  // Kept though they are no addresses, since a walk changes without them.
  size_t other_words = 0;
};

// The modules that it is shown must outlive it.
class Blanker {
 public:
  Blanker();

  // The engine gives the result the same frames and stop, and with the usual sets of fewer methods
  // the same frames. `true_addresses` are kept wherever they are. `order` is the recording's.
  BlankedSample Blank(const Task& task, const perf::Sample& sample, std::endian order,
                      const std::set<uint64_t>& true_addresses);

 private:
  std::deque<Unwinder> engines_;
  PlaceCache places_{{}};
};

}  // namespace truestack
