// The part of the whole step that follows a back chain, which BackChainLayout describes.
#include "unwind/engine/walk/whole_step.h"

namespace truestack {

// The ABI has every frame keep its link, so the only doubt is whether the function has opened its
// frame, and stored its return address. The code tells both.
std::optional<Stop> WholeStep::FollowBackChain(const FrameLinks& links, Stop otherwise) {
  const bool may_follow = places_.methods().Has(Method::kFramePointer);
  if (place_->is_trampoline) {
    if (!may_follow || !uses_chain_) return otherwise;
    // A kernel that does not recognize the trampoline goes on with a stale word.
    return IsAtSignal() ? CrossSignal() : Stop::kEndOfChain;
  }
  if (links.frame_pointer == FrameLinks::kOtherUse)
    return uses_chain_ ? Stop::kNoFramePointer : otherwise;
  const bool has_frame = links.frame_pointer == FrameLinks::kOwnRecord;
  const auto skip_link = [&] { return IsAtSignal() ? std::nullopt : TakeBackLink(); };
  // A stored return address is surer than LR, which a path that was not seen may have overwritten.
  const bool is_next_link = has_frame && !links.lacks_return_address;
  if (links.return_address_in_lr && !is_next_link && places_.methods().Has(Method::kLinkRegister) &&
      registers_.Has(arch_.lr)) {
    const uint64_t return_address = registers_[arch_.lr];
    method_ = Method::kLinkRegister;
    const bool has_sp = !has_frame || !skip_link();
    registers_.Forget(has_sp ? ~Bit(arch_.sp) : UINT64_MAX);
    registers_.Set(arch_.pc, return_address);
    return std::nullopt;
  }
  if (!may_follow) return otherwise;
  if (links.frame_pointer == FrameLinks::kUnknown) {
    // Code that was read and not understood may switch stacks. And as with frame records, a dump
    // lets the user come back with the right files.
    if (uses_chain_ && place_->resolver != nullptr) return Stop::kNoFramePointer;
    if (!uses_chain_ && (place_->module == nullptr || place_->module->names_file()))
      return otherwise;
    Note(Evidence::kUncheckedLink);
  }
  Note(Evidence::kBackChain);
  method_ = Method::kFramePointer;
  gap_ = !is_next_link;
  if (links.lacks_return_address ||
      (links.frame_pointer == FrameLinks::kInherited && !CanTrustNextLink())) {
    if (const std::optional<Stop> stop = skip_link()) return stop;
  }
  if (!IsAtSignal()) return TakeBackLink();
  gap_ = true;  // The kernel leaves the trampoline out.
  return CrossSignal();
}

// A function with no frame may be a signal handler. The next link is then a stale word in the
// interrupted frame, as the kernel tells the signal's frame only by LR. Skipping a link only widens
// the gap, so one is trusted only if it returns from a function that calls this one.
bool WholeStep::CanTrustNextLink() {
  if (IsAtSignal()) return true;
  const Registers before = registers_;
  const size_t link = next_in_chain_;
  const std::optional<uint64_t> address =
      TakeBackLink() ? std::nullopt : std::optional(registers_[arch_.pc]);
  registers_ = before;
  next_in_chain_ = link;
  if (!address) return true;
  Place& caller = places_.Find(task_.user, arch_, *address, true);
  // The walk ends at either, and what lies beyond them may be stale too.
  if (!caller.may_be_return_address || caller.is_trampoline) return true;
  const std::optional<ModuleCode::Callee> skipped =
      caller.module == place_->module ? PlaceCache::CalleeOf(caller) : std::nullopt;
  const std::optional<FunctionBounds> own =
      skipped ? place_->resolver->code()->functions().BoundsAround(place_->point.instruction())
              : std::nullopt;
  if (own && CallsFunctionAt(*skipped, own->entry.address)) return true;
  Note(Evidence::kUnprovenLink);
  return false;
}

std::optional<Stop> WholeStep::TakeBackLink() {
  if (uses_chain_) return TakeFrameRecord({}, arch_.frame_record);
  if (!registers_.Has(arch_.sp)) return Stop::kMissingRegister;
  uint64_t next = 0;
  uint64_t return_address = 0;
  if (!dump_.ReadWord(registers_[arch_.sp], next)) return Stop::kEndOfDump;
  if (next <= registers_[arch_.sp]) return Stop::kNoFramePointer;
  if (!dump_.ReadWord(next + arch_.back_chain->return_address, return_address))
    return Stop::kEndOfDump;
  registers_.Forget(UINT64_MAX);
  registers_.Set(arch_.sp, next);
  registers_.Set(arch_.pc, return_address);
  return std::nullopt;
}

std::optional<Stop> WholeStep::CrossSignal() {
  ++next_in_chain_;
  if (const std::optional<Stop> stop = TakeBackLink()) return stop;
  Note(Evidence::kBackChain);
  method_ = Method::kFramePointer;
  interrupted_ = true;
  ReadLrFromChain();
  return std::nullopt;
}

void WholeStep::ReadLrFromChain() {
  if (next_in_chain_ < chain_.end && !IsAtSignal())
    registers_.Set(arch_.lr, sample_.callchain[next_in_chain_++]);
}

bool WholeStep::IsAtSignal() const {
  return uses_chain_ && next_in_chain_ < chain_.end &&
         sample_.callchain[next_in_chain_] == perf::kContextUser;
}

// Start-up code may jump to the C library with LR cleared. A zero alone could be any stale word,
// but the ABI gives a null back chain only to the outermost frame.
bool WholeStep::EndsBackChain() const {
  if (!arch_.back_chain || interrupted_ || registers_[arch_.pc] != 0) return false;
  if (uses_chain_) return next_in_chain_ >= chain_.end && !ChainIsFull();
  uint64_t next = 0;
  return registers_.Has(arch_.sp) && dump_.ReadWord(registers_[arch_.sp], next) && next == 0;
}

}  // namespace truestack
