#include "unwind/convert/convert.h"

#include <fmt/format.h>

#include <filesystem>
#include <set>

#include "unwind/convert/converted_attr.h"
#include "unwind/convert/converted_sample.h"
#include "unwind/convert/recording_copy.h"
#include "unwind/engine/walk/unwinder.h"
#include "unwind/io/status_macros.h"
#include "unwind/output/progress_line.h"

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
    if (const auto reason = ReasonToKeep(*sample->event))
      kept_.emplace(sample->event->name, *reason);
    ASSIGN_OR_RETURN(const Bytes after,
                     IsConverted(*sample->event) ? Unwind(record) : record.bytes);
    ++result_.samples;
    result_.sample_bytes_before += record.bytes.size();
    result_.sample_bytes_after += after.size();
    if (options_.observe) RETURN_IF_ERROR(options_.observe(record.bytes, after));
    return after;
  }

  // Whether a file was refused that only its time or inode may tell from the recorded one.
  bool met_changed_file() const {
    const ModuleStore& modules = tasks_.modules();
    return std::ranges::any_of(modules.all(), [&](const auto& entry) {
      const Module& module = entry.second;
      return module.was_searched_for() && module.found().is_other_build &&
             !modules.finder().CanVerify(module);
    });
  }

  Conversion Finish(const Warn& warn) const {
    if (result_.samples == 0) warn("the recording has no samples");
    for (const auto& [event, reason] : kept_)
      warn(fmt::format("the samples of {} are copied as they are, because {}", event, reason));
    if (result_.samples > 0 && deepest_ == 0 && kept_.empty())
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
  absl::StatusOr<Bytes> Unwind(const perf::Record& record) {
    unwinder_.Unwind(tasks_.Find(record), std::get<perf::Sample>(record.body), stack_);
    result_.unwound += stack_.stop == Stop::kNoUserState ? 0 : 1;
    result_.complete += stack_.complete() ? 1 : 0;
    deepest_ = std::max(deepest_, stack_.frames.size());
    met_unknown_architecture_ |= stack_.stop == Stop::kUnknownArchitecture;
    absl::StatusOr<Bytes> converted = samples_.Convert(record, stack_);
    if (converted.ok()) return converted;
    return absl::Status(converted.status().code(),
                        options_.input + ": " + std::string(converted.status().message()));
  }

  const ConvertOptions& options_;
  TaskTable tasks_;
  Unwinder unwinder_;
  SampleConverter samples_;
  Stack stack_;
  Conversion result_;
  std::set<std::pair<std::string, std::string_view>> kept_;  // Events, and why.
  size_t deepest_ = 0;
  bool met_unknown_architecture_ = false;
};

}  // namespace

absl::StatusOr<Conversion> Convert(const ConvertOptions& options, OutputFile& out,
                                   const Warn& warn) {
  const std::filesystem::path directory = options.input;
  if (std::error_code absent; std::filesystem::exists(directory / "kcore_dir", absent)) {
    return absl::InvalidArgumentError(
        fmt::format("{}: one file cannot hold its kcore_dir; to convert the rest, give -i {}",
                    options.input, (directory / "data").string()));
  }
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
  // The copy is newer than the file that changed, which would then pass for the recorded one.
  RETURN_IF_ERROR(
      copy.End(converter.met_changed_file() ? reader->header().written_at : std::nullopt));
  return converter.Finish(tidy_warn);
}

}  // namespace truestack
