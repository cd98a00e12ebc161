// A stopped guest thread, as the kernel would see it.
#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include "unwind/arch/architecture.h"
#include "unwind/io/byte_reader.h"

namespace truestack {

class Machine {
 public:
  explicit Machine(const Architecture& arch) : arch_(arch) {}
  virtual ~Machine() = default;

  const Architecture& arch() const { return arch_; }

  virtual uint64_t ReadRegister(int gdb_number) const = 0;
  // As many of the `size` bytes at `address` as can be read before a fault. They last until the
  // next read.
  virtual Bytes Memory(uint64_t address, uint64_t size) const = 0;

  std::optional<uint64_t> ReadWord(uint64_t address) const {
    ByteReader memory(Memory(address & arch_.word_mask(), arch_.word_size), arch_.byte_order);
    const uint64_t word = memory.Word(arch_.word_size);
    return memory.ok() ? std::optional(word) : std::nullopt;
  }

 private:
  const Architecture& arch_;
};

}  // namespace truestack
