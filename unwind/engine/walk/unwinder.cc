#include "unwind/engine/walk/unwinder.h"

#include "unwind/engine/walk/chain_of_calls.h"
#include "unwind/engine/walk/finished_chain.h"
#include "unwind/engine/walk/walk.h"

namespace truestack {
namespace {

void AppendAsWritten(uint64_t address, const AddressSpace& space, Method method, bool is_first,
                     Stack& stack) {
  Frame frame = {.address = address,
                 .method = is_first ? Method::kSample : method,
                 .is_return_address = !is_first,
                 // Nothing has shown that the function below had a frame record.
                 .after_gap = !is_first && method == Method::kFramePointer};
  if (const Mapping* mapping = space.Find(address)) {
    frame.module = mapping->module;
    frame.file_offset = mapping->OffsetOf(address);
  }
  stack.frames.push_back(frame);
}

void AppendAsWritten(const perf::Sample& sample, ChainPart part, const AddressSpace& space,
                     Method method, Stack& stack) {
  bool was_interrupted = false;
  for (size_t index = part.begin; index < part.end; ++index) {
    const uint64_t entry = sample.callchain[index];
    if (!IsContextMarker(entry)) {
      AppendAsWritten(entry, space, method, index == part.begin, stack);
      stack.frames.back().is_return_address &= !was_interrupted;
    }
    was_interrupted = IsContextMarker(entry);
  }
}

}  // namespace

struct Unwinder::Caches {
  explicit Caches(EngineOptions options) : places(std::move(options)) {}

  PlaceCache places;
  RecentCallers recent{places};
};

Unwinder::Unwinder(EngineOptions options) : caches_(std::make_unique<Caches>(std::move(options))) {}
Unwinder::~Unwinder() = default;

void Unwinder::Prefetch(const perf::Sample& sample) {
  constexpr size_t kCacheLine = 64;
  constexpr size_t kUsualDepth = 2048;
  // These are read once, and should not push the rules out of the CPU's cache.
  for (const Bytes bytes : {sample.callchain.bytes(), sample.registers.bytes(), sample.stack}) {
    for (size_t offset = 0; offset < std::min(bytes.size(), kUsualDepth); offset += kCacheLine)
      __builtin_prefetch(&bytes[offset], /*rw=*/0, /*locality=*/0);
  }
}

[[gnu::flatten]] void Unwinder::Unwind(const Task& task, const perf::Sample& sample, Stack& stack,
                                       std::vector<WalkStep>* steps) {
  stack.frames.clear();
  if (steps != nullptr) steps->clear();
  const ChainParts chain = SplitChain(sample);
  const bool in_user = sample.cpu_mode == perf::kMiscUser;
  AppendAsWritten(sample, chain.kernel, task.kernel, Method::kKernel, stack);
  if (stack.frames.empty() && !in_user)
    AppendAsWritten(sample.ip, task.kernel, Method::kKernel, true, stack);

  if (sample.converted != 0) return ReadFinishedChain(sample, chain.user, task.user, stack);

  std::optional<uint64_t> pc;
  if (in_user) pc = sample.ip;
  if (chain.user.size() > 0) pc = sample.callchain[chain.user.begin];
  if (task.arch != nullptr) {
    const RegisterReader& reader = register_reader_.For(*sample.event, *task.arch);
    if (const std::optional<uint64_t> sampled = reader.Read(sample, task.arch->pc)) pc = sampled;
  }

  if (!pc) {
    stack.stop = Stop::kNoUserState;
  } else if (task.arch != nullptr && IsChainOfCalls(caches_->places, task, sample, chain.user)) {
    stack.stop = ReadChainOfCalls(caches_->places, task, sample, chain.user, stack.frames);
  } else if (task.arch == nullptr || (sample.stack.empty() && task.user.Find(*pc) == nullptr)) {
    // With nothing to check the kernel's chain against, it is the best there is.
    AppendAsWritten(sample, chain.user, task.user, Method::kFramePointer, stack);
    if (chain.user.size() == 0) AppendAsWritten(*pc, task.user, Method::kSample, true, stack);
    stack.stop = task.arch == nullptr ? Stop::kUnknownArchitecture : Stop::kUnmapped;
  } else if (!task.arch->frame_record.exists() && !task.arch->back_chain && sample.stack.empty() &&
             chain.user.size() > 1) {
    // The kernel followed links that the description does not know.
    AppendAsWritten(sample, chain.user, task.user, Method::kFramePointer, stack);
    stack.stop = Stop::kEndOfChain;
  } else {
    stack.stop = WalkUserStack(caches_->recent, task, sample, *pc, chain.user, register_reader_,
                               stack.frames, steps);
  }
}

}  // namespace truestack
