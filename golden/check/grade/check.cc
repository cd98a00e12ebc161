#include "golden/check/grade/check.h"

#include <algorithm>
#include <chrono>
#include <random>

#include "absl/strings/str_cat.h"
#include "generators/recorder/record_to_files.h"
#include "generators/truth/truth_file.h"
#include "golden/check/grade/peer_recording.h"
#include "unwind/io/status_macros.h"
#include "unwind/perf_data/read/record_decoder.h"

namespace truestack {
namespace {

bool NeedsFile(const GraderOptions& options) {
  return std::ranges::any_of(options.unwinders, &Entrant::needs_file);
}

bool NeedsThreads(const GraderOptions& options) {
  return std::ranges::any_of(options.unwinders, &Entrant::runs_in_process);
}

// Only those unwinders that run inside the process, or only the others. They keep their numbers.
GraderOptions PartOf(GraderOptions options, bool in_process) {
  std::vector<size_t> numbers;
  for (size_t index = 0; index < options.unwinders.size(); ++index) {
    if (options.unwinders[index].runs_in_process == in_process) numbers.push_back(index);
  }
  std::erase_if(options.unwinders,
                [&](const Entrant& one) { return one.runs_in_process != in_process; });
  if (!options.observe) return options;
  options.observe = [observe = options.observe, numbers](GradedSample sample) {
    sample.unwinder_index = numbers[sample.unwinder_index];
    observe(sample);
  };
  return options;
}

// Feeds a recording to a grader. If a peer needs a file, that is written and graded a piece at a
// time, so the disk that it takes does not grow with the run.
//
// Each piece is a whole perf.data: it starts with every earlier record that is not a sample. An
// unwinder that runs inside the process cannot wait for that, and has a grader of its own.
class Grading {
 public:
  // It is told how long each full piece took, since no record is accepted meanwhile. The time for
  // which a thread is lent is its caller's to count.
  using AfterPiece = std::function<void(std::chrono::duration<double>)>;

  static absl::StatusOr<std::unique_ptr<Grading>> Start(const perf::Header& header,
                                                        GraderOptions options, const Warn& warn,
                                                        AfterPiece after_piece = nullptr);

  // `truth` is null unless the record is a sample.
  absl::Status Add(const perf::Record& record, const TrueStack* truth,
                   const Machine* thread = nullptr);
  absl::StatusOr<CheckResult> Finish(const RunSummary& summary);

 private:
  Grading(const perf::Header& header, std::unique_ptr<PeerRecording> file, GraderOptions options,
          const Warn& warn, AfterPiece after_piece);
  absl::Status GradePiece();

  const perf::Header& header_;
  std::unique_ptr<PeerRecording> file_;  // Null if no peer needs one.
  std::vector<Entrant> unwinders_;
  Grader grader_;
  std::optional<Grader> prompt_grader_;
  AfterPiece after_piece_;
  // The piece that is yet to be graded.
  ByteWriter records_;  // With the recorded paths, which the file may not have.
  ByteWriter truths_;
  StackCodec encoder_;
  StackCodec decoder_;
};

Grading::Grading(const perf::Header& header, std::unique_ptr<PeerRecording> file,
                 GraderOptions options, const Warn& warn, AfterPiece after_piece)
    : header_(header),
      file_(std::move(file)),
      unwinders_(options.unwinders),
      grader_(header, file_ ? PartOf(options, /*in_process=*/false) : options, warn,
              file_ ? file_->path() : ""),
      after_piece_(std::move(after_piece)) {
  if (file_ && NeedsThreads(options)) {
    prompt_grader_.emplace(header, PartOf(std::move(options), /*in_process=*/true),
                           [](const std::string& /*said_by_the_other*/) {});
  }
}

absl::StatusOr<std::unique_ptr<Grading>> Grading::Start(const perf::Header& header,
                                                        GraderOptions options, const Warn& warn,
                                                        AfterPiece after_piece) {
  std::unique_ptr<PeerRecording> file;
  if (NeedsFile(options)) {
    ASSIGN_OR_RETURN(file, PeerRecording::Create(header, options.search));
  }
  return std::unique_ptr<Grading>(
      new Grading(header, std::move(file), std::move(options), warn, std::move(after_piece)));
}

absl::Status Grading::Add(const perf::Record& record, const TrueStack* truth,
                          const Machine* thread) {
  if (file_ == nullptr) {
    grader_.Add(record, truth, thread);
    return grader_.status();
  }
  if (prompt_grader_) {
    prompt_grader_->Add(record, truth, thread);
    RETURN_IF_ERROR(prompt_grader_->status());
  }
  ASSIGN_OR_RETURN(const Bytes stored, file_->Add(record));
  if (stored.empty()) return absl::OkStatus();
  const Bytes kept = truth != nullptr ? stored : record.bytes;
  records_.U32(kept.size()).Append(kept);
  if (truth != nullptr) encoder_.Encode(*truth, truths_);
  if (file_->size_of_samples() < PeerRecording::kPieceSize) return absl::OkStatus();

  const auto start = std::chrono::steady_clock::now();
  RETURN_IF_ERROR(GradePiece());
  if (after_piece_ && thread == nullptr) after_piece_(std::chrono::steady_clock::now() - start);
  return file_->StartNextPiece();
}

absl::StatusOr<CheckResult> Grading::Finish(const RunSummary& summary) {
  if (file_ != nullptr) RETURN_IF_ERROR(GradePiece());
  ASSIGN_OR_RETURN(CheckResult result, grader_.Finish(summary));
  if (!prompt_grader_) return result;
  ASSIGN_OR_RETURN(CheckResult prompt, prompt_grader_->Finish(summary));
  for (size_t index = 0, next = 0; index < unwinders_.size(); ++index) {
    if (unwinders_[index].runs_in_process)
      result.unwinders.insert(result.unwinders.begin() + index,
                              std::move(prompt.unwinders[next++]));
  }
  result.TakeFirstScore();
  return result;
}

absl::Status Grading::GradePiece() {
  RETURN_IF_ERROR(file_->Finish());
  const perf::RecordDecoder decoder(header_);
  ByteReader truths(truths_.bytes());
  for (ByteReader records(records_.bytes()); !records.done();) {
    ASSIGN_OR_RETURN(const perf::Record record, decoder.Decode(records.Take(records.U32())));
    const bool is_sample = std::holds_alternative<perf::Sample>(record.body);
    grader_.Add(record, is_sample ? &decoder_.Decode(truths) : nullptr);
    RETURN_IF_ERROR(grader_.status());
  }
  records_.Clear();
  truths_.Clear();
  return grader_.EndPiece();
}

// The event of a converted recording looks like that of `fp`. Only its samples tell them apart.
void NameCaptureConverted(CheckResult& result) {
  result.score.capture = "converted";
  for (UnwinderResult& unwinder : result.unwinders) unwinder.score.capture = result.score.capture;
}

// Numbers the unwinders on from those of `earlier` architectures.
GraderOptions AfterArchitectures(size_t earlier, GraderOptions options) {
  if (earlier == 0 || !options.observe) return options;
  options.observe = [observe = options.observe,
                     first = earlier * options.unwinders.size()](GradedSample sample) {
    sample.unwinder_index += first;
    observe(sample);
  };
  return options;
}

absl::StatusOr<CheckResult> CheckOneFile(const std::string& path, GraderOptions options,
                                         const Warn& warn) {
  ASSIGN_OR_RETURN(const auto reader, perf::Reader::Open(path, warn));
  auto opened = TruthReader::Open(TruthPathOf(path));
  if (absl::IsNotFound(opened.status())) {
    return absl::NotFoundError(
        TruthPathOf(path) + ": no such file; only `truestack record` writes a recording's truth");
  }
  ASSIGN_OR_RETURN(const auto truths, std::move(opened));
  const uint64_t listed = truths->unread() + truths->summary().lost_samples;
  ASSIGN_OR_RETURN(const auto grading, Grading::Start(reader->header(), std::move(options), warn));
  bool is_converted = false;
  RETURN_IF_ERROR(reader->ReadRecords([&](const perf::Record& record) -> absl::Status {
    const TrueStack* truth = nullptr;
    if (const auto* sample = std::get_if<perf::Sample>(&record.body)) {
      is_converted |= sample->converted != 0;
      ASSIGN_OR_RETURN(truth, truths->Next(record.bytes));
    }
    return grading->Add(record, truth);
  }));
  if (const uint64_t lost = truths->unread() + truths->summary().lost_samples; lost > 0) {
    return absl::DataLossError(absl::StrCat(path, ": has lost ", lost, " of the ", listed,
                                            " samples that its truth file lists"));
  }
  RETURN_IF_ERROR(truths->ExpectEnd());
  ASSIGN_OR_RETURN(CheckResult result, grading->Finish(truths->summary()));
  result.is_stored = true;
  if (is_converted) NameCaptureConverted(result);
  return result;
}

}  // namespace

absl::StatusOr<CheckResult> CheckProgram(const RecorderOptions& program, GraderOptions options,
                                         const Warn& warn) {
  RecorderOptions recording_options = program;
  recording_options.keeps_stored_bytes = NeedsFile(options);
  recording_options.lends_threads = NeedsThreads(options);
  if (recording_options.lends_threads && !program.guest.seed) {
    std::random_device random;
    options.key_seed = recording_options.guest.key_seed = uint64_t{random()} << 32 | random();
  }
  ASSIGN_OR_RETURN(Recorder recorder, Recorder::Prepare(recording_options));
  std::vector<std::unique_ptr<Grading>> gradings;
  const auto start = [&](const perf::Header& header,
                         const Architecture& /*arch*/) -> absl::StatusOr<Recorder::Sink> {
    GraderOptions own = AfterArchitectures(gradings.size(), options);
    ASSIGN_OR_RETURN(gradings.emplace_back(),
                     Grading::Start(header, std::move(own), warn,
                                    std::bind_front(&Recorder::ExtendTimeout, &recorder)));
    return [&recorder, grading = gradings.back().get()](const perf::Record& record,
                                                        const TrueStack* truth) {
      const Machine* thread = recorder.sampled_thread();
      if (thread == nullptr) return grading->Add(record, truth);
      // A slow unwinder must not use up the guest's time.
      const auto lent = std::chrono::steady_clock::now();
      absl::Status status = grading->Add(record, truth, thread);
      recorder.ExtendTimeout(std::chrono::steady_clock::now() - lent);
      return status;
    };
  };
  ASSIGN_OR_RETURN(const GuestRun run, recorder.RunAll(start));
  for (const std::string& warning : run.warnings) warn(warning);
  ASSIGN_OR_RETURN(CheckResult result, gradings.front()->Finish(run.summaries.front()));
  for (size_t i = 1; i < gradings.size(); ++i) {
    ASSIGN_OR_RETURN(result.other_architectures.emplace_back(),
                     gradings[i]->Finish(run.summaries[i]));
  }
  return result;
}

absl::StatusOr<CheckResult> CheckRecording(const std::string& path, const GraderOptions& options,
                                           const Warn& warn) {
  ASSIGN_OR_RETURN(CheckResult result, CheckOneFile(path, options, warn));
  auto& others = result.other_architectures;
  for (const Architecture* arch : Architectures()) {
    const std::string other = PathForArchitecture(path, *arch);
    if (!IsPartOfSameRun(other, path)) continue;
    ASSIGN_OR_RETURN(CheckResult part,
                     CheckOneFile(other, AfterArchitectures(others.size() + 1, options), warn));
    others.push_back(std::move(part));
  }
  return result;
}

}  // namespace truestack
