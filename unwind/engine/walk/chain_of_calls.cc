#include "unwind/engine/walk/chain_of_calls.h"

namespace truestack {
namespace {

struct Found {
  uint64_t address;
  Place* place;
};

// No address tells the instruction set, so each is tried.
std::optional<Found> FindReturnAddress(PlaceCache& places, const Task& task, uint64_t address) {
  address &= task.arch->code_address_mask;
  for (uint64_t thumb = 0; thumb <= (task.arch->has_thumb() ? 1 : 0); ++thumb) {
    Place& place = places.Find(task.user, *task.arch, address | thumb, /*is_return_address=*/true);
    if (place.may_be_return_address) return Found{address, &place};
  }
  return std::nullopt;
}

// Without the code, any address inside the call names it.
std::optional<Found> FindAfterCallAt(PlaceCache& places, const Task& task, uint64_t call) {
  const Place& place = places.Find(task.user, *task.arch, call, /*is_return_address=*/false);
  const ModuleCode* code = place.resolver == nullptr ? nullptr : place.resolver->code();
  if (code == nullptr) return FindReturnAddress(places, task, call + 1);
  const std::optional<DecodedInstruction> instruction = code->reader().Decode(place.point.at);
  if (!instruction || instruction->flow != Flow::kCall) return std::nullopt;
  return FindReturnAddress(places, task, call + instruction->size);
}

}  // namespace

bool LooksUnwoundByPerf(PlaceCache& places, const Task& task, const perf::Sample& sample,
                        ChainPart chain) {
  constexpr size_t kEntriesToTry = 4;
  int margin = 0;
  for (size_t index = chain.begin + 1; index < std::min(chain.end, chain.begin + 1 + kEntriesToTry);
       ++index) {
    const uint64_t entry = sample.callchain[index];
    margin += FindReturnAddress(places, task, entry + 1) ? 1 : 0;
    margin -= FindReturnAddress(places, task, entry) ? 1 : 0;
  }
  return margin > 0;
}

Stop ReadChainOfCalls(PlaceCache& places, const Task& task, const perf::Sample& sample,
                      ChainPart chain, std::vector<Frame>& frames) {
  const bool from_branches = sample.event->has_chain_in_branches();
  Place* last = nullptr;
  for (size_t index = chain.begin; index < chain.end; ++index) {
    const uint64_t entry = sample.callchain[index];
    const auto as_pc = [&] {
      return Found{entry, &places.Find(task.user, *task.arch, entry, false)};
    };
    std::optional<Found> found;
    if (last == nullptr || (!from_branches && last->is_trampoline)) {
      found = as_pc();
    } else if (from_branches) {
      found = FindAfterCallAt(places, task, entry);
    } else {
      found = FindReturnAddress(places, task, entry + 1);
      // libdw takes nothing off a trampoline's address.
      if (!found && as_pc().place->is_trampoline) found = as_pc();
    }
    if (!found) return task.user.Find(entry) == nullptr ? Stop::kUnmapped : Stop::kBadReturnAddress;
    frames.push_back({.address = found->address,
                      .module = found->place->module,
                      .file_offset = found->place->file_offset,
                      .place = found->place->number,
                      .method = last == nullptr ? Method::kSample
                                : from_branches ? Method::kBranchStack
                                                : Method::kConverted,
                      .is_return_address = found->place->point.is_return_address});
    last = found->place;
  }
  return last != nullptr && places.LinksOf(*last).is_outermost ? Stop::kOutermost
                                                               : Stop::kEndOfChain;
}

}  // namespace truestack
