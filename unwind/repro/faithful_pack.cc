#include "unwind/repro/faithful_pack.h"

#include <deque>

#include "unwind/io/status_macros.h"
#include "unwind/repro/kept_code.h"
#include "unwind/repro/module_excerpt.h"
#include "unwind/repro/reproducer_input.h"

namespace truestack {
namespace {

using Code = std::map<const Module*, AddressRanges>;

constexpr size_t kSizeGoal = 100'000;

// The first that is faithful and meets the goal is taken.
constexpr Reach kReaches[] = {
    {.margin = 256, .own_function = 128 << 10, .read_function = 2048, .with_each_method = true},
    {.margin = 128, .own_function = 128 << 10, .read_function = 1024, .with_each_method = false},
    {.margin = 64, .own_function = 4096, .read_function = 256, .with_each_method = false},
    {.margin = 16, .own_function = 512, .read_function = 0, .with_each_method = false},
};
// For when none of them is faithful, as with a very long jump table.
constexpr Reach kWidestReach = {.margin = 256 << 10,
                                .own_function = 1 << 20,
                                .read_function = 1 << 20,
                                .with_each_method = true};

std::map<uint64_t, Symbolized> NamesIn(const Module& module, const NamedSample& sample) {
  std::map<uint64_t, Symbolized> names;
  for (size_t index = 0; index < sample.names.size(); ++index) {
    const Frame& frame = sample.unwound.stack.frames[index];
    if (frame.module != &module || !frame.has_address()) continue;
    if (const auto address = module.file()->AddressOfOffset(frame.instruction_offset()))
      names[*address] = sample.names[index];
  }
  return names;
}

std::string Pack(const NamedSample& sample, Archive archive, const Code& code) {
  for (const auto& [module, kept] : code)
    archive[SymfsEntryOf(module->path())] = ExcerptOf(*module, kept, NamesIn(*module, sample));
  return PackArchive(archive);
}

// Reads it just as a user's command will.
absl::StatusOr<bool> IsFaithful(const std::string& packed, const NamedSample& original) {
  ASSIGN_OR_RETURN(const Archive archive, UnpackArchive("the new file", AsBytes(packed)));
  SampleSource source;
  ASSIGN_OR_RETURN(const auto directory, Unpack(archive, source.input, source.search));
  bool is_same = false;
  const auto compare = [&](const NamedSample& copy) {
    is_same = copy.Fingerprint() == original.Fingerprint();
    return absl::OkStatus();
  };
  RETURN_IF_ERROR(VisitSample(
      source, [](const std::string&) {}, compare));
  return is_same;
}

struct Run {
  const Module* module;
  uint64_t start;
  uint64_t end;
};

std::vector<Run> RunsWithoutFrames(Instructions instructions, const Code& code) {
  std::vector<Run> runs;
  for (const auto& entry : code) {
    const std::set<uint64_t>& frames = instructions[entry.first];
    entry.second.ForEachWithin(0, UINT64_MAX, [&](uint64_t start, uint64_t end) {
      if (frames.lower_bound(start) == frames.lower_bound(end))
        runs.push_back({entry.first, start, end});
    });
  }
  return runs;
}

// In code with no tables, most that the engine reads is callees, and few of them change its answer.
// Drops such runs in ever smaller groups. Returns nothing if that does not meet the goal.
absl::StatusOr<std::optional<std::string>> PackThinned(const NamedSample& sample,
                                                       const SampleExcerpt& excerpt,
                                                       const Archive& archive, Code code) {
  constexpr int kMaxTrials = 48;
  const std::vector<Run> runs =
      RunsWithoutFrames(InstructionsOfFrames(sample.unwound, excerpt), code);
  std::deque<std::span<const Run>> groups;
  const auto split = [&](std::span<const Run> group) {
    if (group.size() < 2) return;
    groups.push_back(group.first(group.size() / 2));
    groups.push_back(group.subspan(group.size() / 2));
  };
  split(runs);
  for (int trial = 0; trial < kMaxTrials && !groups.empty(); ++trial, groups.pop_front()) {
    Code thinner = code;
    for (const Run& run : groups.front()) thinner[run.module].RemoveRangeEndingAt(run.end);
    std::string packed = Pack(sample, archive, thinner);
    ASSIGN_OR_RETURN(const bool is_faithful, IsFaithful(packed, sample));
    if (is_faithful && packed.size() < kSizeGoal) return packed;
    if (is_faithful) {
      code = std::move(thinner);
    } else {
      split(groups.front());
    }
  }
  return std::nullopt;
}

}  // namespace

absl::StatusOr<std::string> PackFaithfully(const NamedSample& sample, const SampleExcerpt& excerpt,
                                           const Archive& archive) {
  const auto choose = [&](const Reach& reach) {
    return ChooseCode(sample.unwound, excerpt, reach);
  };
  std::optional<std::string> widest_faithful;
  Code narrowest_faithful;
  for (const Reach& reach : kReaches) {
    Code code = choose(reach);
    std::string packed = Pack(sample, archive, code);
    ASSIGN_OR_RETURN(const bool is_faithful, IsFaithful(packed, sample));
    if (!is_faithful) break;
    if (packed.size() < kSizeGoal) return packed;
    if (!widest_faithful) widest_faithful = std::move(packed);
    narrowest_faithful = std::move(code);
  }
  if (widest_faithful) {
    ASSIGN_OR_RETURN(const auto thinned, PackThinned(sample, excerpt, archive, narrowest_faithful));
    return thinned.value_or(*widest_faithful);
  }
  std::string packed = Pack(sample, archive, choose(kWidestReach));
  ASSIGN_OR_RETURN(const bool is_faithful, IsFaithful(packed, sample));
  if (is_faithful) return packed;
  return absl::FailedPreconditionError(
      "no excerpt of the binaries gives this sample the same frames and names, so none is written");
}

}  // namespace truestack
