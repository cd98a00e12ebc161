#include "generators/recorder/record_to_files.h"

#include <csignal>
#include <filesystem>

#include "absl/cleanup/cleanup.h"
#include "generators/truth/truth_file.h"
#include "unwind/io/status_macros.h"
#include "unwind/perf_data/write/writer.h"

namespace truestack {
namespace {

namespace fs = std::filesystem;

// Moves the recording that is there, with its truth, to FILE.old, as perf does.
class OldRecording {
 public:
  // Fails now if the move would, so that no run is wasted.
  static absl::StatusOr<OldRecording> Plan(const Destination& recording, const Destination& truth) {
    OldRecording old;
    std::error_code error;
    if (recording.kind != Destination::kFile || fs::file_size(recording.target, error) == 0 ||
        error)
      return old;
    const std::string path = recording.path + ".old";
    for (const auto& [from, name] : {std::pair(recording, path), {truth, TruthPathOf(path)}}) {
      ASSIGN_OR_RETURN(const Destination to, Destination::Find(name));
      if (to.kind != Destination::kFile)
        return absl::InvalidArgumentError(name + ": exists and is not a regular file");
      if (from.kind == Destination::kFile) old.moves_.emplace_back(from, to);
    }
    return old;
  }

  absl::Status Move() const {
    for (const auto& [from, to] : moves_) RETURN_IF_ERROR(to.ExpectNoInput());
    for (const auto& [from, to] : moves_) {
      std::error_code error;
      fs::rename(from.target, to.target, error);
      // A recording of perf's has no truth, and must not get that of an older one.
      if (error == std::errc::no_such_file_or_directory) fs::remove(to.target, error);
      if (error == std::errc::cross_device_link)
        fs::copy_file(from.target, to.target, fs::copy_options::overwrite_existing, error);
      if (error) return FileError(to.path, error.value());
    }
    return absl::OkStatus();
  }

 private:
  std::vector<std::pair<Destination, Destination>> moves_;
};

// A signal must wait, or it could leave a temporary name, or one new file beside one old. A pipe's
// reader may take any time, so there it cannot.
absl::Status PublishBoth(OutputFile& recording, OutputFile& truth, const OldRecording& old) {
  sigset_t held;
  sigset_t before;
  (recording.destination().kind == Destination::kFile ? sigfillset : sigemptyset)(&held);
  pthread_sigmask(SIG_BLOCK, &held, &before);
  const absl::Cleanup unblock = [&] { pthread_sigmask(SIG_SETMASK, &before, nullptr); };
  RETURN_IF_ERROR(recording.Finish());
  RETURN_IF_ERROR(truth.Finish());
  RETURN_IF_ERROR(old.Move());
  RETURN_IF_ERROR(recording.Publish());
  return truth.Publish();
}

}  // namespace

absl::StatusOr<RecordedFiles> RecordToFiles(RecorderOptions options, const std::string& path) {
  ASSIGN_OR_RETURN(const Destination destination, Destination::Find(path));
  if (destination.IsStandardOutput() && options.output == GuestOutput::kInherit)
    options.output = GuestOutput::kToStderr;
  ASSIGN_OR_RETURN(Recorder recorder, Recorder::Prepare(options));
  const perf::Header& header = recorder.header();
  RecordedFiles result = {.truth_path = TruthPathOf(destination)};
  ASSIGN_OR_RETURN(const auto recording, OutputFile::Create(path));
  ASSIGN_OR_RETURN(const auto truth_file,
                   OutputFile::Create(result.truth_path.value_or("/dev/null")));
  ASSIGN_OR_RETURN(const OldRecording old,
                   OldRecording::Plan(destination, truth_file->destination()));
  RETURN_IF_ERROR(perf::BeginFile(header, *recording));
  TruthWriter truth_writer(*truth_file);
  ByteWriter end_of_round(header.byte_order);
  perf::EncodeRecord(header.events.front(), {}, end_of_round);

  uint64_t round_start = 0;
  const auto write = [&](const perf::Record& record, const TrueStack* truth) -> absl::Status {
    if (recording->size() - round_start > kRecordedRoundSize) {
      RETURN_IF_ERROR(recording->Append(end_of_round.bytes()));
      round_start = recording->size();
    }
    RETURN_IF_ERROR(recording->Append(record.bytes));
    if (truth == nullptr) return absl::OkStatus();
    ++result.samples;
    return truth_writer.Add(record.bytes, *truth);
  };
  ASSIGN_OR_RETURN(result.run, recorder.Run(write));

  RETURN_IF_ERROR(perf::EndFile(header, *recording));
  RETURN_IF_ERROR(truth_writer.End(result.run.summary));
  RETURN_IF_ERROR(PublishBoth(*recording, *truth_file, old));
  result.bytes = recording->size();
  return result;
}

}  // namespace truestack
