#include "unwind/engine/walk/usual_steps.h"

#include "unwind/engine/walk/apply_rule.h"

namespace truestack {
namespace {

constexpr uint64_t kForChain = 1;

uint64_t ContextOf(const AddressSpace& space, const Architecture& arch) {
  return space.version() << 20 | static_cast<uint64_t>(arch.elf_machine) << 4 | arch.word_size;
}

bool HasOwnRecord(PlaceCache& places, Place& place) {
  const FrameLinks& links = places.LinksOf(place);
  return links.frame_pointer == FrameLinks::kOwnRecord && !links.is_outermost &&
         !place.is_trampoline;
}

Frame FrameAt(uint64_t address, const PlaceCache::Region& region, const Shortcut& shortcut) {
  return {address, region.places->module, region.OffsetOf(address), shortcut.place};
}

struct Pointers {
  uint64_t pc;
  uint64_t sp;
  uint64_t fp;
  bool has_fp;
};

// A rule that succeeds with fewer registers gives what it would with all of them. Those of the
// sample are given where they still hold.
[[gnu::noinline]] std::optional<Pointers> ApplyWhole(const Rule& rule, const Architecture& arch,
                                                     const StackDump& dump, Pointers now,
                                                     const perf::Sample* sample,
                                                     const RegisterReader& reader) {
  if (rule.stop || rule.is_signal_frame || rule.may_be_overwritten) return std::nullopt;
  Registers registers;
  if (sample != nullptr) reader.ReadAll(*sample, registers);
  registers.Set(arch.pc, now.pc);
  registers.Set(arch.sp, now.sp);
  if (now.has_fp) registers.Set(arch.fp, now.fp);
  if (ApplyRule(rule, arch, dump, registers)) return std::nullopt;
  const bool has_fp = registers.Has(arch.fp);
  return Pointers{registers[arch.pc], registers[arch.sp], has_fp ? registers[arch.fp] : 0, has_fp};
}

}  // namespace

inline const UsualSteps::Caller* UsualSteps::FindCaller(const AddressSpace& space,
                                                        const Architecture& arch, uint64_t pc,
                                                        uint64_t context) {
  Caller& slot = recent_[(pc ^ context) * 0x9e3779b97f4a7c15 >> (64 - kRecentBits)];
  if (slot.pc == pc && slot.context == context) [[likely]]
    return &slot;
  return Remember(space, arch, pc, context, slot);
}

[[gnu::noinline]] const UsualSteps::Caller* UsualSteps::Remember(const AddressSpace& space,
                                                                 const Architecture& arch,
                                                                 uint64_t pc, uint64_t context,
                                                                 Caller& slot) {
  PlaceCache::Region region;
  Shortcut& step = places_.FindShortcut(space, arch, pc, /*is_return_address=*/true, region);
  if (!step.follows_call) return nullptr;
  if (context & kForChain) {
    step.has_own_record = step.has_own_record || HasOwnRecord(places_, places_[step.place]);
  } else if (step.rule == Shortcut::kUnknown) {
    step.Summarize(arch, places_.RuleOf(places_[step.place]));
  }
  slot = {pc, context, FrameAt(pc & arch.code_address_mask, region, step), step};
  slot.frame.is_return_address = true;
  return &slot;
}

template <typename Word, std::endian kOrder>
[[gnu::flatten]] std::optional<Stop> UsualSteps::FollowRules(const Task& task,
                                                             const perf::Sample& sample,
                                                             const RegisterReader& reader,
                                                             std::vector<Frame>& frames) {
  const Architecture& arch = *task.arch;
  const std::optional<uint64_t> sampled_pc = reader.Read(sample, arch.pc);
  const std::optional<uint64_t> sampled_sp = reader.Read(sample, arch.sp);
  if (!sampled_pc || !sampled_sp) return std::nullopt;
  const std::optional<uint64_t> sampled_fp = reader.Read(sample, arch.fp);
  Pointers now = {*sampled_pc, *sampled_sp, sampled_fp.value_or(0), sampled_fp.has_value()};

  PlaceCache::Region region;
  Shortcut& first = places_.FindShortcut(task.user, arch, now.pc, false, region);
  if (!first.starts_walk) return std::nullopt;
  if (first.rule == Shortcut::kUnknown) first.Summarize(arch, places_.RuleOf(places_[first.place]));
  frames.push_back(FrameAt(now.pc & arch.code_address_mask, region, first));

  const uint64_t context = ContextOf(task.user, arch);
  const ByteReader dump(sample.stack, kOrder);
  const auto read = [&dump, start = now.sp](Word address, uint64_t& word) {
    ByteReader at = dump.At(address - start);
    word = at.Word(sizeof(Word));
    return at.ok();
  };
  const size_t most = kMaxFrames - frames.size();
  const Shortcut* step = &first;
  for (size_t count = 0; count < most; ++count) {
    const bool from_fp = step->rule == Shortcut::kFromFp && now.has_fp;
    const Word cfa = (from_fp ? now.fp : now.sp) + step->cfa_offset;
    // A slot below SP has been popped, or lies in the red zone.
    if ((from_fp || step->rule == Shortcut::kFromSp) && cfa > now.sp &&
        cfa - now.sp >= step->deepest_slot) [[likely]] {
      // This soon, the walk suspects the tables.
      if (!read(cfa + step->return_address, now.pc))
        return count < 2 ? std::nullopt : std::optional(Stop::kEndOfDump);
      if (step->saved_fp != 0) now.has_fp = read(cfa + step->saved_fp, now.fp);
      now.sp = cfa;
    } else if (uint64_t saved_cfa = 0; step->rule == Shortcut::kRealigned && now.has_fp &&
                                       read(now.fp + step->cfa_offset, saved_cfa) &&
                                       now.sp <= now.fp &&
                                       now.fp + step->deepest_slot < saved_cfa) {
      if (!read(saved_cfa + step->return_address, now.pc) || !read(now.fp, now.fp)) break;
      now.sp = saved_cfa;
    } else if (step->rule == Shortcut::kOutermost) {
      return Stop::kOutermost;
    } else if (const std::optional<Pointers> next = ApplyWhole(
                   places_.RuleOf(places_[step->place]), arch, {arch, *sampled_sp, sample.stack},
                   now, count == 0 ? &sample : nullptr, reader)) {
      now = *next;
    } else {
      break;
    }
    const Method method = step->method;
    Caller& caller = by_sp_[now.sp / (2 * sizeof(Word)) % kStackSlots];
    if (caller.pc != now.pc || caller.context != context) {
      const Caller* found = FindCaller(task.user, arch, now.pc, context);
      if (found == nullptr) break;
      caller = *found;
    }
    frames.emplace_back(caller.frame).method = method;
    step = &caller.step;
  }
  return std::nullopt;
}

std::optional<Stop> UsualSteps::ByRules(const Task& task, const perf::Sample& sample,
                                        const RegisterReader& reader, std::vector<Frame>& frames) {
  using enum std::endian;
  const bool is_wide = task.arch->word_size == 8;
  if (task.arch->byte_order == little) {
    return is_wide ? FollowRules<uint64_t, little>(task, sample, reader, frames)
                   : FollowRules<uint32_t, little>(task, sample, reader, frames);
  }
  return is_wide ? FollowRules<uint64_t, big>(task, sample, reader, frames) : std::nullopt;
}

[[gnu::flatten]] void UsualSteps::ByChain(const AddressSpace& space, const Architecture& arch,
                                          const perf::Words& chain, ChainPart rest,
                                          std::vector<Frame>& frames) {
  const uint64_t context = ContextOf(space, arch) | kForChain;
  bool has_own_record = HasOwnRecord(places_, places_[frames.back().place]);
  for (; has_own_record && rest.size() > 0 && frames.size() < kMaxFrames; ++rest.begin) {
    const Caller* caller = FindCaller(space, arch, chain[rest.begin], context);
    if (caller == nullptr) return;
    frames.emplace_back(caller->frame).method = Method::kFramePointer;
    has_own_record = caller->step.has_own_record;
  }
}

}  // namespace truestack
