#include "unwind/engine/walk/place_cache.h"

#include "unwind/engine/resolve/code_patterns.h"
#include "unwind/engine/resolve/signal_rule.h"

namespace truestack {
namespace {

const ModuleCode::CallTarget& CallTargetOf(Place& caller) {
  if (caller.call_target == nullptr) {
    caller.call_target =
        std::make_unique<ModuleCode::CallTarget>(caller.code->CallTargetBefore(caller.point.at));
  }
  return *caller.call_target;
}

}  // namespace

PlaceCache::PlaceCache(EngineOptions options)
    : options_(std::move(options)), recent_(size_t{1} << kRecentBits) {
  places_.push_back({.may_be_return_address = false,
                     .rule = &rules_.Intern(Rule::Stopping(Stop::kUnmapped)),
                     .links = FrameLinks{}});
}

PlaceCache::Region PlaceCache::FindRegion(const AddressSpace& space, const Architecture& arch,
                                          uint64_t address) {
  const Mapping* mapping = space.Find(address);
  if (mapping == nullptr) return {};
  const auto entry =
      modules_.try_emplace({mapping->module, &arch}, ModulePlaces{mapping->module, &arch}).first;
  return {mapping->start, mapping->end - mapping->start, mapping->file_offset, &entry->second};
}

Shortcut& PlaceCache::Add(ModulePlaces& module, ModulePlaces::Role role, uint64_t offset) {
  const CodePoint point = {{0, role == ModulePlaces::kThumbReturnAddress},
                           role != ModulePlaces::kSampledPc};
  Place& place = places_.emplace_back(Place{.module = module.module,
                                            .file_offset = offset,
                                            .point = point,
                                            .number = static_cast<uint32_t>(places_.size())});
  Describe(*module.arch, place);
  return module.by_role[role][offset] = {
             .place = place.number,
             .follows_call = place.may_be_return_address && place.point.is_return_address,
             .starts_walk = !place.is_shared_with_new_thread};
}

void PlaceCache::Describe(const Architecture& arch, Place& place) {
  const ElfFile* file = place.module->file();
  if (place.module->path() == "[sigpage]") {
    place.is_trampoline = true;
    const std::optional<Rule> rule = SignalPageRule(arch, place.file_offset);
    if (rule && options_.methods.Has(Method::kSignal)) place.rule = &rules_.Intern(*rule);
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

const Rule& PlaceCache::Keep(Rule rule) {
  if (options_.alter_rule) options_.alter_rule(rule);
  return rules_.Intern(std::move(rule));
}

void PlaceCache::CompileRule(Place& place) {
  if (place.code != nullptr) {
    place.rule = &Keep(place.code->RuleAt(place.point));
    return;
  }
  const bool is_missing = place.module->names_file() && place.module->file() == nullptr;
  place.rule = &rules_.Intern(Rule::Stopping(is_missing ? Stop::kMissingFile : Stop::kNoRule));
}

const Rule& PlaceCache::CheckedRuleOf(Place& place) {
  if (place.code == nullptr) return RuleOf(place);
  if (place.checked_rule == nullptr)
    place.checked_rule = &Keep(place.code->CheckedRuleAt(place.point));
  return *place.checked_rule;
}

std::optional<ModuleCode::Callee> PlaceCache::CalleeOf(Place& place) {
  if (place.code == nullptr) return std::nullopt;
  const ModuleCode::CallTarget& target = CallTargetOf(place);
  if (place.callee == nullptr) place.callee = place.code->AnalyzeCallee(target);
  if (place.callee == nullptr) return std::nullopt;
  return ModuleCode::Callee{target.entry.address, place.callee};
}

bool PlaceCache::IsCalledFrom(const Place& callee, Place& caller) {
  return callee.code != nullptr && caller.code != nullptr &&
         callee.code->StartsFunctionAround(CallTargetOf(caller), callee.point.instruction());
}

void PlaceCache::CompileLinks(Place& place) const {
  place.links = place.code == nullptr || place.is_trampoline ? FrameLinks{}
                                                             : place.code->LinksAt(place.point);
  if (options_.alter_links) options_.alter_links(*place.links);
}

}  // namespace truestack
