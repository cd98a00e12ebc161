// Fuzzes Arm's exception tables.
//
// The input is a byte that counts the entries, then .ARM.extab, and then .ARM.exidx.
#include "unwind/elf/test_elf.h"
#include "unwind/engine/tables/exidx/exidx.h"
#include "unwind/engine/testing/fuzzed_rule.h"

namespace truestack {

void Fuzz(ByteReader input) {
  constexpr uint64_t kAddress = 0x1000000;
  const size_t index_size = size_t{8} * input.U8();
  const Bytes table = input.Take(input.remaining() - std::min(index_size, input.remaining()));
  const Bytes index = input.Rest();
  const uint64_t index_address = kAddress + table.size();
  const auto file =
      ElfFile::FromImage(
          "input", TestElf(Armv7(), {{".ARM.extab", std::string(AsText(table)), kAddress},
                                     {".ARM.exidx", std::string(AsText(index)), index_address}}))
          .value();
  const std::unique_ptr<UnwindTable> exidx = MakeExidxTable(*file);
  for (ByteReader entries(index); !entries.done();) {
    const uint64_t place = index_address + entries.position();
    const int32_t distance = static_cast<int32_t>(entries.Slice(8).U32() << 1) >> 1;
    const uint64_t address = (place + distance) & UINT32_MAX;
    if (const auto entry = exidx->Find(address)) TryRule(entry->RuleAt(address), Armv7(), table);
  }
  TryRule(CompileUnwindOpcodes(table), Armv7(), table);
}

}  // namespace truestack
