// The functions that a JIT lists in its jit-PID.dump. The format is in Linux's
// tools/perf/Documentation/jitdump-specification.txt.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "unwind/io/byte_reader.h"

namespace truestack {

bool IsPathOfJitDump(std::string_view path);

struct JitFunction {
  uint64_t start;
  uint64_t size;
  uint64_t loaded_at;
  std::string name;
};

class JitDump {
 public:
  static constexpr size_t kMaxFunctions = 1 << 22;

  // The JIT may be writing still, so a last record that is cut short is no error. `shares_clock`
  // says that the recording's times are CLOCK_MONOTONIC's, as a dump's usually are.
  static absl::StatusOr<std::unique_ptr<JitDump>> Parse(Bytes bytes, bool shares_clock);

  // A JIT reuses its memory. If the times cannot be compared, such an address has no function.
  const JitFunction* Find(uint64_t address, uint64_t time) const;

 private:
  std::vector<JitFunction> functions_;  // By start.
  std::vector<uint64_t> reaches_;       // For each, the highest end of it and those before.
  bool has_times_ = false;
};

}  // namespace truestack
