#include "unwind/convert/convert.h"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <set>
#include <vector>

#include "unwind/convert/recording_copy.h"
#include "unwind/engine/walk/finished_chain.h"
#include "unwind/engine/walk/unwinder.h"
#include "unwind/io/byte_writer.h"
#include "unwind/io/status_macros.h"
#include "unwind/output/progress_line.h"
#include "unwind/perf_data/read/record_decoder.h"
#include "unwind/perf_data/records.h"
#include "unwind/symbols/frame_name.h"

namespace truestack {
namespace {

// perf looks a callchain's addresses up as they are, so it would name the wrong function after a
// call that is the last instruction of its own.
bool ReturnsToAnotherFunction(const Frame& frame) {
  if (!frame.is_return_address) return false;
  const std::optional<FrameName> call = NameAt(frame.module, frame.instruction_offset());
  const std::optional<FrameName> next = NameAt(frame.module, frame.file_offset);
  return next ? next->offset == 0 : call.has_value();
}

// Whether a marker says something of the chain that the engine does not follow: that a part is
// deferred, or a guest's or a hypervisor's, or that the user's part starts anew.
bool HasForeignMarker(const perf::Words& chain) {
  // Every marker so far is a multiple of this. The garbage that a broken frame-pointer chain ends
  // with, such as -1, seldom is.
  constexpr uint64_t kMarkerStep = 32;
  bool in_user = false;
  for (size_t index = 0; index < chain.size(); ++index) {
    const uint64_t entry = chain[index];
    if (entry < perf::kContextLimit) continue;
    const bool is_foreign = in_user ? entry % kMarkerStep == 0
                                    : entry != perf::kContextUser && entry != perf::kContextKernel;
    if (is_foreign) return true;
    in_user |= entry == perf::kContextUser;
  }
  return false;
}

// perf looks for the marker and its cookie at the very end.
bool IsDeferred(const perf::Words& chain) {
  return chain.size() >= 2 && chain[chain.size() - 2] == perf::kContextUserDeferred;
}

// Rewrites one sample, with its unwound stack in place of its registers and stack bytes.
class SampleConverter {
 public:
  explicit SampleConverter(std::endian order) : out_(order) {}

  // `record` is a sample whose event is converted. The result lasts until the next call. Fails if
  // the sample's stack bytes hold callers that it could not keep.
  absl::StatusOr<Bytes> Convert(const perf::Record& record, const Stack& stack);

 private:
  uint16_t FinishChain(const perf::Sample& sample, const Stack& stack, size_t max_entries);

  std::vector<uint64_t> chain_;
  ByteWriter out_;
};

// Returns the sample's kMiscConverted bits.
uint16_t SampleConverter::FinishChain(const perf::Sample& sample, const Stack& stack,
                                      size_t max_entries) {
  const size_t user_begin = SplitChain(sample).user.begin;
  if (!HasForeignMarker(sample.callchain)) {
    chain_.resize(std::min(chain_.size(), EntriesBeforeUser(sample)));
  } else if (user_begin != 0) {
    chain_.resize(std::min(chain_.size(), user_begin - 1));
  }
  if (chain_.empty() && sample.cpu_mode == perf::kMiscKernel)
    chain_ = {perf::kContextKernel, sample.ip};
  chain_.resize(std::min(chain_.size(), max_entries));
  const std::span<const Frame> frames = UserFrames(sample, stack);
  const bool minus_one =
      sample.is_shown_minus_one() || std::ranges::any_of(frames, ReturnsToAnotherFunction);
  return WriteFinishedChain(frames, stack.stop, minus_one, max_entries, chain_);
}

absl::StatusOr<Bytes> SampleConverter::Convert(const perf::Record& record, const Stack& stack) {
  const auto& sample = std::get<perf::Sample>(record.body);
  if (!sample.stack.empty() && stack.stop == Stop::kUnknownArchitecture) {
    return absl::UnimplementedError(
        "a sample has stack bytes of an architecture that is not known, so its callers would be "
        "lost; if it is one of " +
        ArchitectureNames() + ", give its binaries with --symfs");
  }
  if (!sample.stack.empty() && IsDeferred(sample.callchain)) {
    return absl::UnimplementedError(
        "a sample has both stack bytes and a deferred callchain, and one would be lost");
  }

  const perf::SampleFields fields = perf::FieldsOf(record, out_.order());
  const size_t room = perf::kMaxRecordSize - fields.size_of_others();
  const size_t max_entries = std::max<size_t>(room / 8, 1) - 1;
  chain_.resize(std::min(sample.callchain.size(), max_entries));
  for (size_t index = 0; index < chain_.size(); ++index) chain_[index] = sample.callchain[index];
  const bool keeps_chain = sample.stack.empty() && HasForeignMarker(sample.callchain);
  const uint16_t mark = keeps_chain ? sample.converted : FinishChain(sample, stack, max_entries);

  const uint16_t misc = ByteReader(record.bytes, out_.order()).At(4).U16();
  out_.Clear();
  out_.U32(perf::kRecordSample).U16((misc & ~perf::kMiscConverted) | mark).U16(0);
  out_.Append(fields.before_callchain).U64(chain_.size());
  for (const uint64_t entry : chain_) out_.U64(entry);
  out_.Append(fields.before_registers).Append(fields.before_stack).Append(fields.after_stack);
  out_.PatchU16(6, out_.size());
  return out_.bytes();
}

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
