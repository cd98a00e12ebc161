// Caches what is known of each address: by module and offset, and in front of that by virtual
// address.
#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "absl/container/node_hash_map.h"
#include "unwind/engine/module_code.h"
#include "unwind/process/address_space.h"

namespace truestack {

struct EngineOptions {
  MethodSet methods = MethodSet::All();
  // If false, no instruction is decoded, so the tables are believed whatever they say.
  bool reads_code = true;
  // These see each result before it is cached. Tests use them to break the engine on purpose.
  std::function<void(Rule&)> alter_rule;
  std::function<void(FrameLinks&)> alter_links;
};

// One address in a module, as a sampled PC or as a return address.
struct Place {
  const Module* module = nullptr;  // Null if nothing is mapped there.
  uint64_t file_offset = 0;
  ModuleCode* code = nullptr;  // Null if there is no file to read.
  CodePoint point;
  bool is_trampoline = false;
  bool is_shared_with_new_thread = false;
  bool may_be_return_address = true;

  // A walk seldom needs more than one of these, so each is compiled when first asked for.
  std::optional<Rule> rule;
  std::unique_ptr<Rule> checked_rule;
  std::optional<FrameLinks> links;
  std::optional<std::optional<ModuleCode::Callee>> callee;
  std::unique_ptr<ModuleCode::CallTarget> call_target;
};

class PlaceCache {
 public:
  explicit PlaceCache(EngineOptions options)
      : options_(std::move(options)), recent_(kRecentPlaces) {}

  MethodSet methods() const { return options_.methods; }

  // `pc` may carry the Thumb bit and a signature.
  Place& Find(const AddressSpace& space, const Architecture& arch, uint64_t pc,
              bool is_return_address) {
    const uint64_t tag = space.version() << 1 | (is_return_address ? 1 : 0);
    Recent& recent = recent_[((pc ^ tag << 20) * 0x9e3779b97f4a7c15) >> (64 - kRecentBits)];
    if (recent.pc != pc || recent.tag != tag || recent.arch != &arch) {
      recent = {pc, tag, &arch, &FindByOffset(space, arch, pc, is_return_address)};
    }
    return *recent.place;
  }

  const Rule& RuleOf(Place& place) {
    if (!place.rule) CompileRule(place);
    return *place.rule;
  }

  const Rule& CheckedRuleOf(Place& place);

  const FrameLinks& LinksOf(Place& place) {
    if (!place.links) CompileLinks(place);
    return *place.links;
  }

  static const std::optional<ModuleCode::Callee>& CalleeOf(Place& place) {
    if (!place.callee)
      place.callee.emplace(place.code == nullptr ? std::nullopt
                                                 : place.code->CalleeBefore(place.point.at));
    return *place.callee;
  }

  // Whether the call before `caller` names the function that holds `callee`.
  static bool IsCalledFrom(const Place& callee, Place& caller);

 private:
  static constexpr int kRecentBits = 14;
  static constexpr size_t kRecentPlaces = size_t{1} << kRecentBits;

  struct Recent {
    uint64_t pc;
    uint64_t tag;
    const Architecture* arch;
    Place* place;
  };

  Place& FindByOffset(const AddressSpace& space, const Architecture& arch, uint64_t pc,
                      bool is_return_address);
  void Describe(const Architecture& arch, Place& place);
  ModuleCode& CodeOf(const Module& module);
  void CompileRule(Place& place) const;
  void CompileLinks(Place& place) const;

  EngineOptions options_;
  std::vector<Recent> recent_;
  Place unmapped_ = {.may_be_return_address = false,
                     .rule = Rule::Stopping(Stop::kUnmapped),
                     .links = FrameLinks{}};
  absl::node_hash_map<std::tuple<const Module*, const Architecture*, uint64_t, bool, bool>, Place>
      places_;
  absl::node_hash_map<const Module*, ModuleCode> code_;
  absl::node_hash_map<const Architecture*, std::unique_ptr<Decoder>> decoders_;
};

}  // namespace truestack
