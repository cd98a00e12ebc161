// The registers of one frame, and the stack bytes that all frames of a sample share.
#pragma once

#include <array>
#include <cstdint>

#include "unwind/arch/architecture.h"
#include "unwind/arch/byte_reader.h"

namespace truestack {

class Registers {
 public:
  bool Has(uint64_t reg) const { return reg < values_.size() && (known_ >> reg & 1); }
  uint64_t operator[](uint64_t reg) const { return values_[reg]; }
  void Set(int reg, uint64_t value) {
    values_[reg] = value;
    known_ |= Bit(reg);
  }
  void Forget(uint64_t mask) { known_ &= ~mask; }

 private:
  // No rule restores SVE's vector length, which is number 46, but expressions read it.
  std::array<uint64_t, 47> values_;
  uint64_t known_ = 0;
};

class StackDump {
 public:
  StackDump(const Architecture& arch, uint64_t start, Bytes bytes)
      : reader_(bytes, arch.byte_order), start_(start), word_size_(arch.word_size) {}

  uint64_t start() const { return start_; }

  bool ReadWord(uint64_t address, uint64_t& word) const {
    ByteReader at = reader_.At(address - start_);
    word = at.Word(word_size_);
    return at.ok();
  }

 private:
  ByteReader reader_;
  uint64_t start_;
  int word_size_;
};

}  // namespace truestack
