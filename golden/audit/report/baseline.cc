#include "golden/audit/report/baseline.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>

#include "golden/naming/function_key.h"
#include "unwind/arch/architecture.h"
#include "unwind/io/status_macros.h"
#include "unwind/io/text_file.h"
#include "unwind/symbols/frame_name.h"

namespace truestack::audit {
namespace {

constexpr std::string_view kTitle = "truestack audit baseline ";
constexpr uint32_t kVersion = 1;
constexpr std::string_view kAtCalls = "at-calls";
constexpr std::string_view kBetweenCalls = "between-calls";

// 0 unless it is a positive number.
uint32_t CountIn(std::string_view word) {
  uint32_t count = 0;
  return std::from_chars(word.begin(), word.end(), count).ptr == word.end() ? count : 0;
}

}  // namespace

Baseline::Key Baseline::KeyOf(const Finding& finding) {
  FunctionKey key = KeyOfFunction(
      finding.module, finding.is_named ? Demangle(finding.symbol) : std::string(kUnnamed));
  return {finding.arch, std::move(key.module), std::move(key.function), finding.kind,
          finding.at_call};
}

bool Baseline::Accept(const Finding& finding) {
  Key key = KeyOf(finding);
  auto entry = counts_.find(key);
  // One that no longer reaches a call is no worse.
  key.at_call = true;
  if (entry == counts_.end()) entry = counts_.find(key);
  if (entry == counts_.end()) return false;
  if (--entry->second == 0) counts_.erase(entry);
  return true;
}

uint64_t Baseline::size() const {
  uint64_t size = 0;
  for (const auto& [key, count] : counts_) size += count;
  return size;
}

std::string Baseline::Format() const {
  std::string text = fmt::format("{}{}\n", kTitle, kVersion);
  for (const auto& [key, count] : counts_) {
    text += fmt::format("{} {} {} {} {} {}\n", count, NameOf(key.kind),
                        key.at_call ? kAtCalls : kBetweenCalls, key.arch, key.module, key.function);
  }
  return text;
}

std::string_view Baseline::ReadLine(std::string_view line) {
  const uint32_t count = CountIn(TakeWord(line));
  const auto* kind = std::ranges::find(kKindNames, TakeWord(line));
  const std::string_view where = TakeWord(line);
  const std::string_view arch = TakeWord(line);
  const std::string_view module = TakeWord(line);
  if (line.empty())
    return "expected a count, a kind, where it is, an architecture, a module and a function";
  if (count == 0) return "it does not start with a count";
  if (kind == kKindNames.end()) return "the kind is not known";
  if (where != kAtCalls && where != kBetweenCalls) return "expected at-calls or between-calls";
  if (ArchitectureNamed(arch) == nullptr) return "the architecture is not known";
  counts_[{std::string(arch), std::string(module), std::string(line),
           static_cast<Kind>(kind - kKindNames.begin()), where == kAtCalls}] += count;
  return "";
}

absl::StatusOr<Baseline> Baseline::Read(const std::string& path) {
  ASSIGN_OR_RETURN(const std::vector<std::string> lines, ReadLines(path));
  Baseline baseline;
  uint32_t version = 0;
  for (size_t i = 0; i < lines.size(); ++i) {
    const std::string_view line = lines[i];
    if (line.empty() || line.starts_with('#')) continue;
    if (version == 0) {
      if (line.starts_with(kTitle)) version = CountIn(line.substr(kTitle.size()));
      if (version == 0) break;
      if (version <= kVersion) continue;
      return absl::InvalidArgumentError(
          fmt::format("{}: baseline format {} needs a newer truestack", path, version));
    }
    if (const std::string_view fault = baseline.ReadLine(line); !fault.empty())
      return absl::InvalidArgumentError(fmt::format("{}:{}: {}", path, i + 1, fault));
  }
  if (version != 0) return baseline;
  return absl::InvalidArgumentError(
      path + ": not a baseline of an audit; `audit --write-baseline` writes one");
}

}  // namespace truestack::audit
