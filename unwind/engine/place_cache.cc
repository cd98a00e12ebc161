#include "unwind/engine/place_cache.h"

#include "unwind/engine/code_patterns.h"
#include "unwind/engine/signal_rule.h"

namespace truestack {

Place& PlaceCache::FindByOffset(const AddressSpace& space, const Architecture& arch, uint64_t pc,
                                bool is_return_address) {
  const uint64_t address = pc & arch.code_address_mask;
  const Mapping* mapping = space.Find(address);
  if (mapping == nullptr) return unmapped_;
  const bool thumb = arch.has_thumb() && is_return_address && (pc & 1) != 0;
  const uint64_t offset = mapping->OffsetOf(address);
  const auto [entry, is_new] =
      places_.try_emplace({mapping->module, &arch, offset, is_return_address, thumb});
  if (is_new) {
    entry->second = {
        .module = mapping->module, .file_offset = offset, .point = {{0, thumb}, is_return_address}};
    Describe(arch, entry->second);
  }
  return entry->second;
}

void PlaceCache::Describe(const Architecture& arch, Place& place) {
  const ElfFile* file = place.module->file();
  if (place.module->path() == "[sigpage]") {
    place.is_trampoline = true;
    if (options_.methods.Has(Method::kSignal)) place.rule = SignalPageRule(arch, place.file_offset);
  } else if (file != nullptr && file->arch() == &arch) {
    const uint64_t before = place.point.is_return_address ? 1 : 0;
    const std::optional<uint64_t> address = file->AddressOfOffset(place.file_offset - before);
    place.may_be_return_address = false;
    if (!address) return;
    place.code = &CodeOf(*place.module);
    place.point.at.address = *address + before;
    place.is_shared_with_new_thread = before == 0 && place.code->IsSharedWithNewThread(*address);
    place.is_trampoline = SignalRuleAt(*file, place.point.at.address).has_value();
    place.may_be_return_address = place.is_trampoline || before == 0 ||
                                  (place.code->MayBeReturnAddress(place.point.at) &&
                                   MayFollowCall(*file, place.point.at.address)) ||
                                  RuleOf(place).is_signal_frame;
  }
  // No call comes before a trampoline.
  if (place.is_trampoline) place.point.is_return_address = false;
}

ModuleCode& PlaceCache::CodeOf(const Module& module) {
  const auto [decoder, is_new] = decoders_.try_emplace(module.file()->arch());
  if (is_new && options_.reads_code) decoder->second = MakeDecoder(*decoder->first);
  return code_.try_emplace(&module, module, decoder->second.get(), options_.methods).first->second;
}

void PlaceCache::CompileRule(Place& place) const {
  if (place.code == nullptr) {
    place.rule = Rule::Stopping(place.module->names_file() && place.module->file() == nullptr
                                    ? Stop::kMissingFile
                                    : Stop::kNoRule);
    return;
  }
  place.rule = place.code->RuleAt(place.point);
  if (options_.alter_rule) options_.alter_rule(*place.rule);
}

const Rule& PlaceCache::CheckedRuleOf(Place& place) {
  if (place.code == nullptr) return RuleOf(place);
  if (place.checked_rule == nullptr) {
    place.checked_rule = std::make_unique<Rule>(place.code->CheckedRuleAt(place.point));
    if (options_.alter_rule) options_.alter_rule(*place.checked_rule);
  }
  return *place.checked_rule;
}

bool PlaceCache::IsCalledFrom(const Place& callee, Place& caller) {
  if (callee.code == nullptr || caller.code == nullptr) return false;
  if (caller.call_target == nullptr) {
    caller.call_target =
        std::make_unique<ModuleCode::CallTarget>(caller.code->CallTargetBefore(caller.point.at));
  }
  return callee.code->StartsFunctionAround(*caller.call_target, callee.point.instruction());
}

void PlaceCache::CompileLinks(Place& place) const {
  place.links = place.code == nullptr || place.is_trampoline ? FrameLinks{}
                                                             : place.code->LinksAt(place.point);
  if (options_.alter_links) options_.alter_links(*place.links);
}

}  // namespace truestack
