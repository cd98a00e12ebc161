// What follows a sample's record in a message of the channel. Both ends are the same build on the
// same machine, so frames go as they are in memory.
#pragma once

#include <optional>
#include <unordered_map>
#include <vector>

#include "generators/truth/true_stack.h"
#include "unwind/io/byte_writer.h"

namespace truestack {

struct SampleTrailer {
  uint32_t counter = 0;
  const TrueStack* truth = nullptr;
  // From the true SP up, and at most kMaxStack. If not empty, it stands for the record's dump.
  Bytes stack;

  static constexpr uint64_t kMaxStack = 1 << 20;
};

// One sample's stack bytes are mostly the last one's. So both ends keep a mirror, in which a byte's
// place goes by its address, and only the bytes at either end of the stack are sent. Of the
// frames, only those that have changed are.
class TrailerWriter {
 public:
  // `number` is the message's. A gap means that the reader may have had another writer's bytes.
  void Append(const SampleTrailer& trailer, uint64_t number, ByteWriter& message);

 private:
  std::vector<uint8_t> mirror_ = std::vector<uint8_t>(2 * SampleTrailer::kMaxStack);
  // Where the last stack is in it.
  size_t last_start_ = 0;
  size_t last_end_ = 0;
  uint64_t next_number_ = 0;
};

class TrailerReader {
 public:
  // Nothing if the bytes are damaged. The result lasts until the next call.
  std::optional<SampleTrailer> Read(Bytes bytes);
  void Forget(uint32_t thread) { truths_.erase(thread); }

 private:
  std::unordered_map<uint32_t, TrueStack> truths_;  // Each thread's last.
  std::vector<uint8_t> mirror_ = std::vector<uint8_t>(2 * SampleTrailer::kMaxStack);
};

}  // namespace truestack
