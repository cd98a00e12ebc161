// Tells of files that are missing or refused, but only of the first few of each kind.
#pragma once

#include <array>
#include <optional>
#include <set>

#include "unwind/perf_data/read/reader.h"

namespace truestack {

class FileWarnings {
 public:
  enum Kind { kMissingBinary, kRefusedBinary, kRefusedDebugFile };
  using Lines = std::vector<std::string>;

  FileWarnings(Warn warn, bool tells_all) : warn_(std::move(warn)), tells_all_(tells_all) {}

  void Add(Kind kind, Lines lines);

  // Threads come upon files in any order. What is held is told sorted, once it is released.
  void Hold() { held_.emplace(); }
  void Release();

 private:
  void Tell(Kind kind, const Lines& lines);

  Warn warn_;
  bool tells_all_;
  std::array<int, 3> counts_ = {};
  std::optional<std::set<std::pair<Kind, Lines>>> held_;
};

}  // namespace truestack
