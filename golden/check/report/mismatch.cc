#include "golden/check/report/mismatch.h"

#include <fmt/format.h>

#include <algorithm>

#include "golden/check/blame/disassembly.h"
#include "golden/check/blame/side_by_side.h"
#include "unwind/output/escape.h"

namespace truestack {
namespace {

std::string Disassemble(const AddressSpace& space, uint64_t pc) {
  const Mapping* mapping = space.Find(pc);
  const ElfFile* file = mapping == nullptr ? nullptr : mapping->module->file();
  const std::optional<uint64_t> address =
      file == nullptr ? std::nullopt : file->AddressOfOffset(mapping->OffsetOf(pc));
  if (!address) return std::string(kNoCode);
  const FunctionSymbol* function = mapping->module->symbols().Find(*address);
  return Disassembler().Text(*file, *address,
                             function == nullptr ? std::nullopt : std::optional(function->thumb));
}

}  // namespace

std::string DescribeMismatch(const GradedSample& sample) {
  const uint64_t pc = sample.truth.frames.front().address;
  std::string text =
      fmt::format("sample {} is {} at {}: {}\n", sample.number, NameOf(sample.verdict),
                  DescribeAddress(sample.task.user, pc, false), Disassemble(sample.task.user, pc));
  std::vector<ChainRow> rows = SideBySide(sample);
  rows.insert(rows.begin(), {"truth", "  " + Printable(sample.unwinder)});
  size_t width = 0;
  for (const ChainRow& row : rows) width = std::max(width, row.truth.size());
  for (const auto& [left, right] : rows) text += fmt::format("    {:{}}  {}\n", left, width, right);
  if (sample.from_peer) return text;
  return text + fmt::format("    the engine stopped: {}\n", NameOf(sample.stack.stop));
}

}  // namespace truestack
