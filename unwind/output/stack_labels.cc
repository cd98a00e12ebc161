#include "unwind/output/stack_labels.h"

#include <fmt/format.h>

#include "unwind/output/escape.h"

namespace truestack {

std::string FunctionLabels::Of(const CodeLocation& location, const Symbolized& code) {
  if (!code.symbol.empty()) return code.symbol;
  std::string_view file = code.module.empty() ? "unknown" : BaseName(code.module);
  if (file.starts_with('[') && file.ends_with(']')) file = file.substr(1, file.size() - 2);
  const std::optional<uint64_t> start = StartAround(location);
  return start ? fmt::format("[{}+{:#x}]", file, *start) : fmt::format("[{}]", file);
}

std::optional<uint64_t> FunctionLabels::StartAround(const CodeLocation& location) {
  if (location.kind != CodeLocation::kFile && location.kind != CodeLocation::kWholeFunction)
    return std::nullopt;
  const ElfFile* file = location.module->file();
  if (file == nullptr || file->arch() == nullptr) return std::nullopt;
  const std::optional<uint64_t> address = file->AddressOfOffset(location.position);
  if (!address) return std::nullopt;
  const ModuleTables& tables = tables_.try_emplace(location.module, *location.module).first->second;
  std::optional<TableEntry> entry = tables.Find(*address);
  if (!entry) entry = tables.FindForCall(*address);
  return entry ? std::optional(entry->start) : std::nullopt;
}

std::string EventLabels::Next(const std::string& name) {
  std::string label = name;
  while (!taken_.insert(label).second) label = fmt::format("{}#{}", name, ++repeats_[name] + 1);
  return label;
}

}  // namespace truestack
