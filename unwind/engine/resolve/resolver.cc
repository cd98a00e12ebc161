#include "unwind/engine/resolve/resolver.h"

#include "unwind/engine/resolve/detours.h"
#include "unwind/engine/resolve/frame_links.h"
#include "unwind/engine/resolve/repairs.h"
#include "unwind/engine/resolve/signal_rule.h"

namespace truestack {
namespace {

// In the register, or in a frame that is no more than a frame record.
bool KeepsOnlyLr(const Architecture& arch, bool is_in_lr, std::optional<int32_t> frame_size) {
  return is_in_lr || (arch.has_lr() && frame_size == 2 * arch.word_size);
}

}  // namespace

Resolver::Resolver(const Module& module, Decoder* decoder, MethodSet methods)
    : file_(*module.file()), go_(module.go_functions()), methods_(methods), tables_(module) {
  if (decoder != nullptr) code_.emplace(module, *decoder, tables_);
}

// The first source that has an answer wins, even if its answer is to stop.
[[gnu::flatten]] Rule Resolver::RuleAt(const CodePoint& point) {
  static constexpr Answer (Resolver::*kSources[])(const CodePoint&, const Claim&) = {
      &Resolver::AskProgramEntry,  // It has no caller, whatever a table says.
      &Resolver::AskThreadEntry,   // Nor has the code that a new thread starts in.
      &Resolver::AskSignalTable,   // A table that describes a whole signal frame.
      &Resolver::AskTrampoline,    // A trampoline, known by its code.
      &Resolver::AskGo,            // Go's table, and its runtime's conventions.
      &Resolver::AskDetour,        // A retpoline, or a private routine and its call.
      &Resolver::AskTable,         // Any other table, repaired where the code contradicts it.
      &Resolver::AskCode,          // The code alone.
  };
  const Claim claim = BestTableAt(point);
#pragma GCC unroll 8
  for (const auto source : kSources) {
    Answer rule = (this->*source)(point, claim);
    if (!rule) continue;
    // Go's rules already know which of its functions switch stacks.
    if (source != &Resolver::AskGo && UsesCode() && !rule->stop &&
        KeepsOnlyLr(*file_.arch(), rule->ReturnsThrough(file_.arch()->lr), rule->cfa_offset) &&
        MayHaveStaleLr(*code_, point))
      rule->MarkOverwritten(Evidence::kResumesContext);
    return *std::move(rule);
  }
  return Rule::Stopping(Stop::kNoRule);
}

Resolver::Claim Resolver::BestTableAt(const CodePoint& point) {
  Claim none;
  for (const auto& table : tables_.all()) {
    // At a sampled PC, such a table is used only if there is no code to read.
    if (table->holds_only_at_calls() && !point.is_return_address && code_) continue;
    const std::optional<TableEntry> entry = table->Find(point.instruction());
    if (!entry) continue;
    const bool is_allowed = methods_.Has(table->method());
    // An allowed table is taken at its word unless the method `code` is allowed too.
    const bool is_raw = !code_ || (is_allowed && !UsesCode());
    Rule rule =
        is_raw ? entry->RuleAt(point.instruction()) : RuleWithoutSlips(*code_, *entry, point);
    // A table that is not allowed may still say that there is no caller.
    if (rule.stop == Stop::kOutermost || (is_allowed && rule.stop != Stop::kNoRule))
      return {entry, std::move(rule)};
    if (rule.stop == Stop::kNoRule) none.rule.evidence.Add(rule.evidence);
  }
  return none;
}

bool Resolver::IsProgramEntry(uint64_t address) const {
  return code_ && address >= (file_.entry() & file_.arch()->code_address_mask) &&
         address < code_->end_of_program_entry();
}

Resolver::Answer Resolver::AskProgramEntry(const CodePoint& point, const Claim& /*claim*/) {
  if (!IsProgramEntry(point.instruction())) return std::nullopt;
  return Rule::Stopping(Stop::kOutermost, Evidence::kProgramEntry);
}

// Only clone's child takes this way from the system call, and it leaves by exit.
bool Resolver::IsThreadEntry(uint64_t address) const {
  return code_ && (code_->reader().idioms().RoleInClone(address) == CloneRole::kChild ||
                   code_->RoleInBareClone(address) == CloneRole::kChild);
}

Resolver::Answer Resolver::AskThreadEntry(const CodePoint& point, const Claim& /*claim*/) {
  if (!IsThreadEntry(point.instruction())) return std::nullopt;
  return Rule::Stopping(Stop::kOutermost, Evidence::kThreadEntry);
}

// The table must list the saved registers. A vDSO may only mark its trampoline as a signal frame.
Resolver::Answer Resolver::AskSignalTable(const CodePoint& /*point*/, const Claim& claim) {
  if (!claim.rule.is_signal_frame || claim.rule.saved.empty()) return std::nullopt;
  return claim.rule;
}

// Without the method `signal` the walk ends here, as any other rule would be wrong.
Resolver::Answer Resolver::AskTrampoline(const CodePoint& point, const Claim& /*claim*/) {
  Answer rule = SignalRuleAt(file_, point.at.address);
  return rule && !methods_.Has(Method::kSignal) ? Rule::Stopping(Stop::kNoRule) : rule;
}

Resolver::Answer Resolver::AskGo(const CodePoint& point, const Claim& claim) {
  if (!UsesCode() || !claim.entry || claim.entry->table->method() != Method::kGo)
    return std::nullopt;
  return GoRuntime(*go_, *code_).RuleAt(point, claim.rule);
}

Resolver::Answer Resolver::AskDetour(const CodePoint& point, const Claim& claim) {
  if (!UsesCode() || claim.rule.stop == Stop::kOutermost) return std::nullopt;
  return RuleOfDetour(*code_, claim.entry, point, [&](const CodePoint& other) {
    const Claim there = BestTableAt(other);
    return *(there.entry ? AskTable(other, there) : AskCode(other, there));
  });
}

Resolver::Answer Resolver::AskTable(const CodePoint& point, const Claim& claim) {
  if (!claim.entry) return std::nullopt;
  if (!UsesCode()) return claim.rule;
  return RepairedRule(*code_, *claim.entry, point, claim.rule, RuleUse::kWholeRule);
}

Resolver::Answer Resolver::AskCode(const CodePoint& point, const Claim& claim) {
  if (!UsesCode()) return std::nullopt;
  return code_->rules().PreferringRecord(point).Using(claim.rule.evidence);
}

Rule Resolver::CheckedRuleAt(const CodePoint& point) {
  // Go's runtime would crash on a table that is wrong.
  if (go_ != nullptr && go_->Find(point.instruction())) return RuleAt(point);
  return UsesCode() ? RuleCheckedAgainstFunction(*code_, point, RuleAt(point)) : RuleAt(point);
}

FrameLinks Resolver::LinksByCode(const std::optional<TableEntry>& entry, const CodePoint& point) {
  const auto ordinary = [&](const CodePoint& at) { return ResolveLinks(*code_, entry, at); };
  if (const std::optional<FrameLinks> links = LinksOfDetour(*code_, entry, point, ordinary))
    return *links;
  const FrameLinks links = ordinary(point);
  if (!KeepsOnlyLr(*file_.arch(), links.return_address_in_lr, links.cfa_from_sp) ||
      !MayHaveStaleLr(*code_, point))
    return links;
  return {.frame_pointer = FrameLinks::kOtherUse, .evidence = Evidence::kResumesContext};
}

FrameLinks Resolver::LinksAt(const CodePoint& point) {
  if (IsProgramEntry(point.instruction()))
    return {.is_outermost = true, .evidence = Evidence::kProgramEntry};
  if (IsThreadEntry(point.instruction()))
    return {.is_outermost = true, .evidence = Evidence::kThreadEntry};
  const std::optional<TableEntry> entry = tables_.Find(point.instruction());
  if (code_ && entry && entry->table->method() == Method::kGo)
    return GoRuntime(*go_, *code_).LinksAt(point, entry->RuleAt(point.instruction()));
  if (code_) return LinksByCode(entry, point);
  return entry ? LinksOfRule(*file_.arch(), entry->RuleAt(point.instruction())) : FrameLinks{};
}

}  // namespace truestack
