#include "golden/report/mismatch.h"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>

#include "absl/strings/escaping.h"
#include "unwind/arch/decoder.h"
#include "unwind/symbols/frame_name.h"

namespace truestack {
namespace {

constexpr size_t kMaxRows = 24;

std::string DescribeAddress(const AddressSpace& space, uint64_t address, bool is_return_address) {
  const Mapping* mapping = space.Find(address);
  if (mapping == nullptr) return fmt::format("{:#x}", address);
  const uint64_t before = is_return_address ? 1 : 0;
  const uint64_t offset = mapping->OffsetOf(address);
  if (const std::optional<FrameName> name = NameAt(mapping->module, offset - before)) {
    return fmt::format("{}+{:#x}", absl::Utf8SafeCHexEscape(std::string(name->symbol)),
                       name->offset + before);
  }
  // As objdump shows it.
  const ElfFile* file = mapping->module->file();
  return fmt::format(
      "{}@{:#x}",
      absl::Utf8SafeCHexEscape(std::filesystem::path(mapping->module->path()).filename().string()),
      file == nullptr ? offset : file->AddressOfOffset(offset).value_or(offset));
}

std::string Disassemble(const AddressSpace& space, uint64_t pc) {
  const Mapping* mapping = space.Find(pc);
  const ElfFile* file = mapping == nullptr ? nullptr : mapping->module->file();
  const std::optional<uint64_t> address =
      file == nullptr ? std::nullopt : file->AddressOfOffset(mapping->OffsetOf(pc));
  const auto decoder = address && file->arch() != nullptr ? MakeDecoder(*file->arch()) : nullptr;
  if (decoder == nullptr) return "(no code to show)";
  const auto as = [&](bool thumb) {
    return decoder->Disassemble({*address, thumb}, file->BytesAt(*address));
  };
  if (const FunctionSymbol* function = mapping->module->symbols().Find(*address))
    return as(function->thumb);
  if (!file->arch()->has_thumb() || *address % 4 != 0) return as(file->arch()->has_thumb());
  return fmt::format("{} (Thumb) or {} (ARM)", as(true), as(false));
}

std::vector<std::pair<std::string, std::string>> Rows(const GradedSample& sample) {
  const AddressSpace& space = sample.task.user;
  const std::vector<TrueFrame>& truth = sample.truth.frames;
  std::vector<std::pair<std::string, std::string>> rows;
  auto next = truth.begin();
  const auto take_true = [&] {
    if (next == truth.end()) return std::string();
    const TrueFrame& frame = *next++;
    return DescribeAddress(space, frame.address, frame.kind == TrueFrameKind::kReturn);
  };
  for (const Frame& frame : sample.stack.frames) {
    const auto found = std::find_if(
        next, truth.end(), [&](const TrueFrame& candidate) { return Matches(frame, candidate); });
    while (found != truth.end() && next != found) rows.emplace_back(take_true(), "- (missing)");
    rows.emplace_back(
        take_true(),
        fmt::format("{} {}{}", found == truth.end() ? '!' : ' ',
                    DescribeAddress(space, frame.address, frame.is_return_address),
                    sample.from_peer ? "" : fmt::format(" [{}]", NameOf(frame.method))));
  }
  while (next != truth.end()) rows.emplace_back(take_true(), "- (missing)");
  return rows;
}

}  // namespace

std::string DescribeMismatch(const GradedSample& sample) {
  const uint64_t pc = sample.truth.frames.front().address;
  std::string text =
      fmt::format("sample {} is {} at {}: {}\n", sample.number, NameOf(sample.verdict),
                  DescribeAddress(sample.task.user, pc, false), Disassemble(sample.task.user, pc));
  auto rows = Rows(sample);
  // In a deep stack, the first difference matters more than the frames that lead to it.
  const auto differs =
      std::find_if(rows.begin(), rows.end(), [](const auto& row) { return row.second[0] != ' '; });
  if (rows.size() > kMaxRows && differs - rows.begin() > 12)
    *rows.erase(rows.begin() + 4, differs - 5) = {"...", "  ..."};
  if (rows.size() > kMaxRows)
    *rows.erase(rows.begin() + kMaxRows, rows.end() - 1) = {"...", "  ..."};
  rows.insert(rows.begin(),
              {"truth", "  " + absl::Utf8SafeCHexEscape(std::string(sample.unwinder))});
  size_t width = 0;
  for (const auto& row : rows) width = std::max(width, row.first.size());
  for (const auto& [left, right] : rows) text += fmt::format("    {:{}}  {}\n", left, width, right);
  if (sample.from_peer) return text;
  return text + fmt::format("    the engine stopped: {}\n", NameOf(sample.stack.stop));
}

}  // namespace truestack
