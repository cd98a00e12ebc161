#include "unwind/output/sample_filter.h"

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "unwind/io/status_macros.h"

namespace truestack {
namespace {

absl::Status ParseIds(const char* flag, const std::string& list, std::set<int32_t>& ids) {
  for (const absl::string_view word : absl::StrSplit(list, ',')) {
    int32_t id = 0;
    if (!absl::SimpleAtoi(word, &id))
      return absl::InvalidArgumentError(absl::StrCat(flag, ": '", word, "' is not a number"));
    ids.insert(id);
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<SampleFilter> SampleFilter::Parse(const Lists& lists) {
  SampleFilter filter;
  if (lists.pids) RETURN_IF_ERROR(ParseIds("--pid", *lists.pids, filter.pids_));
  if (lists.tids) RETURN_IF_ERROR(ParseIds("--tid", *lists.tids, filter.tids_));
  if (lists.comms) {
    for (const absl::string_view name : absl::StrSplit(*lists.comms, ','))
      filter.comms_.emplace(name);
    filter.comms_.insert(*lists.comms);  // One name may hold a comma.
  }
  return filter;
}

}  // namespace truestack
