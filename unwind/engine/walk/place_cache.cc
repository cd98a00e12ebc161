#include "unwind/engine/walk/place_cache.h"

#include <dwarf.h>

#include <map>

#include "absl/container/node_hash_map.h"
#include "absl/container/node_hash_set.h"
#include "unwind/engine/resolve/signal_rule.h"

namespace truestack {
namespace {

// Keeps one copy of each distinct rule. A large program has a few thousand.
class RuleSet {
 public:
  // The result lasts as long as the set.
  const Rule& Intern(Rule rule) { return *rules_.insert(std::move(rule)).first; }

 private:
  static auto Scalars(const Rule& rule) {
    return std::tuple(rule.stop, rule.method, rule.is_signal_frame, rule.enters_handlers,
                      rule.may_be_overwritten, rule.loses_registers, rule.lost_main,
                      rule.cfa_is_expression, rule.cfa_register, rule.cfa_offset,
                      rule.cfa_from_record, rule.expressions.data(), rule.expressions.size(),
                      rule.candidates.get(), rule.evidence);
  }

  struct Hash {
    size_t operator()(const Rule& rule) const {
      uint64_t slots = rule.return_address.operand;
      for (const Location& saved : rule.saved)
        slots = slots * 1021 + saved.reg * 37 + saved.operand;
      return absl::HashOf(slots, rule.cfa_offset, rule.expressions.data(), rule.candidates.get());
    }
  };

  struct Equal {
    bool operator()(const Rule& a, const Rule& b) const {
      return Scalars(a) == Scalars(b) && a.return_address == b.return_address && a.saved == b.saved;
    }
  };

  absl::node_hash_set<Rule, Hash, Equal> rules_;
};

bool IsNear(int64_t offset) { return offset == static_cast<int16_t>(offset); }

bool IsNearSlot(const Location& location) {
  return location.is_slot() && location.operand != 0 && location.operand != Shortcut::kLostFp &&
         IsNear(location.operand);
}

// N, if the expression is FP + N followed by exactly `rest`.
std::optional<int64_t> OffsetFromFp(const Architecture& arch, const Rule& rule, int32_t expression,
                                    std::string_view rest) {
  ByteReader block = ByteReader(rule.expressions).At(expression);
  ByteReader in = block.Slice(block.Uleb());
  const bool is_from_fp = in.U8() == DW_OP_breg0 + arch.fp;
  const int64_t offset = in.Sleb();
  return is_from_fp && in.ok() && AsText(in.Rest()) == rest ? std::optional(offset) : std::nullopt;
}

ModuleCode* CodeOf(const Place& place) {
  return place.resolver == nullptr ? nullptr : place.resolver->code();
}

// `caller` has code.
const ModuleCode::CallTarget& CallTargetOf(Place& caller) {
  if (caller.call_target == nullptr) {
    caller.call_target =
        std::make_unique<ModuleCode::CallTarget>(CodeOf(caller)->CallTargetBefore(caller.point.at));
  }
  return *caller.call_target;
}

// _Unwind_Resume never returns, so a compiler may put a handler right after a call to it. That
// handler's address cannot be told from a return address. Both places have code.
bool MayBeHandler(const Place& thrower, const Place& caller) {
  if (thrower.rule == nullptr || !thrower.rule->enters_handlers) return false;
  ModuleFunctions& functions = CodeOf(thrower)->functions();
  const std::optional<FunctionBounds> bounds = functions.BoundsAround(thrower.point.instruction());
  if (bounds && functions.Analyze(*bounds).returns()) return false;
  ModuleCode& code = *CodeOf(caller);
  const std::optional<TableEntry> entry =
      code.functions().tables().Find(caller.point.instruction());
  for (CodeAddress at = caller.point.at; entry && at.address < entry->end;) {
    const std::optional<DecodedInstruction> next = code.reader().Decode(at);
    if (!next || !next->is_padding) return !next || next->flow != Flow::kTrap;
    at.address += next->size;
  }
  return false;
}

}  // namespace

void Shortcut::Summarize(const Architecture& arch, const Rule& whole) {
  rule = whole.stop == Stop::kOutermost && !whole.may_be_overwritten ? kOutermost : kOther;
  method = whole.method;
  if (whole.stop || whole.may_be_overwritten || whole.is_signal_frame ||
      !IsNearSlot(whole.return_address) || whole.Find(arch.sp) != nullptr) {
    return;
  }
  const Location* fp = whole.Find(arch.fp);
  if (whole.cfa_is_expression) {
    constexpr char kDereference[] = {DW_OP_deref, 0};
    const std::optional<int64_t> saved_cfa =
        OffsetFromFp(arch, whole, whole.cfa_offset, kDereference);
    if (!saved_cfa || !IsNear(*saved_cfa) || fp == nullptr || fp->kind != Location::kAtExpression ||
        OffsetFromFp(arch, whole, fp->operand, "") != 0) {
      return;
    }
    rule = kRealigned;
    cfa_offset = static_cast<int16_t>(*saved_cfa);
  } else {
    const int32_t offset = whole.cfa_from_record.value_or(whole.cfa_offset);
    if ((whole.cfa_register != arch.sp && whole.cfa_register != arch.fp) || !IsNear(offset) ||
        (fp != nullptr && !IsNearSlot(*fp))) {
      return;
    }
    rule = whole.cfa_register == arch.sp && !whole.cfa_from_record ? kFromSp : kFromFp;
    cfa_offset = static_cast<int16_t>(offset);
    saved_fp = static_cast<int16_t>(fp == nullptr ? 0 : fp->operand);
  }
  return_address = static_cast<int16_t>(whole.return_address.operand);
  deepest_slot = -std::min({int{return_address}, int{saved_fp}, 0});
  if (whole.loses_registers && fp == nullptr) saved_fp = kLostFp;
}

// What a warm walk does not touch.
struct PlaceCache::Store {
  RuleSet rules;
  absl::node_hash_map<std::pair<const Module*, const Architecture*>, ModulePlaces> modules;
  std::map<const Architecture*, std::unique_ptr<Decoder>> decoders;
  absl::node_hash_map<const Module*, Resolver> resolvers;
};

PlaceCache::~PlaceCache() = default;

PlaceCache::PlaceCache(EngineOptions options)
    : options_(std::move(options)),
      recent_(size_t{1} << kRecentBits),
      store_(std::make_unique<Store>()) {
  places_.push_back({.may_be_return_address = false,
                     .rule = &store_->rules.Intern(Rule::Stopping(Stop::kUnmapped)),
                     .links = FrameLinks{}});
}

PlaceCache::Region PlaceCache::FindRegion(const AddressSpace& space, const Architecture& arch,
                                          uint64_t address) {
  const Mapping* mapping = space.Find(address);
  if (mapping == nullptr) return {};
  const auto entry =
      store_->modules.try_emplace({mapping->module, &arch}, ModulePlaces{mapping->module, &arch})
          .first;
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
    if (rule && options_.methods.Has(Method::kSignal)) place.rule = &store_->rules.Intern(*rule);
  } else if (file != nullptr && file->arch() == &arch) {
    const uint64_t before = place.point.is_return_address ? 1 : 0;
    const std::optional<uint64_t> address = file->AddressOfOffset(place.file_offset - before);
    place.may_be_return_address = false;
    if (!address) return;
    place.resolver = &ResolverOf(*place.module);
    const ModuleCode* code = place.resolver->code();
    place.point.at.address = *address + before;
    place.is_shared_with_new_thread =
        before == 0 && code != nullptr && code->IsSharedWithNewThread(*address);
    place.is_planted = before != 0 && place.resolver->IsPlanted(place.point.at.address);
    if (place.is_planted) return;
    place.is_trampoline = SignalRuleAt(*file, place.point.at.address).has_value();
    place.may_be_return_address = place.is_trampoline || before == 0 || code == nullptr ||
                                  code->reader().CallBefore(place.point.at) ||
                                  RuleOf(place).is_signal_frame;
  }
  // No call comes before a trampoline.
  if (place.is_trampoline) place.point.is_return_address = false;
}

Resolver& PlaceCache::ResolverOf(const Module& module) {
  const auto [decoder, is_new] = store_->decoders.try_emplace(module.file()->arch());
  if (is_new && options_.reads_code) decoder->second = MakeDecoder(*decoder->first);
  return store_->resolvers.try_emplace(&module, module, decoder->second.get(), options_.methods)
      .first->second;
}

const Rule& PlaceCache::Keep(Rule rule) {
  if (options_.alter_rule) options_.alter_rule(rule);
  return store_->rules.Intern(std::move(rule));
}

void PlaceCache::CompileRule(Place& place) {
  if (place.resolver != nullptr) {
    place.rule = &Keep(place.resolver->RuleAt(place.point));
    return;
  }
  const bool is_missing = place.module->names_file() && place.module->file() == nullptr;
  place.rule =
      &store_->rules.Intern(Rule::Stopping(is_missing ? Stop::kMissingFile : Stop::kNoRule));
}

const Rule& PlaceCache::CheckedRuleOf(Place& place) {
  if (place.resolver == nullptr) return RuleOf(place);
  if (place.checked_rule == nullptr)
    place.checked_rule = &Keep(place.resolver->CheckedRuleAt(place.point));
  return *place.checked_rule;
}

std::optional<CodeAddress> PlaceCache::ReturnFromMain(const Module& module,
                                                      const Architecture& arch) {
  const ElfFile* file = module.file();
  ModuleCode* code = file != nullptr && file->arch() == &arch ? ResolverOf(module).code() : nullptr;
  const std::optional<CodeAddress> found = code != nullptr ? code->ReturnFromMain() : std::nullopt;
  const std::optional<uint64_t> offset =
      found ? file->OffsetOfAddress(found->address) : std::nullopt;
  return offset ? std::optional(CodeAddress{*offset, found->thumb}) : std::nullopt;
}

std::optional<ModuleCode::Callee> PlaceCache::CalleeOf(Place& place) {
  if (CodeOf(place) == nullptr) return std::nullopt;
  const ModuleCode::CallTarget& target = CallTargetOf(place);
  if (place.callee == nullptr) place.callee = CodeOf(place)->AnalyzeCallee(target);
  if (place.callee == nullptr) return std::nullopt;
  return ModuleCode::Callee{target.entry.address, place.callee};
}

bool PlaceCache::FollowsCallThroughPointer(Place& place) {
  if (CodeOf(place) == nullptr || !place.may_be_return_address || place.is_trampoline) return false;
  const ModuleCode::CallTarget& target = CallTargetOf(place);
  // A function may also end in a jump through a pointer.
  const std::optional<ModuleCode::Callee> callee = CalleeOf(place);
  return target.file == nullptr || !callee || callee->analysis->has_tail_call();
}

bool PlaceCache::FollowsCallTo(Place& caller, const Place& callee, uint64_t entry) {
  return CodeOf(caller) != nullptr && CallTargetOf(caller).file == CodeOf(callee) &&
         CallTargetOf(caller).entry.address == entry;
}

bool PlaceCache::IsCalledFrom(const Place& callee, Place& caller) {
  return CodeOf(callee) != nullptr && CodeOf(caller) != nullptr &&
         CodeOf(callee)->StartsFunctionAround(CallTargetOf(caller), callee.point.instruction()) &&
         !MayBeHandler(callee, caller);
}

void PlaceCache::CompileLinks(Place& place) const {
  place.links = place.resolver == nullptr || place.is_trampoline
                    ? FrameLinks{}
                    : place.resolver->LinksAt(place.point);
  if (options_.alter_links) options_.alter_links(*place.links);
}

}  // namespace truestack
