#include "golden/check/blame/table_audit.h"

#include <algorithm>

#include "golden/check/blame/captured_frames.h"
#include "unwind/engine/walk/apply_rule.h"

namespace truestack {
namespace {

// A handler's stack that is this far from the interrupted one is taken for a `sigaltstack`.
constexpr uint64_t kFarStack = 1 << 20;

// After a step that the tables get wrong, the audit goes on from the truth. It remembers which
// fault cost it each register, and blames that fault if the last step needs the register.
class TableAudit {
 public:
  TableAudit(PlaceCache& tables, const GradedSample& sample)
      : tables_(tables),
        sample_(sample),
        arch_(*sample.task.arch),
        truth_(sample.truth.frames),
        captured_(sample),
        registers_(captured_.registers()) {
    registers_.Set(arch_.sp, captured_.dump().start());
  }

  Fault Run(size_t last, bool gave_false_frame) {
    for (size_t frame = 0; frame < last; ++frame) Advance(Take(frame));
    return Judge(Take(last), gave_false_frame);
  }

 private:
  // What the table makes of one true step.
  struct Attempt {
    size_t frame;
    const Place& place;
    const Rule& rule;
    TrueStep step;
    Registers caller;
    std::optional<Stop> stop;
    bool is_right = false;
    // The step is right, but only with a register that this earlier fault had cost.
    std::optional<Fault> inherited;
  };

  // A step that the audit has passed.
  struct Passed {
    const Rule* rule;
    TrueStep step;
    std::optional<Fault> fault;
  };

  Attempt Take(size_t frame) {
    Place& place = PlaceOf(tables_, sample_, frame);
    registers_.Set(arch_.pc, truth_[frame].address);
    Attempt attempt = {frame, place, tables_.RuleOf(place), {.sp = registers_[arch_.sp]}};
    if (frame + 1 == truth_.size()) {
      attempt.stop = attempt.rule.stop;
      attempt.is_right = attempt.stop == Stop::kOutermost;
      return attempt;
    }
    TrueStep& step = attempt.step;
    step.cfa = truth_[frame + 1].sp;
    step.return_address = truth_[frame + 1].address;
    if (truth_[frame].kind == TrueFrameKind::kStopped)
      step.return_register = RegisterHolding(step.return_address);
    Apply(registers_, attempt);
    if (step.cfa == 0)
      step.cfa = attempt.is_right ? attempt.caller[arch_.sp] : captured_.EstimateCfa(step);
    if (!attempt.is_right) RetryWithTrueBase(attempt);
    return attempt;
  }

  int RegisterHolding(uint64_t address) const {
    const auto holds = [&](int reg) {
      return registers_.Has(reg) && (registers_[reg] & arch_.code_address_mask) == address;
    };
    if (arch_.has_lr() && holds(arch_.lr)) return arch_.lr;
    for (int reg = 0; reg < kMaxRegisters; ++reg) {
      if (reg != arch_.pc && holds(reg)) return reg;
    }
    return kNoRegister;
  }

  void Apply(const Registers& registers, Attempt& attempt) const {
    const Rule& rule = attempt.rule;
    Registers& caller = attempt.caller = registers;
    attempt.stop = rule.stop ? rule.stop : ApplyRule(rule, arch_, captured_.dump(), caller);
    attempt.is_right =
        !attempt.stop &&
        (caller[arch_.pc] & arch_.code_address_mask) == attempt.step.return_address &&
        (attempt.step.cfa == 0 || caller[arch_.sp] == attempt.step.cfa);
  }

  // A rule that is based on a frame pointer fails if a callee's table has lost that register.
  void RetryWithTrueBase(Attempt& attempt) const {
    const Rule& rule = attempt.rule;
    if (rule.stop || rule.cfa_is_expression || rule.cfa_register == arch_.sp) return;
    const uint64_t base = attempt.step.cfa - rule.cfa_offset;
    if (registers_.Has(rule.cfa_register) && registers_[rule.cfa_register] == base) return;
    attempt.inherited = FaultThatLost(rule.cfa_register, base);
    if (!attempt.inherited) return;
    Registers mended = registers_;
    mended.Set(rule.cfa_register, base);
    Apply(mended, attempt);
  }

  // From the outside in, up to the frame whose table last restored the register.
  std::optional<Fault> FaultThatLost(int reg, std::optional<uint64_t> value) const {
    for (size_t frame = passed_.size(); frame-- > 0;) {
      const Passed& passed = passed_[frame];
      if (passed.fault) return passed.fault;
      const auto wrong_about = [&](Location::Kind kind, int32_t operand) {
        return Fault{.reason = Reason::kWrongTable,
                     .frame = frame,
                     .given = passed.rule,
                     .step = passed.step,
                     .misplaced = Location{kind, static_cast<uint8_t>(reg), operand}};
      };
      if (const auto slot =
              value ? captured_.FindSlot(passed.step, *value, UINT64_MAX) : std::nullopt) {
        return wrong_about(Location::kAtCfa, *slot);
      }
      if (passed.rule->Find(reg) == nullptr) continue;
      const Registers& sampled = captured_.registers();
      if (sampled.Has(reg) && value == sampled[reg]) return wrong_about(Location::kInRegister, reg);
      break;
    }
    return std::nullopt;
  }

  void Advance(const Attempt& attempt) {
    Passed passed = {&attempt.rule, attempt.step};
    if (attempt.is_right) {
      registers_ = attempt.caller;
    } else {
      passed.fault = LackOfCapture(attempt).value_or(FaultOfTable(attempt));
      registers_.Forget(UINT64_MAX);
      registers_.Set(arch_.sp, attempt.step.cfa);
    }
    has_lost_sp_ = attempt.stop || attempt.caller[arch_.sp] != attempt.step.cfa;
    passed_.push_back(passed);
  }

  Fault Judge(const Attempt& attempt, bool gave_false_frame) const {
    const size_t frame = attempt.frame;
    if (frame + 1 == truth_.size()) {
      return attempt.is_right ? Fault{Reason::kUnwinder, frame, "the table says there is no caller"}
                              : FaultOfTable(attempt);
    }
    const Rule& rule = attempt.rule;
    const bool needs_lost_sp =
        has_lost_sp_ && !rule.stop && (rule.cfa_is_expression || rule.cfa_register == arch_.sp);
    if (const std::optional<Fault> lack = LackOfCapture(attempt)) {
      // A short dump explains a stop, but a false frame is the work of a table that leads to one.
      if (gave_false_frame && !attempt.stop) return FaultOfTable(attempt);
      return gave_false_frame && needs_lost_sp ? *passed_.back().fault : *lack;
    }
    if (!attempt.is_right) return FaultOfTable(attempt);
    if (attempt.inherited) return *attempt.inherited;
    if (needs_lost_sp) return *passed_.back().fault;
    if (rule.method == Method::kSignal) return {Reason::kNoTable, frame, "a signal trampoline"};
    return {Reason::kUnwinder, frame, "the table gives the caller from this capture"};
  }

  std::optional<Fault> LackOfCapture(const Attempt& attempt) const {
    if (attempt.is_right) return std::nullopt;
    const Rule& rule = attempt.rule;
    const TrueStep& step = attempt.step;
    const bool is_in_lr = arch_.has_lr() && step.return_register == arch_.lr;
    const auto is_captured = [&] { return is_in_lr || captured_.FindReturnAddress(step); };
    const bool ran_off_dump =
        attempt.stop == Stop::kEndOfDump && (rule.is_signal_frame || !HasFalseCfa(attempt));
    if (!captured_.Holds(step) && (ran_off_dump || !is_captured())) {
      const uint64_t start = captured_.dump().start();
      if (step.sp < start || step.cfa < start ||
          (HasCrossedSignal(attempt.frame) && step.cfa - start > kFarStack))
        return Fault{Reason::kStackBytes, attempt.frame, "the frame is on another stack"};
      return Fault{.reason = Reason::kStackBytes,
                   .frame = attempt.frame,
                   .stack_bytes = captured_.EndOf(step) - start};
    }

    Fault lack = {Reason::kRegister, attempt.frame};
    const Registers& sampled = captured_.registers();
    if (attempt.frame == 0 && arch_.has_lr() && !sampled.Has(arch_.lr) && !is_captured()) {
      lack.missing_register = arch_.lr;
      return lack;
    }
    if (attempt.stop != Stop::kMissingRegister) return std::nullopt;
    if (rule.cfa_is_expression) return FaultThatLost(arch_.fp, std::nullopt).value_or(lack);
    const bool lacks_base = !attempt.inherited && !registers_.Has(rule.cfa_register);
    // A call overwrites LR, so a table that looks there during one is wrong.
    if (!lacks_base && attempt.frame > 0) return std::nullopt;
    lack.missing_register = lacks_base ? rule.cfa_register : rule.return_address.operand;
    return sampled.Has(lack.missing_register) ? std::nullopt : std::optional(lack);
  }

  bool HasCrossedSignal(size_t frame) const {
    return std::any_of(truth_.begin() + 1, truth_.begin() + frame + 2, [](const TrueFrame& outer) {
      return outer.kind == TrueFrameKind::kStopped;
    });
  }

  bool HasFalseCfa(const Attempt& attempt) const {
    const Rule& rule = attempt.rule;
    return !rule.cfa_is_expression && !attempt.inherited &&
           registers_[rule.cfa_register] + rule.cfa_offset != attempt.step.cfa;
  }

  Fault FaultOfTable(const Attempt& attempt) const {
    const size_t frame = attempt.frame;
    const Rule& rule = attempt.rule;
    if (const std::optional<Fault> no_file = FaultOfFile(attempt.place, frame)) return *no_file;
    if (rule.stop == Stop::kNoRule || rule.stop == Stop::kUnmapped)
      return {Reason::kNoTable, frame};
    if (rule.method == Method::kExidx && truth_[frame].kind == TrueFrameKind::kStopped)
      return {Reason::kNoTable, frame, ".ARM.exidx holds only at calls"};
    Fault fault = {
        .reason = Reason::kWrongTable, .frame = frame, .given = &rule, .step = attempt.step};
    if (rule.stop == Stop::kSwitchingStacks)
      fault.note = "the table describes where the jump lands, not the caller";
    if (frame + 1 == truth_.size())
      fault.note = "nothing called it: it starts a thread or a coroutine";
    return fault;
  }

  PlaceCache& tables_;
  const GradedSample& sample_;
  const Architecture& arch_;
  const TrueFrames& truth_;
  const CapturedFrames captured_;
  Registers registers_;
  std::vector<Passed> passed_;
  bool has_lost_sp_ = false;  // In the last step passed.
};

}  // namespace

Fault AuditTables(PlaceCache& tables, const GradedSample& sample, size_t last, bool went_on) {
  return TableAudit(tables, sample).Run(last, went_on);
}

Place& PlaceOf(PlaceCache& tables, const GradedSample& sample, size_t frame) {
  const TrueFrame& truth = sample.truth.frames[frame];
  return tables.Find(sample.task.user, *sample.task.arch, truth.address,
                     /*is_return_address=*/truth.kind != TrueFrameKind::kStopped);
}

std::optional<Fault> FaultOfFile(const Place& place, size_t frame) {
  const Module* module = place.module;
  if (module == nullptr || !module->names_file() || module->file() != nullptr) return std::nullopt;
  if (module->found().status == FoundFile::kMissing) return Fault{Reason::kMissingFile, frame};
  return Fault{Reason::kWrongFile, frame, module->found().refusal};
}

}  // namespace truestack
