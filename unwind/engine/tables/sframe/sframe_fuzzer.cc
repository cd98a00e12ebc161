// Fuzzes SFrame.
//
// The input is the section, whose header chooses the architecture.
#include "unwind/engine/tables/sframe/sframe.h"
#include "unwind/engine/testing/fuzzed_rule.h"

namespace truestack {

void Fuzz(ByteReader input) {
  const Bytes bytes = input.Rest();
  for (const char* name : {"x86_64", "aarch64", "s390x"}) {
    const Architecture& arch = *ArchitectureNamed(name);
    const std::unique_ptr<UnwindTable> table = MakeSframeTable(arch, {0x1000000, bytes});
    std::vector<TableEntry> entries = table->Entries();
    entries.resize(std::min<size_t>(entries.size(), 4));
    for (const TableEntry& entry : entries) {
      const uint64_t address = table->RowsOf(entry).back().start;
      if (const auto found = table->Find(address)) TryRule(found->RuleAt(address), arch, bytes);
    }
  }
}

}  // namespace truestack
