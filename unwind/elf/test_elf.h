// Lays out an ELF file around a few sections, for tests and fuzzers.
#pragma once

#include <elf.h>

#include <string>
#include <vector>

#include "unwind/arch/architecture.h"
#include "unwind/io/byte_writer.h"

namespace truestack {

struct TestSection {
  std::string name;
  std::string bytes;
  uint64_t address = 0;  // If set, it is loaded there, as a segment of its own.
  uint32_t type = SHT_PROGBITS;
  uint64_t flags = 0;
  uint32_t link = 0;  // The first section is number 1.
};

std::string TestElf(const Architecture& arch, std::vector<TestSection> sections,
                    uint64_t entry = 0);

}  // namespace truestack
