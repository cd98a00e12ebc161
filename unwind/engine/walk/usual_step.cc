#include "unwind/engine/walk/usual_step.h"

#include "unwind/engine/walk/apply_rule.h"

namespace truestack {

[[gnu::noinline]] bool RecentCallers::IsPlanted(const Task& task, uint64_t return_address) {
  return places_.Find(task.user, *task.arch, return_address, /*is_return_address=*/true).is_planted;
}

bool RecentCallers::HasOwnRecord(Place& place) {
  const FrameLinks& links = places_.LinksOf(place);
  return links.frame_pointer == FrameLinks::kOwnRecord && !links.lacks_return_address &&
         !links.is_outermost && !place.is_trampoline;
}

[[gnu::noinline]] const RecentCallers::Caller* RecentCallers::Remember(const Task& task,
                                                                       uint64_t pc,
                                                                       uint64_t context,
                                                                       Caller& slot) {
  const Architecture& arch = *task.arch;
  PlaceCache::Region region;
  Shortcut& step = places_.FindShortcut(task.user, arch, pc, /*is_return_address=*/true, region);
  if (!step.follows_call) return nullptr;
  if (context & kForChain) {
    step.has_own_record = step.has_own_record || HasOwnRecord(places_[step.place]);
  } else if (step.rule == Shortcut::kUnknown) {
    step.Summarize(arch, places_.RuleOf(places_[step.place]));
  }
  slot = {pc, context, FrameAt(pc & task.user.ReturnAddressMask(arch), region, step), step};
  slot.frame.is_return_address = true;
  return &slot;
}

[[gnu::noinline]] std::optional<FramePointers> ApplyToPointers(
    const Rule& rule, const Architecture& arch, const StackDump& dump, FramePointers now,
    const perf::Sample* sample, const RegisterReader& reader) {
  if (rule.stop || rule.is_signal_frame || rule.may_be_overwritten) return std::nullopt;
  Registers registers;
  if (sample != nullptr) reader.ReadAll(*sample, registers);
  registers.Set(arch.pc, now.pc);
  registers.Set(arch.sp, now.sp);
  if (now.has_fp) registers.Set(arch.fp, now.fp);
  if (ApplyRule(rule, arch, dump, registers)) return std::nullopt;
  const bool has_fp = registers.Has(arch.fp);
  return FramePointers{registers[arch.pc], registers[arch.sp], has_fp ? registers[arch.fp] : 0,
                       has_fp};
}

}  // namespace truestack
