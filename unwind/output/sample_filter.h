// Chooses samples by process, thread and command name.
#pragma once

#include <optional>
#include <set>
#include <string>

#include "absl/status/statusor.h"
#include "unwind/perf_data/records.h"

namespace truestack {

class SampleFilter {
 public:
  // Each is a list joined by commas. A sample must be in all that are given.
  struct Lists {
    std::optional<std::string> pids;
    std::optional<std::string> tids;
    std::optional<std::string> comms;
  };
  static absl::StatusOr<SampleFilter> Parse(const Lists& lists);

  bool Accepts(const perf::Record& record, std::string_view comm) const {
    return (pids_.empty() || pids_.contains(record.pid)) &&
           (tids_.empty() || tids_.contains(record.tid)) &&
           (comms_.empty() || comms_.contains(comm));
  }

 private:
  std::set<int32_t> pids_;
  std::set<int32_t> tids_;
  std::set<std::string, std::less<>> comms_;
};

}  // namespace truestack
