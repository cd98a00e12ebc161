#include "golden/check/blame/auditor.h"

#include <algorithm>

#include "golden/audit/judge/judge.h"
#include "unwind/engine/frame_state.h"
#include "unwind/engine/walk/apply_rule.h"
#include "unwind/engine/walk/user_state.h"

namespace truestack {
namespace {

// Looks for what the truth says must be there among a sample's stack bytes.
class CapturedFrames {
 public:
  // The sample's architecture is known.
  explicit CapturedFrames(const GradedSample& sample);

  const Registers& registers() const { return registers_; }
  const StackDump& dump() const { return dump_; }

  // Above all that the frame has saved.
  uint64_t EndOf(const TrueStep& step) const { return step.cfa + arch_.register_save_area; }
  bool Holds(const TrueStep& step) const { return step.sp >= dump_.start() && EndOf(step) <= end_; }
  // The highest word of the frame that equals `value` under `mask`, as an offset from the CFA.
  std::optional<int32_t> FindSlot(const TrueStep& step, uint64_t value, uint64_t mask) const;
  std::optional<int32_t> FindReturnAddress(const TrueStep& step) const;
  // For a truth that has no stack pointers: just above the first copy of the return address.
  uint64_t EstimateCfa(const TrueStep& step) const;

  // The rule that execution shows where a table is wrong.
  Rule TrueRule(const Fault& fault) const;

 private:
  bool WordIs(uint64_t address, uint64_t value, uint64_t mask) const;

  const Architecture& arch_;
  const Registers registers_;
  const StackDump dump_;
  const uint64_t end_;
};

Registers RegistersOf(const GradedSample& sample) {
  Registers registers{};
  ReadRegisters(sample.capture, *sample.task.arch, registers);
  return registers;
}

CapturedFrames::CapturedFrames(const GradedSample& sample)
    : arch_(*sample.task.arch),
      registers_(RegistersOf(sample)),
      dump_(arch_, registers_.Has(arch_.sp) ? registers_[arch_.sp] : sample.truth.frames[0].sp,
            sample.capture.stack),
      end_(dump_.start() + sample.capture.stack.size()) {}

bool CapturedFrames::WordIs(uint64_t address, uint64_t value, uint64_t mask) const {
  uint64_t word = 0;
  return dump_.ReadWord(address, word) && (word & mask) == value;
}

std::optional<int32_t> CapturedFrames::FindSlot(const TrueStep& step, uint64_t value,
                                                uint64_t mask) const {
  const uint64_t bottom = std::max(step.sp, dump_.start());
  const uint64_t word = arch_.word_size;
  for (uint64_t top = std::min(EndOf(step), end_); top > bottom && top - bottom >= word;
       top -= word) {
    if (WordIs(top - word, value, mask)) return static_cast<int32_t>(top - word - step.cfa);
  }
  return std::nullopt;
}

std::optional<int32_t> CapturedFrames::FindReturnAddress(const TrueStep& step) const {
  // Where a call pushes it, any other copy is stale.
  if (!arch_.has_lr() && step.cfa > end_) return std::nullopt;
  return FindSlot(step, step.return_address, arch_.code_address_mask);
}

uint64_t CapturedFrames::EstimateCfa(const TrueStep& step) const {
  if (step.return_register != kNoRegister && arch_.has_lr()) return step.sp;
  uint64_t address = std::max(step.sp, dump_.start());
  while (address < end_ && !WordIs(address, step.return_address, arch_.code_address_mask))
    address += arch_.word_size;
  return address + arch_.word_size;
}

Rule CapturedFrames::TrueRule(const Fault& fault) const {
  const TrueStep& step = fault.step;
  if (step.return_address == 0) return Rule::Stopping(Stop::kOutermost);
  Rule rule = {.cfa_register = static_cast<uint8_t>(arch_.sp),
               .cfa_offset = static_cast<int32_t>(step.cfa - step.sp)};
  if (fault.misplaced) rule.saved.push_back(*fault.misplaced);

  // The address may be in several places. The table's is named if it is one of them, so that the
  // two rules differ only where the table is wrong.
  const Location stated = fault.given->stop ? Location() : fault.given->return_address;
  const bool is_as_stated =
      stated.is_slot()
          ? step.cfa + stated.operand >= step.sp &&
                WordIs(step.cfa + stated.operand, step.return_address, arch_.code_address_mask)
          : stated.kind == Location::kInRegister && stated.operand == step.return_register;
  if (is_as_stated) {
    rule.return_address = stated;
  } else if (const std::optional<int32_t> slot = FindReturnAddress(step)) {
    rule.return_address = {Location::kAtCfa, 0, *slot};
  } else if (step.return_register != kNoRegister) {
    rule.return_address = {Location::kInRegister, 0, step.return_register};
  }
  return rule;
}

// One true step, with as much of its frame as a sample holds.
class SampledFrame final : public audit::ObservedFrame {
 public:
  SampledFrame(const Architecture& architecture, const Registers& registers, const StackDump& dump,
               const TrueStep& step)
      : ObservedFrame(architecture), registers_(registers), dump_(dump) {
    cfa = callers_sp = step.cfa;
    return_address = step.return_address;
  }

  std::optional<audit::Contents> Now(int number) const override {
    if (number >= kMaxRegisters || !registers_.Has(number)) return std::nullopt;
    return audit::Contents{registers_[number]};
  }
  std::optional<audit::Contents> OfCaller(int /*number*/) const override { return std::nullopt; }
  std::optional<audit::Contents> Load(uint64_t address, int /*size*/) const override {
    uint64_t word = 0;
    return dump_.ReadWord(address, word) ? std::optional(audit::Contents{word}) : std::nullopt;
  }

 private:
  const Registers& registers_;
  const StackDump& dump_;
};

// A handler's stack that is this far from the interrupted one is taken for a `sigaltstack`.
constexpr uint64_t kFarStack = 1 << 20;

Place& PlaceOf(PlaceCache& tables, const GradedSample& sample, size_t frame) {
  const TrueFrame& truth = sample.truth.frames[frame];
  return tables.Find(sample.task.user, *sample.task.arch, truth.address,
                     /*is_return_address=*/truth.kind != TrueFrameKind::kStopped);
}

// Nothing unless the place's file is missing or is another build.
std::optional<Fault> FaultOfFile(const Place& place, size_t frame) {
  const Module* module = place.module;
  if (module == nullptr || !module->names_file() || module->file() != nullptr) return std::nullopt;
  if (module->found().status == FoundFile::kMissing) return Fault{Reason::kMissingFile, frame};
  return Fault{Reason::kWrongFile, frame, module->found().refusal};
}

// Follows the tables along the true stack, and compares each step with what execution did.
//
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

  // The unwinder gave the true frame `last`, but not the next. The fault may be in an earlier
  // frame, whose table gave the right return address with a wrong SP or frame pointer.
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
    audit::Judgement judgement = {};  // Of a step that is not right.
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
    if (!attempt.is_right && !SkipsFrames(attempt)) RetryWithTrueBase(attempt);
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
    attempt.judgement = {};
    if (attempt.is_right || rule.stop || attempt.step.cfa == 0) return;
    attempt.judgement = audit::Judge(
        {.rule = rule}, SampledFrame(arch_, registers, captured_.dump(), attempt.step));
  }

  // It leads to a true frame further out, as that of __morestack means to. No lost register would.
  bool SkipsFrames(const Attempt& attempt) const {
    const auto is_reached = [&](const TrueFrame& outer) {
      return outer.sp == attempt.caller[arch_.sp] &&
             outer.address == (attempt.caller[arch_.pc] & arch_.code_address_mask);
    };
    return !attempt.stop &&
           std::any_of(truth_.begin() + attempt.frame + 2, truth_.end(), is_reached);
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
    if (attempt.is_right || (attempt.judgement.wrong & audit::kFrameItems) != 0)
      return std::nullopt;
    const Rule& rule = attempt.rule;
    const TrueStep& step = attempt.step;
    const std::optional<uint64_t> lacking = attempt.judgement.lacking_address;
    if (lacking && *lacking < step.sp &&
        step.sp - *lacking <= static_cast<uint64_t>(arch_.safe_below_sp))
      return Fault{Reason::kStackBytes, attempt.frame,
                   "the table reads the red zone, which perf does not copy"};
    const bool is_in_lr = arch_.has_lr() && step.return_register == arch_.lr;
    const auto is_captured = [&] { return is_in_lr || captured_.FindReturnAddress(step); };
    const bool ran_off_dump = attempt.stop == Stop::kEndOfDump;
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

  Fault FaultOfTable(const Attempt& attempt) const {
    const size_t frame = attempt.frame;
    const Rule& rule = attempt.rule;
    if (const std::optional<Fault> no_file = FaultOfFile(attempt.place, frame)) return *no_file;
    if (rule.stop == Stop::kNoRule || rule.stop == Stop::kUnmapped)
      return {Reason::kNoTable, frame};
    if (rule.evidence.Has(Evidence::kTableAtCalls) && truth_[frame].kind == TrueFrameKind::kStopped)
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

// Each link stands for the first true frame that it can, since a chain may skip frames.
bool ChainHolds(const GradedSample& sample, size_t frame) {
  const ChainPart chain = SplitChain(sample.capture).user;
  // A back chain's first link is only LR.
  size_t link = chain.begin + (sample.task.arch->back_chain ? 2 : 1);
  for (size_t i = 1; i <= frame && link < chain.end; ++i) {
    const uint64_t address = sample.capture.callchain[link] & sample.task.arch->code_address_mask;
    if (address != sample.truth.frames[i].address) continue;
    if (i == frame) return true;
    ++link;
  }
  return false;
}

// Judges a step by the kernel's frame-pointer chain, for a capture that has no stack bytes. The
// unwinder gave the true frames up to `last`, but not the next.
Fault AuditChain(PlaceCache& tables, const GradedSample& sample, size_t last) {
  const Architecture& arch = *sample.task.arch;
  const TrueFrames& truth = sample.truth.frames;
  if (last + 1 == truth.size())
    return {Reason::kStackBytes, last, "the frame-pointer chain runs past the outermost frame"};
  Place& place = PlaceOf(tables, sample, last);
  const std::optional<Fault> no_file = FaultOfFile(place, last);
  if (ChainHolds(sample, last + 1))
    return no_file.value_or(Fault{Reason::kUnwinder, last, "the kernel's chain holds the caller"});

  if (last == 0 && arch.has_lr()) {
    const Rule& rule = tables.RuleOf(place);
    const bool has_table = !rule.stop && rule.evidence.Has(Evidence::kTable);
    const bool table_says_lr = has_table && rule.return_address.kind == Location::kInRegister;
    Registers registers = CapturedFrames(sample).registers();
    if (const ChainPart chain = SplitChain(sample.capture).user;
        arch.back_chain && chain.size() > 1)
      registers.Set(arch.lr, sample.capture.callchain[chain.begin + 1]);
    if (!registers.Has(arch.lr)) {
      // A function that has no frame can keep its return address nowhere else.
      if (table_says_lr || (truth[0].sp != 0 && truth[0].sp == truth[1].sp))
        return {.reason = Reason::kRegister, .missing_register = arch.lr};
    } else if ((registers[arch.lr] & arch.code_address_mask) == truth[1].address) {
      if (table_says_lr) return {Reason::kUnwinder, 0, "LR holds the caller, as the table says"};
      if (!has_table)
        return no_file.value_or(Fault{Reason::kNoTable, 0, "no table says that LR is the caller"});
    }
  }
  return {Reason::kStackBytes, last, "none were recorded, and the kernel's chain lacks the caller"};
}

EngineOptions TablesAlone() {
  EngineOptions options;
  UseTablesAlone(options);
  return options;
}

size_t TrueFramesGiven(const GradedSample& sample) {
  const std::vector<Frame>& frames = sample.stack.frames;
  const TrueFrames& truth = sample.truth.frames;
  size_t count = 0;
  while (count < frames.size() && count < truth.size() && frames[count].has_address() &&
         frames[count].address == truth[count].address) {
    ++count;
  }
  return count;
}

// Where a stack left the truth: after how many of its own frames, and at which true one.
struct Departure {
  size_t given;
  size_t last;
};

// A silent stack may admit a gap before the omission that earned its verdict.
std::optional<Departure> DepartureOf(const GradedSample& sample) {
  if (sample.verdict == Verdict::kSilent) {
    const Alignment admitted = AlignAsAdmitted(sample.truth, sample.stack);
    if (admitted.empty()) return std::nullopt;
    return Departure{admitted.size(), admitted.back()};
  }
  const size_t given = TrueFramesGiven(sample);
  return given == 0 ? std::nullopt : std::optional(Departure{given, given - 1});
}

}  // namespace

Auditor::Auditor() : tables_(TablesAlone()) {}

Fault Auditor::Audit(const GradedSample& sample) {
  if (sample.task.arch == nullptr) return {.note = "the architecture is not known"};
  if (sample.stack.frames.empty()) return {.note = "it gave no frames"};
  const std::optional<Departure> departure = DepartureOf(sample);
  if (!departure) return {.note = "it did not start at the sampled instruction"};
  const auto [given, last] = *departure;
  if (sample.capture.converted != 0 && sample.stack.stop == Stop::kMissingFile)
    return {Reason::kMissingFile, given - 1, "it was, when the recording was converted"};
  if (sample.capture.converted != 0)
    return {Reason::kStackBytes, last, "converting dropped them; check the original for the cause"};
  const bool has_chain_only = sample.capture.stack.empty() && sample.capture.callchain.size() > 1;
  return has_chain_only ? AuditChain(tables_, sample, last)
                        : TableAudit(tables_, sample).Run(last, given < sample.stack.frames.size());
}

Rule TrueRuleOf(const Fault& fault, const GradedSample& sample) {
  return CapturedFrames(sample).TrueRule(fault);
}

}  // namespace truestack
