#include "unwind/convert/convert.h"

#include <fmt/format.h>

#include <filesystem>

#include "tools/libraries/status_macros.h"
#include "unwind/convert/converted_sample.h"
#include "unwind/convert/recording_copy.h"
#include "unwind/engine/unwinder.h"
#include "unwind/output/progress_line.h"
#include "unwind/perf_data/thread_files.h"

namespace truestack {
namespace {

class Converter {
 public:
  Converter(const ConvertOptions& options, const perf::Header& header, const Warn& warn)
      : options_(options),
        tasks_(header, options.search, warn),
        unwinder_({.methods = options.methods}),
        samples_(header.byte_order) {}

  // Returns what takes the record's place, until the next call.
  absl::StatusOr<Bytes> Convert(const perf::Record& record) {
    RETURN_IF_ERROR(tasks_.Apply(record));
    const auto* sample = std::get_if<perf::Sample>(&record.body);
    if (sample == nullptr) return record.bytes;
    const Bytes after = sample->event->has_call_graph() ? Unwind(record) : record.bytes;
    ++result_.samples;
    result_.sample_bytes_before += record.bytes.size();
    result_.sample_bytes_after += after.size();
    if (options_.observe) RETURN_IF_ERROR(options_.observe(record.bytes, after));
    return after;
  }

  Conversion Finish(const Warn& warn) const {
    if (result_.samples == 0) warn("the recording has no samples");
    if (result_.samples > 0 && deepest_ == 0)
      warn("the recording has no call graph, so its samples are copied as they are");
    if (met_unknown_architecture_)
      warn("the architecture has no description, so stacks are as the kernel wrote them");
    if (deepest_ > perf::kDefaultMaxStack) {
      warn(fmt::format("perf shows only {} frames of a stack unless it is given --max-stack {}",
                       perf::kDefaultMaxStack, deepest_));
    }
    return result_;
  }

 private:
  Bytes Unwind(const perf::Record& record) {
    unwinder_.Unwind(tasks_.Find(record), std::get<perf::Sample>(record.body), stack_);
    result_.unwound += stack_.stop == Stop::kNoUserState ? 0 : 1;
    result_.complete += stack_.complete() ? 1 : 0;
    deepest_ = std::max(deepest_, stack_.frames.size());
    met_unknown_architecture_ |= stack_.stop == Stop::kUnknownArchitecture;
    return samples_.Convert(record, stack_);
  }

  const ConvertOptions& options_;
  TaskTable tasks_;
  Unwinder unwinder_;
  SampleConverter samples_;
  Stack stack_;
  Conversion result_;
  size_t deepest_ = 0;
  bool met_unknown_architecture_ = false;
};

}  // namespace

absl::Status ExpectOtherFile(const std::string& input, const std::string& output) {
  ASSIGN_OR_RETURN(const std::string header, perf::HeaderFile(input));
  std::vector<std::string> files = perf::ThreadFiles(header).value_or(std::vector<std::string>());
  files.push_back(input == "-" ? "/proc/self/fd/0" : header);
  for (const std::string& file : files) {
    if (std::error_code absent; std::filesystem::equivalent(file, output, absent))
      return absl::InvalidArgumentError(output + ": is the input, which is never replaced");
  }
  return absl::OkStatus();
}

absl::StatusOr<Conversion> Convert(const ConvertOptions& options, OutputFile& out,
                                   const Warn& warn) {
  ProgressLine progress(options.progress);
  const Warn tidy_warn = progress.Around(warn);
  RecordingCopy copy(out);
  ASSIGN_OR_RETURN(const auto reader, perf::Reader::Open(options.input, tidy_warn, &copy));
  Converter converter(options, reader->header(), tidy_warn);
  RETURN_IF_ERROR(reader->ReadRecords([&](const perf::Record& record) -> absl::Status {
    progress.Update(*reader);
    ASSIGN_OR_RETURN(const Bytes converted, converter.Convert(record));
    return copy.Add(converted);
  }));
  RETURN_IF_ERROR(copy.End());
  return converter.Finish(tidy_warn);
}

}  // namespace truestack
