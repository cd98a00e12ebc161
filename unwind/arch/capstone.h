// One open Capstone engine.
#pragma once

#include <capstone/capstone.h>

#include <string>

#include "unwind/io/byte_reader.h"

namespace truestack {

class Capstone {
 public:
  Capstone(cs_arch arch, cs_mode mode);
  Capstone(const Capstone&) = delete;
  Capstone& operator=(const Capstone&) = delete;
  ~Capstone();

  // Null if the bytes are no instruction. The result lasts until the next call.
  const cs_insn* Decode(uint64_t address, Bytes code);
  std::string Disassemble(uint64_t address, Bytes code);

  // The registers that the last instruction writes, as a mask of the numbers that `number_of`
  // gives.
  template <typename Numbering>
  uint64_t Written(Numbering number_of) const {
    cs_regs read;
    cs_regs written;
    uint8_t read_count = 0;
    uint8_t written_count = 0;
    cs_regs_access(handle_, instruction_, read, &read_count, written, &written_count);
    uint64_t mask = 0;
    for (int i = 0; i < written_count; ++i) {
      if (const int number = number_of(written[i]); number >= 0) mask |= uint64_t{1} << number;
    }
    return mask;
  }

 private:
  csh handle_ = 0;
  cs_insn* instruction_;
};

}  // namespace truestack
