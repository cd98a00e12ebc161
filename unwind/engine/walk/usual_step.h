// The step that nearly every frame takes, and its cache: the CFA from SP or the frame pointer, and
// the return address from a slot. It keeps only those registers, and touches little memory. It
// gives the frame that the whole step would, or else stops with kNeedsWholeStep.
#pragma once

#include <vector>

#include "unwind/engine/frame_state.h"
#include "unwind/engine/walk/place_cache.h"
#include "unwind/engine/walk/user_state.h"
#include "unwind/process/task_table.h"

namespace truestack {

// The return addresses that were met lately, in front of the cache of places.
class RecentCallers {
 public:
  // All that a step needs, in one cache line. The step fills in the frame's method.
  struct alignas(64) Caller {
    uint64_t pc = 0;
    uint64_t context = 0;
    Frame frame;
    Shortcut step;
  };

  explicit RecentCallers(PlaceCache& places)
      : places_(places), by_pc_(size_t{1} << kRecentBits), by_sp_(kStackSlots) {}

  // The address space, the architecture and the kind of walk, as one number.
  static uint64_t ContextOf(const Task& task, bool for_chain) {
    return task.user.version() << 20 | static_cast<uint64_t>(task.arch->elf_machine) << 4 |
           task.arch->word_size | (for_chain ? kForChain : 0);
  }

  PlaceCache& places() { return places_; }

  // Null unless a walk would accept it, and it is no trampoline.
  const Caller* Find(const Task& task, uint64_t pc, uint64_t context) {
    Caller& slot = by_pc_[(pc ^ context) * 0x9e3779b97f4a7c15 >> (64 - kRecentBits)];
    if (slot.pc == pc && slot.context == context) [[likely]]
      return &slot;
    return Remember(task, pc, context, slot);
  }

  // The last caller at a depth of the stack is most often there still. Going by the depth, the CPU
  // can start on the next frame before this one's return address has come from memory.
  const Caller* FindAtDepth(uint64_t depth, const Task& task, uint64_t pc, uint64_t context) {
    Caller& slot = by_sp_[depth % kStackSlots];
    if (slot.pc != pc || slot.context != context) {
      const Caller* found = Find(task, pc, context);
      if (found == nullptr) return nullptr;
      slot = *found;
    }
    return &slot;
  }

  bool IsPlanted(const Task& task, uint64_t return_address);
  // Whether the next link of a frame-pointer chain is surely this place's caller.
  bool HasOwnRecord(Place& place);

 private:
  static constexpr int kRecentBits = 12;
  static constexpr size_t kStackSlots = 512;
  static constexpr uint64_t kForChain = 1;

  const Caller* Remember(const Task& task, uint64_t pc, uint64_t context, Caller& slot);

  PlaceCache& places_;
  std::vector<Caller> by_pc_;
  std::vector<Caller> by_sp_;
};

// Never the stop of a finished walk, which starts again with whole steps.
inline constexpr Stop kNeedsWholeStep = Stop::kMissingRegister;

struct FramePointers {
  uint64_t pc;
  uint64_t sp;
  uint64_t fp;
  bool has_fp;
};

// For an unusual rule. One that succeeds with fewer registers gives what it would with all of them.
// `sample` is given for the innermost frame, whose other registers it holds, and is null elsewhere.
std::optional<FramePointers> ApplyToPointers(const Rule& rule, const Architecture& arch,
                                             const StackDump& dump, FramePointers now,
                                             const perf::Sample* sample,
                                             const RegisterReader& reader);

inline Frame FrameAt(uint64_t address, const PlaceCache::Region& region, const Shortcut& shortcut) {
  return {address, region.places->module, region.OffsetOf(address), shortcut.place};
}

template <typename Word, std::endian kOrder>
class UsualStep {
 public:
  UsualStep(RecentCallers& recent, const Task& task, const perf::Sample& sample,
            const RegisterReader& reader, std::vector<Frame>& frames)
      : recent_(recent),
        task_(task),
        sample_(sample),
        reader_(reader),
        frames_(frames),
        dump_(sample.stack, kOrder),
        context_(RecentCallers::ContextOf(task, /*for_chain=*/false)) {}

  std::optional<Stop> Begin() {
    const Architecture& arch = *task_.arch;
    const std::optional<uint64_t> pc = reader_.Read(sample_, arch.pc);
    const std::optional<uint64_t> sp = reader_.Read(sample_, arch.sp);
    if (!pc || !sp) return kNeedsWholeStep;
    const std::optional<uint64_t> fp = reader_.Read(sample_, arch.fp);
    now_ = {*pc, *sp, fp.value_or(0), fp.has_value()};
    dump_start_ = *sp;

    PlaceCache& places = recent_.places();
    PlaceCache::Region region;
    Shortcut& first = places.FindShortcut(task_.user, arch, *pc, false, region);
    if (!first.starts_walk) return kNeedsWholeStep;
    if (first.rule == Shortcut::kUnknown) first.Summarize(arch, places.RuleOf(places[first.place]));
    frames_.push_back(FrameAt(*pc & arch.code_address_mask, region, first));
    step_ = first_step_ = &first;
    return std::nullopt;
  }

  std::optional<Stop> Take() {
    const bool from_fp = step_->rule == Shortcut::kFromFp && now_.has_fp;
    const Word cfa = (from_fp ? now_.fp : now_.sp) + step_->cfa_offset;
    // A slot below SP has been popped, or lies in the red zone.
    if ((from_fp || step_->rule == Shortcut::kFromSp) && cfa > now_.sp &&
        cfa - now_.sp >= step_->deepest_slot) [[likely]] {
      if (!Read(cfa + step_->return_address, now_.pc)) return Stop::kEndOfDump;
      if (step_->saved_fp != 0)
        now_.has_fp = step_->saved_fp != Shortcut::kLostFp && Read(cfa + step_->saved_fp, now_.fp);
      now_.sp = cfa;
    } else if (step_->rule == Shortcut::kOutermost) {
      return Stop::kOutermost;
    } else if (!LeaveUnusualFrame()) {
      return kNeedsWholeStep;
    }
    const Method method = step_->method;
    const RecentCallers::Caller* caller =
        recent_.FindAtDepth(now_.sp / (2 * sizeof(Word)), task_, now_.pc, context_);
    if (caller == nullptr) return EndsStack() ? Stop::kOutermost : kNeedsWholeStep;
    frames_.emplace_back(caller->frame).method = method;
    step_ = &caller->step;
    return std::nullopt;
  }

 private:
  bool Read(Word address, uint64_t& word) const {
    ByteReader at = dump_.At(address - dump_start_);
    word = at.Word(sizeof(Word));
    return at.ok();
  }

  // As WholeStep::EndsBackChain(), or at a planted return address.
  bool EndsStack() const {
    uint64_t next = 0;
    return now_.pc == 0 ? task_.arch->back_chain && Read(now_.sp, next) && next == 0
                        : recent_.IsPlanted(task_, now_.pc);
  }

  bool LeaveUnusualFrame() {
    if (uint64_t cfa = 0; step_->rule == Shortcut::kRealigned && now_.has_fp &&
                          Read(now_.fp + step_->cfa_offset, cfa) && now_.sp <= now_.fp &&
                          now_.fp + step_->deepest_slot < cfa) {
      now_.sp = cfa;
      return Read(cfa + step_->return_address, now_.pc) && Read(now_.fp, now_.fp);
    }
    PlaceCache& places = recent_.places();
    const Architecture& arch = *task_.arch;
    const std::optional<FramePointers> next = ApplyToPointers(
        places.RuleOf(places[step_->place]), arch, {arch, dump_start_, sample_.stack}, now_,
        step_ == first_step_ ? &sample_ : nullptr, reader_);
    if (next) now_ = *next;
    return next.has_value();
  }

  RecentCallers& recent_;
  const Task& task_;
  const perf::Sample& sample_;
  const RegisterReader& reader_;
  std::vector<Frame>& frames_;
  const ByteReader dump_;
  const uint64_t context_;
  uint64_t dump_start_ = 0;
  FramePointers now_ = {};
  const Shortcut* step_ = nullptr;
  const Shortcut* first_step_ = nullptr;
};

}  // namespace truestack
