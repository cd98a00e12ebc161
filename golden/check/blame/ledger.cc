#include "golden/check/blame/ledger.h"

#include <fmt/format.h>

#include <deque>
#include <set>

#include "absl/container/flat_hash_map.h"
#include "absl/container/node_hash_map.h"
#include "golden/audit/modules/audited_module.h"
#include "golden/audit/modules/module_choice.h"
#include "golden/check/blame/auditor.h"
#include "golden/check/blame/code_index.h"
#include "golden/check/blame/mismatch.h"
#include "unwind/explain/rule_text.h"

namespace truestack {
namespace {

constexpr uint64_t kLargestListing = 1 << 16;
constexpr int kNearbyInstructions = 4;

Grades::Level LevelOf(Verdict verdict) {
  if (verdict == Verdict::kExact) return Grades::kExact;
  if (verdict == Verdict::kSilent) return Grades::kSilent;
  return verdict == Verdict::kWrong ? Grades::kWrong : Grades::kIncomplete;
}

FunctionKey KeyIn(const GradedSample& sample, const Function& function) {
  const Program* program = sample.process.program;
  if (function.key.module != kProgram || program == nullptr || program->is_command)
    return function.key;
  return {KeyOfPlugin(function.module).module, function.key.function};
}

std::string NoteOf(const Fault& fault, const GradedSample& sample) {
  if (fault.stack_bytes != 0) return fmt::format("the frame ends {} bytes up", fault.stack_bytes);
  if (fault.missing_register == kNoRegister) return std::string(fault.note);
  return RegisterName(fault.missing_register, *sample.task.arch) + " was not recorded";
}

void KeepNearbyCode(const Disassembler::Listing& listing, Culprit& culprit) {
  for (const BlamedInstruction& instruction : culprit.instructions) {
    auto first = listing.find(instruction.address);
    if (first == listing.end()) continue;
    auto last = std::next(first);
    for (int i = 0; i < kNearbyInstructions; ++i) {
      if (first != listing.begin()) --first;
      if (last != listing.end()) ++last;
    }
    culprit.nearby_code.insert(first, last);
  }
}

}  // namespace

class Ledger::Books {
 public:
  void Add(const GradedSample& sample, const LedgerOptions& options) {
    Entry entry = {.level = LevelOf(sample.verdict)};
    if (options.scores_functions) entry.sampled = &SampledOf(sample);
    if (entry.level != Grades::kExact) BlameMiss(sample, options, entry);
    const auto [numbered, is_new] = numbers_.try_emplace(entry, numbers_.size() + 1);
    entry_of_sample_.resize(sample.number);
    entry_of_sample_.push_back(numbered->second);
  }

  Blame Finish(const RefutedSamples& refuted) {
    Count(refuted);
    Blame blame = {.functions = std::move(scores_)};
    for (auto& [key, group] : groups_) {
      const auto& [function, reason] = key;
      std::erase_if(group.instructions,
                    [](const auto& entry) { return entry.second.samples.total() == 0; });
      if (group.instructions.empty()) continue;
      Culprit& culprit = blame.culprits.emplace_back(Culprit{
          function->module, function->name, function->start, reason, {}, group.stack_bytes});
      culprit.is_users = group.is_users;
      for (auto& [address, instruction] : group.instructions) {
        culprit.samples.Add(instruction.samples);
        culprit.instructions.push_back(std::move(instruction));
      }
      group.instructions.clear();
      std::ranges::stable_sort(culprit.instructions, std::greater(),
                               [](const BlamedInstruction& one) { return one.samples.total(); });
      KeepNearbyCode(listings_[function], culprit);
    }
    std::ranges::sort(blame.culprits, [](const Culprit& a, const Culprit& b) {
      if (a.samples.total() != b.samples.total()) return a.samples.total() > b.samples.total();
      return std::tie(a.module, a.start, a.function, a.reason) <
             std::tie(b.module, b.start, b.function, b.reason);
    });
    return blame;
  }

 private:
  using FrameKey = std::tuple<const Module*, uint64_t, TrueFrameKind>;

  struct Group {
    std::map<uint64_t, BlamedInstruction> instructions;
    uint64_t stack_bytes = 0;
    bool is_users = false;
  };

  // An instruction that samples fell on.
  struct Sampled {
    FunctionKey function;
    std::optional<Grades::Level> worst;
  };

  // What a sample adds to the counts.
  struct Entry {
    Grades::Level level;
    Sampled* sampled = nullptr;
    BlamedInstruction* blamed = nullptr;
    const CulpritKey* culprit = nullptr;

    auto operator<=>(const Entry&) const = default;
  };

  void BlameMiss(const GradedSample& sample, const LedgerOptions& options, Entry& entry) {
    const Fault fault = auditor_.Audit(sample);
    const CodeSpot& spot = SpotOf(sample, fault.frame);
    Group& group = groups_[{spot.function, fault.reason}];
    if (group.instructions.empty())
      group.is_users = IsUsers(std::get<0>(KeyOf(sample, fault.frame)), spot);
    BlamedInstruction& instruction = group.instructions[spot.address];
    if (instruction.samples.AtLeast(entry.level) == 0) {
      Describe(sample, fault, spot, instruction);
      if (options.keeps_chains_and_code) KeepChainsAndCode(sample, spot, instruction);
    }
    ++instruction.samples.counts[entry.level];
    group.stack_bytes = std::max(group.stack_bytes, fault.stack_bytes);
    entry.blamed = &instruction;
    if (options.scores_functions)
      entry.culprit = &*culprits_.insert({KeyIn(sample, *spot.function), fault.reason}).first;
  }

  Sampled& SampledOf(const GradedSample& sample) {
    const auto [entry, is_new] = sampled_.try_emplace(KeyOf(sample, 0));
    if (!is_new) return entry->second;
    const auto& [module, offset, kind] = entry->first;
    entry->second.function = KeyIn(sample, functions_.Around(module, offset));
    if (entry->second.function.module == kProgram && module != nullptr &&
        module->file() != nullptr && !module->file()->is_runnable()) {
      scores_[KeyOfPlugin(module->path())];
    }
    return entry->second;
  }

  void Count(const RefutedSamples& refuted) {
    std::vector<uint64_t> kept(numbers_.size() + 1);
    std::vector<uint64_t> taken_back(kept.size());
    for (uint64_t sample = 0; const uint32_t number : entry_of_sample_)
      ++(IsRefuted(refuted, sample++) ? taken_back : kept)[number];
    for (const auto& [entry, number] : numbers_) {
      if (entry.blamed != nullptr) entry.blamed->samples.counts[entry.level] -= taken_back[number];
      if (entry.sampled == nullptr || kept[number] == 0) continue;
      FunctionScore& score = scores_[entry.sampled->function];
      score.samples.counts[entry.level] += kept[number];
      if (entry.culprit != nullptr) score.culprits[*entry.culprit] += kept[number];
      entry.sampled->worst = std::max(entry.sampled->worst, {entry.level});
    }
    for (const auto& [key, sampled] : sampled_) {
      if (sampled.worst) ++scores_[sampled.function].instructions.counts[*sampled.worst];
    }
  }

  bool IsUsers(const Module* module, const CodeSpot& spot) {
    if (spot.file == nullptr || spot.file->arch() == nullptr) return false;
    const auto [entry, is_new] = users_modules_.try_emplace(module);
    if (is_new && audit::IsUsersModule(module->path(), *spot.file->arch()))
      entry->second.emplace(*module);
    const audit::Function* function =
        entry->second ? entry->second->FunctionAt(spot.address) : nullptr;
    return function != nullptr && !function->is_toolchains;
  }

  static FrameKey KeyOf(const GradedSample& sample, size_t index) {
    const TrueFrame& frame = sample.truth.frames[index];
    const Mapping* mapping = sample.task.user.Find(frame.address);
    if (mapping == nullptr) return {nullptr, frame.address, frame.kind};
    return {mapping->module, mapping->OffsetOf(frame.address), frame.kind};
  }

  const CodeSpot& SpotOf(const GradedSample& sample, size_t frame) {
    const auto [entry, is_new] = spots_.try_emplace(KeyOf(sample, frame));
    if (is_new) entry->second = functions_.Locate(sample.task.user, sample.truth, frame);
    return entry->second;
  }

  void Describe(const GradedSample& sample, const Fault& fault, const CodeSpot& spot,
                BlamedInstruction& instruction) {
    instruction.address = spot.address;
    instruction.disassembly = spot.file == nullptr
                                  ? std::string(kNoCode)
                                  : disassembler_.Text(*spot.file, spot.address, spot.thumb);
    instruction.sample = sample.number;
    instruction.note = NoteOf(fault, sample);
    if (fault.given == nullptr) return;
    instruction.table_rule = RuleText(*fault.given, *sample.task.arch);
    instruction.true_rule = RuleText(TrueRuleOf(fault, sample), *sample.task.arch);
  }

  void KeepChainsAndCode(const GradedSample& sample, const CodeSpot& spot,
                         BlamedInstruction& instruction) {
    std::string lines;
    for (const ChainRow& row : SideBySide(sample))
      lines += fmt::format("{}\t{}\n", row.truth, row.unwound);
    instruction.first_frames = lines.substr(0, lines.find('\n') + 1);
    auto outer = std::make_shared<const std::string>(lines.substr(instruction.first_frames.size()));
    instruction.outer_frames = outer_frames_.try_emplace(*outer, outer).first->second;

    const Function& function = *spot.function;
    const auto [listing, is_new] = listings_.try_emplace(&function);
    if (!is_new || spot.file == nullptr || function.end == 0) return;
    listing->second =
        disassembler_.List(*spot.file, {function.start, function.thumb.value_or(false)},
                           std::min(function.end, function.start + kLargestListing));
  }

  Auditor auditor_;
  Disassembler disassembler_;
  FunctionIndex functions_{disassembler_};
  absl::flat_hash_map<FrameKey, CodeSpot> spots_;
  std::map<std::pair<const Function*, Reason>, Group> groups_;
  absl::node_hash_map<FrameKey, Sampled> sampled_;
  std::set<CulpritKey> culprits_;
  std::map<Entry, uint32_t> numbers_;     // From 1.
  std::deque<uint32_t> entry_of_sample_;  // 0 for a sample that adds nothing.
  FunctionScores scores_;
  std::map<const Module*, std::optional<audit::AuditedModule>> users_modules_;
  std::map<std::string_view, std::shared_ptr<const std::string>> outer_frames_;
  std::map<const Function*, Disassembler::Listing> listings_;
};

Ledger::Ledger(LedgerOptions options) : options_(options), books_(std::make_unique<Books>()) {}
Ledger::~Ledger() = default;

void Ledger::Add(const GradedSample& sample) {
  if (sample.verdict == Verdict::kUngraded) return;
  if (sample.verdict != Verdict::kExact || options_.scores_functions) books_->Add(sample, options_);
}

Blame Ledger::Finish(const RefutedSamples& refuted) && { return books_->Finish(refuted); }

}  // namespace truestack
