#include "unwind/repro/faithful_pack.h"

#include <deque>
#include <map>
#include <set>

#include "unwind/engine/tables/module_tables.h"
#include "unwind/engine/walk/unwinder.h"
#include "unwind/io/status_macros.h"
#include "unwind/repro/address_ranges.h"
#include "unwind/repro/module_excerpt.h"
#include "unwind/repro/reproducer_input.h"

namespace truestack {
namespace {

// How far to go beyond what the engine reads, for the sake of engines that read other bytes.
struct Reach {
  uint64_t margin;         // On each side of all that is kept.
  uint64_t own_function;   // How much of a frame's function, on each side of its instruction.
  uint64_t read_function;  // The same, for any other function that is read.
  bool with_each_method;   // Also what the engine reads when it may use no tables.
};

// These hold link-time addresses.
using Instructions = std::map<const Module*, std::set<uint64_t>>;
using CodeByModule = std::map<const Module*, AddressRanges>;
using Reads = std::map<const Module*, std::vector<uint64_t>>;

// The log has where a read starts. This covers an instruction, and most jump tables after one.
constexpr uint64_t kUsualRead = 64;
// For a frame in code with neither a symbol nor a table.
constexpr uint64_t kUsualFunction = 2048;

// A new engine has cached nothing, so it reads all that it needs.
void UnwindAfresh(const UnwoundSample& sample, const Reach& reach) {
  std::vector<MethodSet> choices = {MethodSet::All()};
  if (reach.with_each_method) {
    choices.push_back({Method::kCode, Method::kSignal});
    choices.push_back({Method::kFramePointer, Method::kLinkRegister, Method::kInferred});
  }
  Stack stack;
  for (const MethodSet methods : choices)
    Unwinder({.methods = methods}).Unwind(sample.task, sample.sample, stack);
}

Reads LogReads(const UnwoundSample& sample, const SampleExcerpt& excerpt, const Reach& reach) {
  Reads reads;
  for (const Module* module : excerpt.modules) {
    if (!module->identity().in_kernel && module->was_searched_for() && module->file() != nullptr)
      module->file()->LogReadsTo(&reads[module]);
  }
  UnwindAfresh(sample, reach);
  for (auto& [module, addresses] : reads) {
    module->file()->LogReadsTo(nullptr);
    std::sort(addresses.begin(), addresses.end());
    addresses.erase(std::unique(addresses.begin(), addresses.end()), addresses.end());
  }
  return reads;
}

class Chooser {
 public:
  Chooser(const Module& module, uint64_t margin, AddressRanges& kept)
      : module_(module),
        margin_(margin),
        kept_(kept),
        constants_(module.file()->FindSection(".rodata")) {
    if (module.file()->arch() != nullptr) tables_.emplace(module);
  }

  // Keeps at most `limit` bytes of it on each side, and `otherwise` if its bounds are unknown.
  void KeepFunctionAround(uint64_t address, uint64_t limit, uint64_t otherwise) {
    uint64_t before = otherwise;
    uint64_t after = otherwise;
    if (const FunctionSymbol* symbol = module_.symbols().Find(address)) {
      before = address - symbol->start;
      after = symbol->end - address;
    } else if (const auto entry = tables_ ? tables_->Find(address) : std::nullopt) {
      before = address - entry->start;
      after = entry->end - address;
    }
    uint64_t start = address - std::min(address, std::min(before, limit) + margin_);
    uint64_t end = address + std::max(kUsualRead, std::min(after, limit)) + margin_;
    // The program's strings may lie next to its code and its jump tables.
    if (constants_.Contains(address)) {
      start = address;
    } else if (address < constants_.address) {
      end = std::min(end, constants_.address);
    } else if (!constants_.bytes.empty()) {
      start = std::max(start, constants_.address + constants_.bytes.size());
    }
    kept_.Add(start, end);
  }

 private:
  const Module& module_;
  const uint64_t margin_;
  AddressRanges& kept_;
  const Section constants_;
  std::optional<ModuleTables> tables_;
};

// Of the engine's frames, and of the others.
Instructions InstructionsOfFrames(const UnwoundSample& sample, const SampleExcerpt& excerpt) {
  Instructions instructions;
  const auto add = [&](const Module* module, uint64_t offset) {
    if (module == nullptr || module->identity().in_kernel || module->file() == nullptr) return;
    if (const auto address = module->file()->AddressOfOffset(offset))
      instructions[module].insert(*address);
  };
  for (const Frame& frame : sample.stack.frames) add(frame.module, frame.instruction_offset());
  for (const uint64_t address : excerpt.other_frames) {
    const Mapping& mapping = *sample.task.user.Find(address);
    // It follows a call, unless a signal interrupted it.
    add(mapping.module, mapping.OffsetOf(address) - 1);
    add(mapping.module, mapping.OffsetOf(address));
  }
  return instructions;
}

// Has an entry for each of the excerpt's modules that has a file.
CodeByModule ChooseCode(const UnwoundSample& sample, const SampleExcerpt& excerpt,
                        const Reach& reach) {
  Instructions frames = InstructionsOfFrames(sample, excerpt);
  CodeByModule kept;
  for (const auto& [module, addresses] : LogReads(sample, excerpt, reach)) {
    Chooser chooser(*module, reach.margin, kept[module]);
    for (const uint64_t address : addresses)
      chooser.KeepFunctionAround(address, reach.read_function, 0);
    for (const uint64_t address : frames[module])
      chooser.KeepFunctionAround(address, reach.own_function, kUsualFunction);
  }
  return kept;
}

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

std::string Pack(const NamedSample& sample, Archive archive, const CodeByModule& code) {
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

std::vector<Run> RunsWithoutFrames(Instructions instructions, const CodeByModule& code) {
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
                                                       const Archive& archive, CodeByModule code) {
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
    CodeByModule thinner = code;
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
  CodeByModule narrowest_faithful;
  for (const Reach& reach : kReaches) {
    CodeByModule code = choose(reach);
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
