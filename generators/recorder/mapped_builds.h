// Which build of each file a guest mapped, so that no reader takes another for it.
#pragma once

#include <map>
#include <string>

#include "unwind/perf_data/records.h"

namespace truestack {

class MappedBuilds {
 public:
  // The first build of each path goes into `header`. A guest may replace a file and map it again,
  // so this returns the build ID that such a mapping must carry itself, and otherwise nothing.
  // `stamp` is StampOfFile() as of the mapping.
  std::string_view Note(std::string_view path, uint64_t stamp, perf::Header& header);

 private:
  std::map<std::pair<std::string, uint64_t>, std::string> own_ids_;
};

}  // namespace truestack
