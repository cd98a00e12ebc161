// The result of unwinding one sample.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "unwind/process/module.h"

namespace truestack {

// How a frame was found.
enum class Method : uint8_t {
  kSample,       // The sampled PC.
  kKernel,       // The kernel's own stack, as it wrote it.
  kConverted,    // By an earlier walk, which `truestack convert` or `perf inject` stored.
  kBranchStack,  // By the CPU, which lists the live calls.
  kJoined,       // Taken from another sample of the thread.
  // A user can name the rest. The formats of table come first.
  kCfi,
  kExidx,
  kSframe,
  kGo,
  kCode,
  kSignal,
  kFramePointer,
  kLinkRegister,
  kInferred,
};

class MethodSet {
 public:
  static constexpr MethodSet All() { return MethodSet(UINT32_MAX); }
  // Every table format, and signal frames.
  static constexpr MethodSet Tables() {
    using enum Method;
    return MethodSet(~MethodSet({kCode, kFramePointer, kLinkRegister, kInferred}).bits_);
  }
  // "cfi,exidx,...": those that a user can name.
  static std::string Names();
  // From a list such as "cfi,fp".
  static absl::StatusOr<MethodSet> Parse(const std::string& names);

  constexpr MethodSet(std::initializer_list<Method> methods) {
    for (const Method method : methods) bits_ |= BitOf(method);
  }
  bool Has(Method method) const { return (bits_ & BitOf(method)) != 0; }

 private:
  constexpr explicit MethodSet(uint32_t bits) : bits_(bits) {}
  static constexpr uint32_t BitOf(Method method) { return 1U << static_cast<int>(method); }

  uint32_t bits_ = 0;
};

// Why a walk ended. docs/explain.md says what each one means.
enum class Stop : uint8_t {
  kOutermost,
  kNoUserState,
  kUnknownArchitecture,
  kUnmapped,
  kMissingFile,
  kNoRule,
  kAmbiguousCode,
  kBadTable,
  kMissingRegister,
  kEndOfDump,
  kEndOfChain,
  kNoFramePointer,
  kBadReturnAddress,
  kNoProgress,
  kSwitchingStacks,
  kDepthLimit,
};

std::string_view NameOf(Method method);
std::string_view NameOf(Stop stop);

struct Frame {
  uint64_t address = 0;  // For an inferred frame, the start of its function.
  const Module* module = nullptr;
  uint64_t file_offset = 0;
  // One unwinder gives the same small number to frames at the same place in the same module, so
  // that callers can keep what they make of it in an array. 0 if it gave none.
  uint32_t place = 0;
  Method method = Method::kSample;
  // The instruction of interest is then the call before it, which may be in another function.
  bool is_return_address = false;
  // Frames may be missing between the one before and this one.
  bool after_gap = false;

  bool has_address() const { return method != Method::kInferred; }
  uint64_t instruction_offset() const { return file_offset - (is_return_address ? 1 : 0); }
};

// More than the largest dump can hold, so only a loop of signal frames gets here.
inline constexpr size_t kMaxFrames = 20'000;

struct Stack {
  std::vector<Frame> frames;  // Innermost first.
  Stop stop = Stop::kOutermost;

  // Whether it reaches the thread's entry with every address known.
  bool complete() const;
};

}  // namespace truestack
