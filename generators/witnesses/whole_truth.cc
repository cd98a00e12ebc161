#include "generators/witnesses/whole_truth.h"

#include <algorithm>
#include <filesystem>

#include "absl/strings/str_cat.h"
#include "unwind/io/status_macros.h"

namespace truestack {
namespace {

struct Mapping {
  uint64_t start;
  uint64_t size;
  uint64_t file_offset;
  std::string name;
};

std::string PlaceOf(uint64_t address, const std::vector<Mapping>& mappings) {
  const auto mapping = std::find_if(mappings.rbegin(), mappings.rend(), [&](const Mapping& one) {
    return address - one.start < one.size;
  });
  if (mapping == mappings.rend()) return absl::StrCat("unmapped ", absl::Hex(address));
  // Each version of QEMU has its trampolines elsewhere in their page.
  if (mapping->name == "[sigpage]") return mapping->name;
  return absl::StrCat(mapping->name, "+",
                      absl::Hex(address - mapping->start + mapping->file_offset));
}

std::string NameOf(std::string_view path) { return std::filesystem::path(path).filename(); }

}  // namespace

absl::StatusOr<WholeTruth> RecordWholeTruth(const GuestOptions& guest, TruthScope scope) {
  ASSIGN_OR_RETURN(
      Recorder recorder,
      Recorder::Prepare({.guest = guest,
                         .capture = {.call_graph = "fp", .user_registers = "none", .period = 1},
                         .timeout = std::chrono::minutes(2),
                         .skip_loader = !scope.with_loader}));
  WholeTruth whole = {recorder.qemu().recorder};
  const std::string program = NameOf(guest.command.front()) + "+";
  std::vector<Mapping> mappings;
  std::map<int32_t, TrueStack> last;
  const auto keep = [&](const perf::Record& record, const TrueStack* truth) {
    if (const auto* mmap = std::get_if<perf::Mmap>(&record.body))
      mappings.push_back({mmap->start, mmap->size, mmap->file_offset, NameOf(mmap->path)});
    if (truth == nullptr || std::exchange(last[record.tid], *truth) == *truth)
      return absl::OkStatus();
    if (whole.first_sp == 0) whole.first_sp = truth->frames.front().sp;
    std::string line;
    for (const TrueFrame& frame : truth->frames) {
      absl::StrAppend(&line, PlaceOf(frame.address, mappings), "/", static_cast<int>(frame.kind),
                      scope.with_sp ? absl::StrCat("@", absl::Hex(frame.sp), " ") : " ");
    }
    if (scope.with_libraries || line.starts_with(program))
      whole.threads[record.tid].push_back(line + (truth->sure ? "sure" : "unsure"));
    return absl::OkStatus();
  };
  ASSIGN_OR_RETURN(const GuestRun run, recorder.Run(keep));
  whole.warnings = run.warnings;
  return whole;
}

std::string FirstDifference(const WholeTruth& one, const WholeTruth& other) {
  if (one.threads.size() != other.threads.size())
    return absl::StrCat(one.threads.size(), " threads against ", other.threads.size());
  for (const auto& [thread, lines] : one.threads) {
    if (!other.threads.contains(thread)) return absl::StrCat("no thread ", thread);
    const std::vector<std::string>& others = other.threads.at(thread);
    const auto [ours, theirs] = std::ranges::mismatch(lines, others);
    if (ours == lines.end() && theirs == others.end()) continue;
    return absl::StrCat("thread ", thread, ", instruction ", ours - lines.begin(), ":\n",
                        ours == lines.end() ? "the end" : *ours, "\n",
                        theirs == others.end() ? "the end" : *theirs);
  }
  return "";
}

}  // namespace truestack
