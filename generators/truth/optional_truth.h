// The truth beside a recording, for the commands that can do without it.
#pragma once

#include <functional>

#include "generators/truth/truth_file.h"

namespace truestack {

class OptionalTruth {
 public:
  OptionalTruth(const std::string& recording, std::function<void(const std::string&)> warn);

  // Null if there is none. A file that is damaged, or that does not fit the first sample, counts as
  // none, with a warning: `perf record` replaces a recording and leaves the old truth.
  absl::StatusOr<const TrueStack*> Next(Bytes record);

  // Whether every sample so far, and at least one, has had a truth.
  bool is_in_use() const { return samples_ > 0; }
  // Of a truth that is in use.
  const RunSummary& summary() const { return reader_->summary(); }
  uint64_t unread() const { return reader_->unread(); }

 private:
  void Ignore(const absl::Status& why);

  std::function<void(const std::string&)> warn_;
  std::unique_ptr<TruthReader> reader_;
  uint64_t samples_ = 0;
};

}  // namespace truestack
