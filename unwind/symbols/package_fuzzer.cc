// Fuzzes the tables of a .dwp file.
//
// The input is read as its index, and as range lists of each version with their addresses.
#include "unwind/io/fuzz_target.h"
#include "unwind/symbols/package_tables.h"

namespace truestack {

void Fuzz(ByteReader input) {
  const Bytes bytes = input.Rest();
  for (const std::endian order : {std::endian::little, std::endian::big}) {
    const ByteReader in(bytes, order);
    for (const uint64_t slot : {16, 24}) FindInPackageIndex(in, in.At(slot).U64());
    for (const auto& [version, word_size] : {std::pair(4, 4), {4, 8}, {5, 4}, {5, 8}}) {
      const SplitAddresses unit = {version, word_size, 0x1000, in, in};
      if (unit.ListAt(0).size() + unit.ListNumber(1).size() > bytes.size()) std::abort();
    }
  }
}

}  // namespace truestack
