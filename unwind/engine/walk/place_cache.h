// Caches what is known of each address, by module and offset, so that all processes share it.
#pragma once

#include <array>
#include <deque>
#include <memory>
#include <optional>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "unwind/engine/resolve/resolver.h"
#include "unwind/engine/walk/unwinder.h"
#include "unwind/process/address_space.h"

namespace truestack {

// What has been learned of one address in a module, as a sampled PC or as a return address.
struct Place {
  const Module* module = nullptr;  // Null if nothing is mapped there.
  uint64_t file_offset = 0;
  Resolver* resolver = nullptr;  // Null if there is no file to read.
  CodePoint point;
  uint32_t number = 0;  // As in Frame::place.
  bool is_trampoline = false;
  bool is_planted = false;  // A return address that ends a coroutine, and that no call left.
  bool is_shared_with_new_thread = false;
  bool may_be_return_address = true;

  // A walk seldom needs more than one of these, so each is compiled when first asked for.
  const Rule* rule = nullptr;
  const Rule* checked_rule = nullptr;
  std::optional<FrameLinks> links;
  std::unique_ptr<ModuleCode::CallTarget> call_target;
  const FunctionAnalysis* callee = nullptr;
};

// All that the usual step needs of a place, small enough to sit in a hash table's slot:
//
//   CFA = (SP or FP) + cfa_offset
//   PC  = memory[CFA + return_address]
//   FP  = memory[CFA + saved_fp], unless that offset is 0 or kLostFp
//
// In a realigned frame, such as that of each `main` on i686, CFA = memory[FP + cfa_offset] and
// FP = memory[FP].
struct Shortcut {
  enum RuleKind : uint8_t { kUnknown, kFromSp, kFromFp, kRealigned, kOutermost, kOther };
  static constexpr int16_t kLostFp = INT16_MIN;

  uint32_t place = 0;
  int16_t cfa_offset = 0;
  int16_t return_address = 0;
  int16_t saved_fp = 0;
  uint16_t deepest_slot = 0;  // How far below the CFA those two reach.
  RuleKind rule = kUnknown;
  Method method = Method::kCfi;
  bool has_own_record = false;  // False until a walk of the kernel's chain has looked.
  // Whether a walk takes it without more ado, as a return address or as a sampled PC.
  bool follows_call : 1 = false;
  bool starts_walk : 1 = false;

  [[gnu::noinline]] void Summarize(const Architecture& arch, const Rule& whole);
};

class PlaceCache {
 public:
  // The places of one module, as one architecture reads it.
  struct ModulePlaces {
    // One multiplication, since each frame waits for it.
    struct Hash {
      size_t operator()(uint64_t offset) const { return offset * 0x9e3779b97f4a7c15 >> 32; }
    };
    using ByOffset = absl::flat_hash_map<uint64_t, Shortcut, Hash>;
    enum Role { kReturnAddress, kThumbReturnAddress, kSampledPc };

    const Module* module;
    const Architecture* arch;
    // Most sampled PCs come once, and would crowd the return addresses out of the CPU's cache.
    std::array<ByOffset, 3> by_role;
  };

  // One mapping of a process. It has no `places` if nothing is mapped there.
  struct Region {
    uint64_t start = 0;
    uint64_t size = 0;
    uint64_t file_offset = 0;
    ModulePlaces* places = nullptr;

    bool Contains(uint64_t address) const { return address - start < size; }
    uint64_t OffsetOf(uint64_t address) const { return address - start + file_offset; }
  };

  explicit PlaceCache(EngineOptions options);
  ~PlaceCache();

  MethodSet methods() const { return options_.methods; }

  // `pc` may carry the Thumb bit and a signature.
  Place& Find(const AddressSpace& space, const Architecture& arch, uint64_t pc,
              bool is_return_address) {
    Region region;
    return places_[FindShortcut(space, arch, pc, is_return_address, region).place];
  }

  // The result lasts until the next search. `region` is where the last one in this space ended.
  Shortcut& FindShortcut(const AddressSpace& space, const Architecture& arch, uint64_t pc,
                         bool is_return_address, Region& region) {
    const uint64_t address =
        pc & (is_return_address ? space.ReturnAddressMask(arch) : arch.code_address_mask);
    if (!region.Contains(address)) {
      region = RegionAround(space, arch, address);
      if (region.places == nullptr) return unmapped_;
    }
    const auto role = is_return_address ? ModulePlaces::Role(pc & ~arch.code_address_mask & 1)
                                        : ModulePlaces::kSampledPc;
    ModulePlaces::ByOffset& known = region.places->by_role[role];
    const auto found = known.find(region.OffsetOf(address));
    if (found != known.end()) [[likely]]
      return found->second;
    return Add(*region.places, role, region.OffsetOf(address));
  }

  Place& operator[](uint32_t number) { return places_[number]; }

  const Rule& RuleOf(Place& place) {
    if (place.rule == nullptr) CompileRule(place);
    return *place.rule;
  }

  const Rule& CheckedRuleOf(Place& place);

  const FrameLinks& LinksOf(Place& place) {
    if (!place.links) CompileLinks(place);
    return *place.links;
  }

  // As ModuleCode::ReturnFromMain(), but an offset in the file.
  std::optional<CodeAddress> ReturnFromMain(const Module& module, const Architecture& arch);

  // The function that the call before a return address enters, if it is direct and in its file.
  static std::optional<ModuleCode::Callee> CalleeOf(Place& place);

  // Or of an import, which goes through one.
  static bool FollowsCallThroughPointer(Place& place);

  // Whether the call before `caller` goes straight to `entry`, which is in the file of `callee`.
  static bool FollowsCallTo(Place& caller, const Place& callee, uint64_t entry);

  // Whether the call before `caller` names the function that holds `callee`.
  static bool IsCalledFrom(const Place& callee, Place& caller);

 private:
  static constexpr int kRecentBits = 9;
  static constexpr int kChunkBits = 14;

  struct Store;

  struct RecentRegion {
    uint64_t version = 0;
    Region region;
  };

  const Region& RegionAround(const AddressSpace& space, const Architecture& arch,
                             uint64_t address) {
    const uint64_t key = address >> kChunkBits ^ space.version() << 40;
    RecentRegion& recent = recent_[key * 0x9e3779b97f4a7c15 >> (64 - kRecentBits)];
    if (recent.version != space.version() || !recent.region.Contains(address) ||
        recent.region.places->arch != &arch) {
      recent = {space.version(), FindRegion(space, arch, address)};
    }
    return recent.region;
  }

  [[gnu::noinline]] Region FindRegion(const AddressSpace& space, const Architecture& arch,
                                      uint64_t address);
  [[gnu::noinline]] Shortcut& Add(ModulePlaces& module, ModulePlaces::Role role, uint64_t offset);
  void Describe(const Architecture& arch, Place& place);
  Resolver& ResolverOf(const Module& module);
  const Rule& Keep(Rule rule);
  [[gnu::noinline]] void CompileRule(Place& place);
  [[gnu::noinline]] void CompileLinks(Place& place) const;

  EngineOptions options_;
  std::vector<RecentRegion> recent_;
  std::deque<Place> places_;  // The first stands for all that is unmapped.
  Shortcut unmapped_;
  std::unique_ptr<Store> store_;
};

}  // namespace truestack
