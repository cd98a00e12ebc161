// Holds the tables to a running thread, before each instruction of an audited module and as each of
// its calls begins. docs/contributing/audit.md explains the rules.
#include "generators/recorder/tracing/inspector.h"

#include "golden/audit/inspector/claim_book.h"

namespace truestack::audit {
namespace {

constexpr auto kRelaxed = std::memory_order_relaxed;
constexpr uint32_t kNoSnapshot = ClaimBook::kUnlessStored;

// Returns whether it was clear.
bool SetOnce(std::atomic<bool>& flag) { return !flag.load(kRelaxed) && !flag.exchange(true); }

// Returns those that it lacked.
Items AddTo(std::atomic<Items>& set, Items items) {
  const Items added = items & ~set.load(kRelaxed);
  if (added != 0) set.fetch_or(added);
  return added;
}

class TableInspector final : public Inspector {
 public:
  TableInspector(ClaimBook& book, TracedProcess& process, InspectedCpu& cpu, ShadowStack& stack)
      : book_(book), cpu_(cpu), arch_(cpu.arch()), frames_(process, cpu, stack) {}

  void Inspect(Instruction& instruction, Instruction* previous) override {
    const bool has_only_stored =
        previous != nullptr && previous->keeps.load(kRelaxed) == after_store_ &&
        instruction.needs.load(kRelaxed) == (after_store_ ^ ClaimBook::kUnlessStored);
    if (!has_only_stored || !slots_.IsUnchanged()) LookAt(instruction, previous);
  }

 private:
  [[gnu::noinline]] void LookAt(Instruction& instruction, Instruction* previous) {
    frames_.Refresh();
    const InstructionNotes& notes = book_.NotesOf(instruction, cpu_);
    const size_t depth = frames_.depth();
    const bool stays = previous != nullptr && last_.depth == depth &&
                       last_.stack == frames_.stack().notes.get() &&
                       frames_.NotesAt(depth) != nullptr;
    if (stays && IsSpared(*previous, notes, depth)) return;
    Examine(instruction, previous, stays);
  }

  // The frame of the last instruction, if that was audited. It may have ended since.
  struct LastFrame {
    size_t depth = 0;
    const void* stack = nullptr;
    uint64_t return_address = 0;
    Items wrong = 0;
    uint64_t other_cfa = 0;
  };

  enum Moment : uint8_t { kBefore, kDuringCall, kInTableForCalls };

  // The common case: the same row as before, which was right and still is.
  bool IsSpared(Instruction& previous, const InstructionNotes& notes, size_t depth) {
    InstructionNotes& before = book_.NotesOf(previous, cpu_);
    const KnownClaim& claim = *notes.claim;
    if (before.claim != &claim) return false;
    book_.CountRun(previous, before);
    if (!claim.quick || last_.wrong != 0 || before.signing || !notes.was_judged.load(kRelaxed))
      return false;
    if (!frames_.Holds(*claim.quick, depth, frames_.Read(arch_.sp))) return false;
    // The slots stay where they are for as long as the row holds, unless a register says where.
    const bool may_move = claim.quick->cfa_slot || !claim.quick->odd.empty();
    if (previous.keeps.load(kRelaxed) == (claim.id | ClaimBook::kUnlessStored)) {
      frames_.TakeSnapshot(*claim.quick, depth, slots_);
      after_store_ = claim.id | ClaimBook::kUnlessStored;
    } else if (may_move) {
      after_store_ = kNoSnapshot;
    }
    return true;
  }

  [[gnu::noinline]] void Examine(Instruction& instruction, Instruction* previous, bool stays) {
    const LastFrame last = std::exchange(last_, {});
    after_store_ = kNoSnapshot;
    Items unkept = 0;
    if (!stays && last.depth != 0 && previous != nullptr)
      unkept = Leave(last, *previous, instruction.address);

    InstructionNotes& notes = book_.NotesOf(instruction, cpu_);
    const KnownClaim& claim = *notes.claim;
    const size_t depth = frames_.depth();
    // Nothing called a thread's first function, or a signal's trampoline.
    if (!claim.head.is_audited || depth == 0 ||
        frames_.stack().frames.back().kind == TrueFrameKind::kStopped)
      return;

    FrameNotes* frame = frames_.NotesAt(depth);
    if (frame == nullptr) {
      frame = &Enter(instruction, notes);
      stays = true;
    } else {
      const InstructionNotes* before = stays ? &book_.NotesOf(*previous, cpu_) : nullptr;
      if (stays && before->signing) frames_.NoteSigning(*frame, *before->signing);
      if (frame->function != claim.head.function || frame->is_astray)
        Cross(instruction, claim, stays ? previous : nullptr, *frame);
    }
    if (!frame->is_astray && claim.row) JudgeBefore(instruction, notes, *frame, stays, unkept);
    if (!frame->is_astray && !claim.row) NoteJudged(instruction, notes);
    last_ = {depth, frames_.stack().notes.get(), frame->return_address, frame->wrong,
             frame->other_cfa};
  }

  FrameNotes& Enter(const Instruction& first, InstructionNotes& notes) {
    const KnownClaim& claim = *notes.claim;
    FrameNotes& frame = frames_.StartNotes();
    frame.function = claim.head.function;
    frame.is_astray = !frames_.IsAsAtEntry(frame);
    frame.was_entered_midway = first.address != claim.head.function;
    if (!claim.row && !frame.is_astray && SetOnce(notes.was_called))
      book_.Tell({Remark::kWasCalled, first.address});
    return frame;
  }

  // The frame runs another function than before. If the table is wrong from its first instruction
  // there, that may be because the thread has changed stacks in a way that the shadow stack missed.
  // `previous` is null unless it was audited, and in this frame.
  void Cross(const Instruction& instruction, const KnownClaim& claim, Instruction* previous,
             FrameNotes& frame) {
    const size_t depth = frames_.depth();
    const bool starts = instruction.address == claim.head.function;
    const bool was_astray = std::exchange(frame.is_astray, false);
    frame.function = claim.head.function;
    // The shadow stack knows a call by another register than LR only where the ISA names one.
    const bool has_own_link = claim.row &&
                              claim.row->rule.return_address.kind == Location::kInRegister &&
                              !claim.row->rule.ReturnsThrough(arch_.lr);
    if ((starts || !claim.row) && !has_own_link && frames_.IsAsAtEntry(frame)) {
      if (claim.row && !claim.head.is_entry) return;
      // A tail call. The function answers only for the registers that it was given.
      if (previous != nullptr) ExcuseIfPrivate(*previous, frames_.Changed(depth, frame.wrong));
      if (starts || was_astray) frames_.Adopt(depth, kRegisterItems);
      frame.wrong = 0;
      if (InstructionNotes& notes = *static_cast<InstructionNotes*>(instruction.notes.load());
          !claim.row && SetOnce(notes.was_called))
        book_.Tell({Remark::kWasCalled, instruction.address});
      return;
    }
    const bool comes_from_doubt = previous == nullptr || was_astray ||
                                  (frame.wrong & kFrameItems) ||
                                  !book_.NotesOf(*previous, cpu_).claim->row;
    if (!claim.row) {
      frame.is_astray = was_astray;
      return;
    }
    if (!comes_from_doubt && !(starts && claim.head.is_entry)) return;
    const Judgement judgement =
        Judge(*claim.row, LiveFrames::View(frames_, depth, instruction.address, false));
    frame.is_astray = ((judgement.wrong | (was_astray ? judgement.unknown : 0)) & kFrameItems) != 0;
    if (frame.is_astray && previous != nullptr)
      Excuse(Remark::kSwitchedFrames, *previous, frame.wrong);
    if (was_astray) frames_.Adopt(depth, InPlace(*claim.row, judgement.wrong));
    // What it saved while astray may have been any caller's.
    if (was_astray && (judgement.wrong & ~InPlace(*claim.row, judgement.wrong)) != 0)
      frame.is_astray = true;
    frame.wrong = frame.is_astray ? 0 : frame.wrong;
  }

  Items InPlace(const TableRow& row, Items items) const {
    const KeptRegisters& kept = KeptRegisters::Of(arch_);
    for (const Location& saved : row.rule.saved) {
      if (kept.ItemOf(saved.reg) >= 0) items &= ~Bit(kept.ItemOf(saved.reg));
    }
    return items & kRegisterItems;
  }

  // Returns the registers that a private function has just returned without.
  Items Leave(const LastFrame& last, Instruction& previous, uint64_t pc) {
    const CallStack& stack = frames_.stack();
    const CallStack::Frame& top = stack.frames.back();
    const size_t depth = frames_.depth();
    const bool is_same_stack = last.stack == stack.notes.get();
    if ((is_same_stack ? depth == last.depth + 1 : depth == 1 && stack.outer) &&
        top.address == previous.next && top.kind == TrueFrameKind::kReturn) {
      // Any other call has been judged as far as it can be, at its own instruction.
      if (is_same_stack && !top.has_own_link) JudgeCall(previous, last.depth);
    } else if (is_same_stack && depth + 1 == last.depth && pc == last.return_address) {
      if (last.other_cfa == frames_.Read(arch_.sp) + arch_.register_save_area)
        Excuse(Remark::kSwitchedFrames, previous, Bit(kCfaItem));
      const Items doubted = book_.NotesOf(previous, cpu_).claim->row ? last.wrong : kRegisterItems;
      return doubted == 0 ? 0 : ExcuseIfPrivate(previous, frames_.Changed(last.depth, doubted));
    } else if (last.wrong != 0 && (top.kind != TrueFrameKind::kTrampoline || depth <= last.depth)) {
      Excuse(Remark::kSwitchedFrames, previous, last.wrong);
    }
    return 0;
  }

  Items ExcuseIfPrivate(Instruction& last, Items changed) {
    if (!book_.NotesOf(last, cpu_).claim->head.is_private) return 0;
    Excuse(Remark::kReturnedChanged, last, changed);
    return changed;
  }

  void Excuse(Remark::Kind kind, Instruction& last, Items items) {
    if (AddTo(book_.NotesOf(last, cpu_).excused, items) != 0)
      book_.Tell({kind, last.address, items});
  }

  void NoteJudged(Instruction& instruction, InstructionNotes& notes) {
    if (!SetOnce(notes.was_judged)) return;
    instruction.needs = notes.claim->id;
    book_.Tell({Remark::kRan, instruction.address});
  }

  // A subroutine within a function may share its table, which then leads past it on purpose.
  size_t DepthDescribed(const TableRow& row, size_t depth, uint64_t pc, bool during_call) const {
    const uint64_t function = frames_.NotesAt(depth)->function;
    for (size_t outer = depth; outer > 1 && frames_.NotesAt(outer)->was_entered_midway;) {
      const FrameNotes* caller = frames_.NotesAt(--outer);
      if (caller == nullptr || caller->function != function) break;
      const Judgement judgement = Judge(row, LiveFrames::View(frames_, outer, pc, during_call));
      if (((judgement.wrong | judgement.unknown) & kFrameItems) == 0) return outer;
    }
    return depth;
  }

  // `stays` is false when control has just come back to the frame.
  void JudgeBefore(Instruction& instruction, InstructionNotes& notes, FrameNotes& frame, bool stays,
                   Items unkept) {
    const KnownClaim& claim = *notes.claim;
    const size_t depth = frames_.depth();
    if (claim.quick && frames_.Holds(*claim.quick, depth, frames_.Read(arch_.sp))) {
      frame.wrong = 0;
      return NoteJudged(instruction, notes);
    }
    const uint64_t pc = instruction.address;
    const size_t described = DepthDescribed(*claim.row, depth, pc, false);
    const LiveFrames::View view(frames_, described, pc, false);
    Judgement judgement = Judge(*claim.row, view);
    // A callee that breaks the ABI, or has a wrong table, answers for that itself.
    const Items changed = stays ? 0 : InPlace(*claim.row, judgement.wrong & ~frame.wrong & ~unkept);
    if (const Items spoiled =
            frame.row_of_call != nullptr ? InPlace(*frame.row_of_call, changed) : changed) {
      frames_.Adopt(described, spoiled);
      judgement.wrong &= ~spoiled;
    }
    Report(instruction, kBefore, *claim.row, view, judgement, frame.wrong);
    frame.wrong = judgement.wrong;
    NoteOtherCfa(judgement, frame);
    if (!(judgement.unknown & kFrameItems)) NoteJudged(instruction, notes);
  }

  static void NoteOtherCfa(const Judgement& judgement, FrameNotes& frame) {
    if (!(judgement.wrong & Bit(kCfaItem))) return;
    const bool is_steady =
        judgement.other_cfa && (frame.other_cfa == 0 || frame.other_cfa == judgement.other_cfa);
    frame.other_cfa = is_steady ? *judgement.other_cfa : UINT64_MAX;
  }

  // As the callee starts.
  void JudgeCall(Instruction& call, size_t depth) {
    InstructionNotes& notes = book_.NotesOf(call, cpu_);
    const KnownClaim& claim = *notes.claim;
    FrameNotes& frame = *frames_.NotesAt(depth);
    if (frame.is_astray) return;
    frame.row_of_call = claim.row ? &*claim.row : nullptr;
    if (!claim.row && SetOnce(notes.has_called)) book_.Tell({Remark::kCalled, call.address});
    const uint64_t sp = frames_.stack().frames.back().sp;
    const auto judge = [&](Moment moment, const TableRow& row, const std::optional<QuickRow>& quick,
                           Items wrong_before) -> Items {
      if (quick && quick->return_address.is_slot() && frames_.Holds(*quick, depth, sp)) return 0;
      const LiveFrames::View view(frames_, DepthDescribed(row, depth, call.address, true),
                                  call.address, /*during_call=*/true);
      const Judgement judgement = Judge(row, view);
      Report(call, moment, row, view, judgement, wrong_before);
      NoteOtherCfa(judgement, frame);
      return judgement.wrong;
    };
    // The call itself changes only LR, or the word below SP.
    const auto may_be_spoiled = [&](const QuickRow& quick) {
      return !quick.return_address.is_slot() || frame.cfa + quick.start_of_slots < sp;
    };
    if (claim.row && (frame.wrong != 0 || !claim.quick || may_be_spoiled(*claim.quick)))
      frame.wrong = judge(kDuringCall, *claim.row, claim.quick, frame.wrong);
    if (claim.row_at_calls) judge(kInTableForCalls, *claim.row_at_calls, claim.quick_at_calls, 0);
  }

  void Report(Instruction& instruction, Moment moment, const TableRow& row,
              const ObservedFrame& frame, const Judgement& judgement, Items wrong_before) {
    InstructionNotes& notes = book_.NotesOf(instruction, cpu_);
    InstructionNotes::Told& told = notes.told[moment];
    const Items wrong = AddTo(told.wrong, judgement.wrong);
    const Items origins = AddTo(told.origins, judgement.wrong & ~wrong_before);
    const Lapse common = {.in_table_for_calls = moment == kInTableForCalls,
                          .during_call = moment != kBefore};
    ForEachLapse(row, frame, judgement, wrong | origins, origins, common, [&](Lapse lapse) {
      lapse.was_right_before = moment == kBefore && notes.was_judged && (wrong & Bit(lapse.item));
      book_.Tell({.kind = Remark::kLapse, .address = instruction.address, .lapse = lapse});
    });
  }

  ClaimBook& book_;
  InspectedCpu& cpu_;
  const Architecture& arch_;
  LiveFrames frames_;
  LastFrame last_;
  // Those of the present row. They are good after an instruction that keeps `after_store_`.
  Snapshot slots_;
  uint32_t after_store_ = kNoSnapshot;
};

}  // namespace
}  // namespace truestack::audit

namespace truestack {

std::unique_ptr<Inspector> MakeInspector(TracedProcess& process, InspectedCpu& cpu,
                                         ShadowStack& stack) {
  // Never freed: other threads run on while the process exits.
  static auto* const kBook = new audit::ClaimBook(process);
  return std::make_unique<audit::TableInspector>(*kBook, process, cpu, stack);
}

}  // namespace truestack
