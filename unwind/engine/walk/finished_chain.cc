#include "unwind/engine/walk/finished_chain.h"

#include <algorithm>
#include <array>

namespace truestack {
namespace {

// perf drops a whole chain at a marker that it does not know, but lets a known one repeat. So the
// number of user markers before a frame is the sum of these.
constexpr size_t kAfterGap = 1;
constexpr size_t kNotReturnAddress = 2;
constexpr size_t kInferred = 4;

// The index is stored, so new ones go at the end.
constexpr std::array kStoredStops = {
    Stop::kOutermost,        Stop::kNoUserState, Stop::kUnknownArchitecture, Stop::kUnmapped,
    Stop::kMissingFile,      Stop::kNoRule,      Stop::kAmbiguousCode,       Stop::kBadTable,
    Stop::kMissingRegister,  Stop::kEndOfDump,   Stop::kEndOfChain,          Stop::kNoFramePointer,
    Stop::kBadReturnAddress, Stop::kNoProgress,  Stop::kSwitchingStacks,     Stop::kDepthLimit};
constexpr int kStopShift = std::countr_zero<unsigned>(perf::kMiscConvertedStop);

size_t MarkersBefore(const Frame& frame) {
  if (!frame.has_address()) return kInferred;
  return (frame.after_gap ? kAfterGap : 0) + (frame.is_return_address ? 0 : kNotReturnAddress);
}

}  // namespace

std::span<const Frame> UserFrames(const perf::Sample& sample, const Stack& stack) {
  const size_t sampled_in_kernel = sample.cpu_mode == perf::kMiscUser ? 0 : 1;
  return std::span(stack.frames)
      .subspan(std::max(CountAddresses(sample, SplitChain(sample).kernel), sampled_in_kernel));
}

size_t EntriesBeforeUser(const perf::Sample& sample) {
  const ChainParts parts = SplitChain(sample);
  if (sample.cpu_mode == perf::kMiscUser && parts.kernel.size() == 0) return 0;
  return parts.user.begin == 0 ? sample.callchain.size() : parts.user.begin - 1;
}

uint16_t WriteFinishedChain(std::span<const Frame> frames, Stop stop, bool minus_one,
                            size_t max_entries, std::vector<uint64_t>& chain) {
  for (const Frame& frame : frames) {
    const size_t markers = &frame == frames.data() ? 1 : MarkersBefore(frame);
    const uint64_t entry = frame.address - (minus_one && frame.is_return_address ? 1 : 0);
    // Only a chain that nothing could check holds such garbage.
    if (entry >= perf::kContextLimit) break;
    if (chain.size() + markers >= max_entries) {
      stop = Stop::kDepthLimit;
      break;
    }
    chain.insert(chain.end(), markers, perf::kContextUser);
    chain.push_back(entry);
  }
  const auto stop_number = std::ranges::find(kStoredStops, stop) - kStoredStops.begin();
  return perf::kMiscConvertedVersion1 | (minus_one ? uint16_t{perf::kMiscConvertedMinusOne} : 0) |
         stop_number << kStopShift;
}

void ReadFinishedChain(const perf::Sample& sample, ChainPart user, const AddressSpace& space,
                       Stack& stack) {
  size_t traits = kNotReturnAddress;
  for (size_t index = user.begin; index < user.end; ++index) {
    Frame frame = {.address = sample.callchain[index],
                   .method = index == user.begin    ? Method::kSample
                             : (traits & kInferred) ? Method::kInferred
                                                    : Method::kConverted,
                   .is_return_address = !(traits & (kNotReturnAddress | kInferred)),
                   .after_gap = (traits & (kAfterGap | kInferred)) != 0};
    if (frame.address == perf::kContextUser) {
      ++traits;
      continue;
    }
    traits = 0;
    if (frame.is_return_address && sample.is_shown_minus_one()) ++frame.address;
    if (const Mapping* mapping = space.Find(frame.address)) {
      frame.module = mapping->module;
      frame.file_offset = mapping->OffsetOf(frame.address);
    }
    stack.frames.push_back(frame);
  }
  const size_t stop_number = (sample.converted & perf::kMiscConvertedStop) >> kStopShift;
  stack.stop = stop_number < kStoredStops.size() ? kStoredStops[stop_number] : Stop::kEndOfChain;
}

}  // namespace truestack
