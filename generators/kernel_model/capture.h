// What to keep of each sample: perf's flags, and the event that perf would make of them.
#pragma once

#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "generators/kernel_model/target.h"
#include "unwind/perf_data/records.h"

namespace truestack {

struct CaptureFlags {
  std::string call_graph = "dwarf,8192";
  std::optional<std::string> user_registers;
  uint64_t period = 0;  // 0 samples every site once.
  // Records a 32-bit program as a task of its architecture's 64-bit kernel.
  bool as_64_bit_kernel = false;
  // Gives the sink the stack bytes that a full dump leaves out, which no perf record has room for.
  bool whole_stack = false;
};

// `kernel` is the target that KernelOf() gives.
absl::StatusOr<perf::Event> EventOfCapture(const CaptureFlags& flags, const Target& kernel);

// The capture's name in a score, such as "dwarf,8192" or "fp+lr".
std::string CaptureName(const perf::Event& event, const Architecture& arch);

}  // namespace truestack
