// The memory that a library may read, as perf serves it: the captured stack, and the mapped files.
#pragma once

#include "golden/check/peers/replay/session.h"

namespace truestack::replay {

class Memory {
 public:
  explicit Memory(const Process& process);
  Memory(const Memory&) = delete;
  Memory& operator=(const Memory&) = delete;
  ~Memory();

  bool ReadWord(const Capture& capture, uint64_t address, uint64_t& word) const;

 private:
  struct Region {
    uint64_t start;
    uint64_t size;
    Bytes bytes;  // To the end of the file, for a word may straddle the segment's end.
  };

  int word_size_;
  std::endian byte_order_;
  std::vector<Bytes> files_;
  std::vector<Region> regions_;
};

}  // namespace truestack::replay
