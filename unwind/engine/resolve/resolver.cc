#include "unwind/engine/resolve/resolver.h"

#include <algorithm>

#include "unwind/elf/plt.h"
#include "unwind/engine/code/state_rule.h"
#include "unwind/engine/resolve/frame_links.h"
#include "unwind/engine/resolve/repairs.h"
#include "unwind/engine/resolve/signal_rule.h"

namespace truestack {
namespace {

// With no code to read, a PLT stub still has a rule where stubs leave SP and LR alone.
Rule PltRuleAt(const ElfFile& file, uint64_t address) {
  const Architecture& arch = *file.arch();
  const auto holds = [&](const char* name) { return file.FindSection(name).Contains(address); };
  return arch.has_lr() && arch.lazy_binding.size == 0 && std::ranges::any_of(kPltSections, holds)
             ? RuleAtEntry(arch)
             : Rule::Stopping(Stop::kNoRule);
}

}  // namespace

Resolver::Resolver(const Module& module, Decoder* decoder, MethodSet methods)
    : file_(*module.file()), methods_(methods), tables_(module) {
  if (decoder != nullptr) code_.emplace(module, *decoder, tables_);
}

// The first source that has an answer wins.
Rule Resolver::RuleAt(const CodePoint& point) {
  static constexpr Answer (Resolver::*kSources[])(const CodePoint&, Claim&) = {
      &Resolver::AskProgramEntry,  // It has no caller, whatever a table says.
      &Resolver::AskThreadEntry,   // Nor has the code that a new thread starts in.
      &Resolver::AskSignalTable,   // A table that describes a whole signal frame.
      &Resolver::AskTrampoline,    // A trampoline, known by its code.
      &Resolver::AskTable,         // Any other table, repaired where the code contradicts it.
      &Resolver::AskCode,          // The code alone.
  };
  Claim claim = ClaimAt(point);
  for (const auto source : kSources) {
    if (Answer rule = (this->*source)(point, claim)) return *std::move(rule);
  }
  return claim.rule;
}

Resolver::Claim Resolver::ClaimAt(const CodePoint& point) {
  Claim claim;
  for (const auto& table : tables_.all()) {
    // With no code to read, there is nothing better than a table that holds only at calls.
    if (table->holds_only_at_calls() && !point.is_return_address && code_) continue;
    const std::optional<TableEntry> entry = table->Find(point.instruction());
    if (!entry) continue;
    // A table that --methods leaves out still tells where a stack ends, so it must not do so
    // falsely.
    const bool is_allowed = methods_.Has(table->method());
    Rule rule = UsesCode() || (code_ && !is_allowed) ? MendedRule(*code_, *entry, point)
                                                     : entry->RuleAt(point.instruction());
    if (rule.stop == Stop::kNoRule) {
      claim.rule.evidence.Add(rule.evidence);
    } else if (is_allowed || rule.stop == Stop::kOutermost) {
      return {entry, std::move(rule)};
    }
  }
  return claim;
}

bool Resolver::IsProgramEntry(uint64_t address) const {
  return code_ && address >= (file_.entry() & file_.arch()->code_address_mask) &&
         address < code_->end_of_program_entry();
}

Resolver::Answer Resolver::AskProgramEntry(const CodePoint& point, Claim& /*claim*/) {
  if (!IsProgramEntry(point.instruction())) return std::nullopt;
  return Rule::Stopping(Stop::kOutermost, Evidence::kProgramEntry);
}

// Only clone's child takes this way from the system call, and it leaves by exit.
bool Resolver::IsThreadEntry(uint64_t address) const {
  return code_ && code_->reader().idioms().RoleInClone(address) == CloneRole::kChild;
}

Resolver::Answer Resolver::AskThreadEntry(const CodePoint& point, Claim& /*claim*/) {
  if (!IsThreadEntry(point.instruction())) return std::nullopt;
  return Rule::Stopping(Stop::kOutermost, Evidence::kThreadEntry);
}

// A vDSO may mark its trampoline as a signal frame, and say no more.
Resolver::Answer Resolver::AskSignalTable(const CodePoint& /*point*/, Claim& claim) {
  if (!claim.rule.is_signal_frame || claim.rule.saved.empty()) return std::nullopt;
  return std::move(claim.rule);
}

Resolver::Answer Resolver::AskTrampoline(const CodePoint& point, Claim& /*claim*/) {
  Answer rule = SignalRuleAt(file_, point.at.address);
  return rule && !methods_.Has(Method::kSignal) ? Rule::Stopping(Stop::kNoRule) : rule;
}

Resolver::Answer Resolver::AskTable(const CodePoint& point, Claim& claim) {
  if (!claim.entry) return std::nullopt;
  if (!UsesCode()) return std::move(claim.rule);
  return RepairedRule(*code_, *claim.entry, point, std::move(claim.rule), RuleUse::kWholeRule);
}

Resolver::Answer Resolver::AskCode(const CodePoint& point, Claim& claim) {
  if (!code_ && methods_.Has(Method::kCode)) return PltRuleAt(file_, point.instruction());
  if (!UsesCode()) return std::nullopt;
  return code_->rules().RuleAt(point).Using(claim.rule.evidence);
}

Rule Resolver::CheckedRuleAt(const CodePoint& point) {
  return UsesCode() ? RuleCheckedAgainstFunction(*code_, point, RuleAt(point)) : RuleAt(point);
}

FrameLinks Resolver::LinksAt(const CodePoint& point) {
  if (IsProgramEntry(point.instruction()))
    return {.is_outermost = true, .evidence = Evidence::kProgramEntry};
  if (IsThreadEntry(point.instruction()))
    return {.is_outermost = true, .evidence = Evidence::kThreadEntry};
  const std::optional<TableEntry> entry = tables_.Find(point.instruction());
  if (code_) return ResolveLinks(*code_, entry, point);
  return entry ? LinksOfRule(*file_.arch(), entry->RuleAt(point.instruction())) : FrameLinks{};
}

}  // namespace truestack
