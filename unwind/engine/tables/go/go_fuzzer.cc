// Fuzzes Go's table of functions.
//
// The input is .gopclntab.
#include "unwind/elf/test_elf.h"
#include "unwind/engine/tables/go/go_table.h"
#include "unwind/engine/testing/fuzzed_rule.h"

namespace truestack {

void Fuzz(ByteReader input) {
  const TestSection section = {".gopclntab", std::string(AsText(input.Rest())), 0x1000000};
  const auto file = ElfFile::FromImage("input", TestElf(Aarch64(), {section})).value();
  const std::unique_ptr<GoFunctions> functions = GoFunctions::Of(*file);
  if (functions == nullptr) return;
  functions->Symbols();
  const std::unique_ptr<UnwindTable> table = MakeGoTable(Aarch64(), *functions);
  for (const TableEntry& entry : table->Entries()) {
    functions->SourcesAt(entry.start);
    table->RowsOf(entry);
    if (const auto found = table->Find(entry.end - 1))
      TryRule(found->RuleAt(entry.end - 1), Aarch64(), AsBytes(section.bytes));
  }
}

}  // namespace truestack
