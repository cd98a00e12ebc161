// Keeps track of what a recording lost, and of what it holds that we cannot use.
#pragma once

#include <set>
#include <string>

#include "unwind/perf_data/read/record_splitter.h"
#include "unwind/perf_data/records.h"

namespace truestack::perf {

class Omissions {
 public:
  void NoteRecord(const StoredRecord& stored, const Record& record, const Header& header);
  void NoteFeature(int feature);
  void NoteUndeclaredSample() { ++undeclared_samples_; }

  uint64_t lost_samples() const;
  // A list in words. Empty if nothing was skipped.
  std::string DescribeSkipped() const;

 private:
  void NoteSkippedType(uint32_t type);

  uint64_t overflowed_ = 0;
  uint64_t overflowed_by_final_count_ = 0;
  uint64_t dropped_by_hardware_ = 0;
  uint64_t undeclared_samples_ = 0;
  std::set<std::string_view> skipped_;
  std::set<uint32_t> unknown_types_;
};

// The flags of the events that are newer than this reader. Empty if there are none.
std::string DescribeUnknownFields(const Header& header);

}  // namespace truestack::perf
