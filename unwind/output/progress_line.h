// One line on a terminal that shows how far a long read has come.
#pragma once

#include <chrono>
#include <cstdio>
#include <mutex>

#include "unwind/perf_data/read/reader.h"

namespace truestack {

class ProgressLine {
 public:
  // Shows nothing unless `terminal` is one. It may be null.
  explicit ProgressLine(std::FILE* terminal);
  ProgressLine(const ProgressLine&) = delete;
  ProgressLine& operator=(const ProgressLine&) = delete;
  ~ProgressLine() { Erase(); }

  // Cheap enough to call for each record.
  void Update(const perf::Reader& reader) {
    if (terminal_ != nullptr && std::chrono::steady_clock::now() >= next_) Draw(reader.progress());
  }
  void Erase();
  // Keeps warnings from landing in the middle of the line.
  Warn Around(Warn warn);

 private:
  void Draw(const perf::Progress& progress);

  std::FILE* terminal_;
  std::chrono::steady_clock::time_point next_;
  std::recursive_mutex mutex_;  // Warnings come from any thread.
  bool is_shown_ = false;
};

}  // namespace truestack
