#include "unwind/output/sample_filter.h"

#include <algorithm>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "unwind/io/regular_file.h"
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

// A comma between slashes is part of a name, as in cpu/event=60,umask=1/.
std::set<std::string, std::less<>> SplitEvents(const std::string& list) {
  std::set<std::string, std::less<>> names;
  std::string name;
  for (const absl::string_view part : absl::StrSplit(list, ',')) {
    absl::StrAppend(&name, name.empty() ? "" : ",", part);
    if (std::ranges::count(name, '/') % 2 == 0) names.insert(std::exchange(name, ""));
  }
  if (!name.empty()) names.insert(name);
  return names;
}

// "cycles" for "cycles:u" or "cycles/period=9/". A tracepoint's colon is part of its name.
std::string_view WithoutModifiers(const perf::Event& event) {
  const std::string_view name = event.name;
  return name.substr(0, name.find_first_of(event.type == perf::kTypeTracepoint ? "/" : ":/"));
}

absl::Status PlaceInRecording(const std::string& input, TimeRanges& times) {
  if (!CanBeReadAgain(input))
    return absl::InvalidArgumentError("--time: percentages need a file, not a pipe");
  ASSIGN_OR_RETURN(const auto reader, perf::Reader::Open(input, [](const std::string&) {}));
  uint64_t first = UINT64_MAX;
  uint64_t last = 0;
  const auto note = [&](const perf::Record& record) {
    if (record.has_time && std::holds_alternative<perf::Sample>(record.body)) {
      first = std::min(first, record.time);
      last = std::max(last, record.time);
    }
    return absl::OkStatus();
  };
  // The pass that follows meets the same damage, and tells of it.
  reader->ReadRecords(note).IgnoreError();
  times.Place(std::min(first, last), last);
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<uint64_t> ParseSampleNumber(const std::string& text) {
  if (uint64_t number = 0; absl::SimpleAtoi(text, &number)) return number;
  return absl::InvalidArgumentError("--sample " + text + ": expected a number from 0");
}

absl::Status NoSuchSample(uint64_t number, uint64_t samples) {
  return absl::OutOfRangeError(absl::StrCat(
      "--sample ", number, ": ",
      samples == 0 ? "the recording has no samples"
                   : absl::StrCat("the samples are numbered from 0 to ", samples - 1)));
}

absl::StatusOr<SampleFilter> SampleFilter::Parse(const Lists& lists) {
  SampleFilter filter;
  const auto is_given = [&](const char* flag, const std::optional<std::string>& value) {
    if (value) absl::StrAppend(&filter.flags_, filter.flags_.empty() ? "" : " and ", flag);
    return value.has_value();
  };
  if (is_given("--pid", lists.pids)) RETURN_IF_ERROR(ParseIds("--pid", *lists.pids, filter.pids_));
  if (is_given("--tid", lists.tids)) RETURN_IF_ERROR(ParseIds("--tid", *lists.tids, filter.tids_));
  if (is_given("--comm", lists.comms)) {
    for (const absl::string_view name : absl::StrSplit(*lists.comms, ','))
      filter.comms_.emplace(name);
    filter.comms_.insert(*lists.comms);  // One name may hold a comma.
  }
  if (is_given("--event", lists.events)) filter.events_ = SplitEvents(*lists.events);
  if (is_given("--time", lists.times)) {
    ASSIGN_OR_RETURN(filter.times_, TimeRanges::Parse(*lists.times));
  }
  return filter;
}

absl::Status SampleFilter::ExpectEvents(const perf::Header& header) const {
  for (const std::string& name : events_) {
    const auto has_name = [&](const perf::Event& event) {
      return name == event.name || name == WithoutModifiers(event);
    };
    if (std::ranges::any_of(header.events, has_name)) continue;
    std::string message = "--event: no event '" + name + "'; the recording has";
    for (const perf::Event& event : header.events) message += ' ' + event.name;
    return absl::InvalidArgumentError(message);
  }
  return absl::OkStatus();
}

absl::StatusOr<SampleFilter> SampleFilter::For(const std::string& input,
                                               const perf::Header& header) const {
  // A pipe may declare and name more events later.
  if (header.mode != perf::Mode::kPipe) RETURN_IF_ERROR(ExpectEvents(header));
  SampleFilter filter = *this;
  if (!filter.times_) return filter;
  const auto lacks_times = [&](const perf::Event& event) {
    return Accepts(event) && !(event.sample_fields & perf::kSampleTime);
  };
  if (std::ranges::any_of(header.events, lacks_times))
    return absl::InvalidArgumentError("--time: the samples have no times; record with -T");
  if (filter.times_->is_relative()) RETURN_IF_ERROR(PlaceInRecording(input, *filter.times_));
  return filter;
}

bool SampleFilter::Accepts(const perf::Event& event) const {
  return events_.empty() || events_.contains(event.name) ||
         events_.contains(WithoutModifiers(event));
}

bool SampleFilter::Accepts(const perf::Record& record, std::string_view comm) const {
  return (pids_.empty() || pids_.contains(record.pid)) &&
         (tids_.empty() || tids_.contains(record.tid)) &&
         (comms_.empty() || comms_.contains(comm)) && (!times_ || times_->Contains(record.time));
}

const perf::Record* SampleChooser::Narrow(const perf::Record& record, std::string_view comm) {
  if (!filter_.Accepts(record, comm)) return nullptr;
  const auto& sample = std::get<perf::Sample>(record.body);
  if (sample.counts.empty()) return filter_.Accepts(*sample.event) ? &record : nullptr;
  counts_.clear();
  std::ranges::copy_if(sample.counts, std::back_inserter(counts_),
                       [&](const perf::EventCount& each) { return filter_.Accepts(*each.event); });
  if (counts_.empty()) return nullptr;
  narrowed_ = record;
  std::get<perf::Sample>(narrowed_.body).counts = counts_;
  return &narrowed_;
}

void SampleChooser::WarnIfNone(const Warn& warn) const {
  if (chosen_ == 0)
    warn(seen_ == 0 ? "the recording has no samples" : "no sample matches " + filter_.flags());
}

}  // namespace truestack
