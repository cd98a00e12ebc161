// The registers of one frame, and the stack bytes that all frames of a sample share.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <vector>

#include "unwind/arch/architecture.h"
#include "unwind/io/byte_reader.h"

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

struct StackRead {
  uint64_t address = 0;
  std::optional<uint64_t> value;  // Nothing if the dump does not hold it.
};

class StackDump {
 public:
  // Each read is appended to `log`, if there is one.
  StackDump(const Architecture& arch, uint64_t start, Bytes bytes,
            std::vector<StackRead>* log = nullptr)
      : reader_(log == nullptr ? bytes : Bytes(), arch.byte_order),
        start_(start),
        word_size_(arch.word_size),
        logged_reader_(bytes, arch.byte_order),
        log_(log) {}

  uint64_t start() const { return start_; }

  bool ReadWord(uint64_t address, uint64_t& word) const {
    ByteReader at = reader_.At(address - start_);
    word = at.Word(word_size_);
    return at.ok() || (log_ != nullptr && ReadAndLog(address, word));
  }

 private:
  [[gnu::cold, gnu::noinline]] bool ReadAndLog(uint64_t address, uint64_t& word) const {
    ByteReader at = logged_reader_.At(address - start_);
    word = at.Word(word_size_);
    log_->push_back({address, at.ok() ? std::optional(word) : std::nullopt});
    return at.ok();
  }

  ByteReader reader_;  // Empty if there is a log, so that only a failed read has to look for one.
  uint64_t start_;
  int word_size_;
  ByteReader logged_reader_;
  std::vector<StackRead>* log_;
};

}  // namespace truestack
