// Writes opcode_surprise.h from two C libraries, one compiled as Thumb and one as ARM. Their
// mapping symbols tell objdump which bytes are instructions.
//
//   apt-get download libc6-dev-armel-cross && dpkg-deb -x libc6-dev-armel-cross_*.deb armel
//   tools/bazel run //unwind/arch:generate_opcode_surprise -- /usr/arm-linux-gnueabihf/lib/libc.a
//       $PWD/armel/usr/arm-linux-gnueabi/lib/libc.a >unwind/arch/arm/opcode_surprise.h
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <numeric>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "unwind/io/child_process.h"
#include "unwind/io/status_macros.h"

namespace truestack {
namespace {

constexpr int kRarest = 15;

struct InstructionSet {
  const char* name;
  size_t digits;  // Of an instruction's first group in the listing.
  // Bits for the opcodes of which a C library is no fair sample.
  std::map<int, int> overrides;
};

// Programs have far more floating-point and vector instructions than a C library.
InstructionSet Thumb() {
  return {"Thumb",
          4,
          {{0xec, 10},
           {0xed, 7},
           {0xef, 10},
           {0xf9, 10},
           {0xfc, 14},
           {0xfd, 14},
           {0xfe, 11},
           {0xff, 10}}};
}

// So too of media instructions, preloads and calls to Thumb. A top byte of 0 is nearly always data.
InstructionSet Arm() {
  return {"Arm",
          8,
          {{0x00, kRarest},
           {0xe6, 9},
           {0xec, 9},
           {0xed, 7},
           {0xee, 7},
           {0xf2, 10},
           {0xf3, 10},
           {0xf4, 10},
           {0xf5, 11},
           {0xfa, 10}}};
}

absl::StatusOr<std::string> TableOf(const InstructionSet& set, const std::string& library) {
  ASSIGN_OR_RETURN(const CommandResult listing,
                   RunCommand({"arm-linux-gnueabihf-objdump", "--disassemble", library}));
  std::array<double, 256> counts = {};
  for (const absl::string_view line : absl::StrSplit(listing.output, '\n')) {
    // The address, the encoding, and a mnemonic or a directive such as .word.
    const std::vector<std::string> columns = absl::StrSplit(line, '\t');
    int top_byte = 0;
    if (columns.size() >= 3 && columns[1].find(' ') == set.digits && !columns[2].starts_with('.') &&
        absl::SimpleHexAtoi(columns[1].substr(0, 2), &top_byte))
      ++counts.at(top_byte);
  }
  const double total = std::accumulate(counts.begin(), counts.end(), 0.0);
  if (total == 0) {
    return absl::InvalidArgumentError(
        fmt::format("{} has no {} code. {}", library, set.name, listing.errors));
  }
  std::string text = fmt::format("inline constexpr std::string_view k{}Surprise =", set.name);
  for (int top_byte = 0; top_byte < 256; ++top_byte) {
    const double counted = std::min<double>(kRarest, std::log2(total / counts.at(top_byte)));
    const auto given = set.overrides.find(top_byte);
    text += fmt::format("{}{:x}{}", top_byte % 64 == 0 ? "\n    \"" : "",
                        given != set.overrides.end() ? given->second : std::lround(counted),
                        top_byte % 64 == 63 ? "\"" : "");
  }
  return text + ";\n";
}

absl::Status PrintHeader(const std::string& thumb_library, const std::string& arm_library) {
  ASSIGN_OR_RETURN(const std::string thumb, TableOf(Thumb(), thumb_library));
  ASSIGN_OR_RETURN(const std::string arm, TableOf(Arm(), arm_library));
  fmt::print(R"(// Written by generate_opcode_surprise.cc. Do not edit.
//
// For each top byte, -log2 of its share of compiled instructions, as one hexadecimal digit.
#pragma once

#include <string_view>

namespace truestack {{

{}{}
}}  // namespace truestack
)",
             thumb, arm);
  return absl::OkStatus();
}

}  // namespace
}  // namespace truestack

int main(int argc, char** argv) {
  const absl::Status status = argc == 3
                                  ? truestack::PrintHeader(argv[1], argv[2])
                                  : absl::InvalidArgumentError("give THUMB_LIBRARY ARM_LIBRARY");
  if (!status.ok())
    fmt::print(stderr, "generate_opcode_surprise: {}\n", std::string(status.message()));
  return status.ok() ? 0 : 2;
}
