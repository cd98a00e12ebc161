#include "generators/recorder/record_to_files.h"

#include <algorithm>
#include <csignal>
#include <filesystem>

#include "absl/cleanup/cleanup.h"
#include "generators/truth/truth_file.h"
#include "unwind/io/input_files.h"
#include "unwind/io/regular_file.h"
#include "unwind/io/status_macros.h"
#include "unwind/perf_data/read/reader.h"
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

// One architecture's recording and truth.
class FilePair {
 public:
  static absl::StatusOr<std::unique_ptr<FilePair>> Create(const std::string& path) {
    ASSIGN_OR_RETURN(auto recording, OutputFile::Create(path));
    const std::optional<std::string> truth_path = TruthPathOf(recording->destination());
    ASSIGN_OR_RETURN(auto truth, OutputFile::Create(truth_path.value_or("/dev/null")));
    ASSIGN_OR_RETURN(OldRecording old,
                     OldRecording::Plan(recording->destination(), truth->destination()));
    return std::unique_ptr<FilePair>(
        new FilePair({path, truth_path}, std::move(recording), std::move(truth), std::move(old)));
  }

  const RecordedFile& result() const { return result_; }

  absl::Status Begin(const perf::Header& header, bool compresses) {
    header_ = &header;
    if (compresses) compressor_.emplace();
    end_of_round_ = packed_ = ByteWriter(header.byte_order);
    perf::EncodeRecord(header.events.front(), {}, end_of_round_);
    return perf::BeginFile(header, *recording_);
  }

  absl::Status Add(const perf::Record& record, const TrueStack* truth) {
    if (round_size_ > kRecordedRoundSize) {
      RETURN_IF_ERROR(FlushCompressor());
      RETURN_IF_ERROR(recording_->Append(end_of_round_.bytes()));
      round_size_ = 0;
    }
    round_size_ += record.bytes.size();
    if (compressor_) {
      compressor_->Add(record.bytes, packed_);
    } else {
      RETURN_IF_ERROR(recording_->Append(record.bytes));
    }
    if (truth == nullptr) return absl::OkStatus();
    ++result_.samples;
    return truth_writer_.Add(record.bytes, *truth);
  }

  absl::Status End(const RunSummary& summary) {
    RETURN_IF_ERROR(FlushCompressor());
    RETURN_IF_ERROR(perf::EndFile(*header_, *recording_, compressor_ ? &*compressor_ : nullptr));
    result_.bytes = recording_->size();
    return truth_writer_.End(summary);
  }

  absl::Status Finish() {
    RETURN_IF_ERROR(recording_->Finish());
    return truth_->Finish();
  }

  absl::Status Publish() {
    RETURN_IF_ERROR(old_.Move());
    RETURN_IF_ERROR(recording_->Publish());
    return truth_->Publish();
  }

 private:
  FilePair(RecordedFile result, std::unique_ptr<OutputFile> recording,
           std::unique_ptr<OutputFile> truth, OldRecording old)
      : result_(std::move(result)),
        recording_(std::move(recording)),
        truth_(std::move(truth)),
        old_(std::move(old)),
        truth_writer_(*truth_) {}

  absl::Status FlushCompressor() {
    if (!compressor_) return absl::OkStatus();
    compressor_->Flush(packed_);
    RETURN_IF_ERROR(recording_->Append(packed_.bytes()));
    packed_.Clear();
    return absl::OkStatus();
  }

  RecordedFile result_;
  std::unique_ptr<OutputFile> recording_;
  std::unique_ptr<OutputFile> truth_;
  OldRecording old_;
  TruthWriter truth_writer_;
  const perf::Header* header_ = nullptr;
  ByteWriter end_of_round_;
  uint64_t round_size_ = 0;  // Before compression.
  std::optional<perf::Compressor> compressor_;
  ByteWriter packed_;
};

// A signal must wait, or it could leave a temporary name, or one new file beside one old. A pipe's
// reader may take any time, so there it cannot.
absl::Status PublishAll(const std::vector<std::unique_ptr<FilePair>>& pairs, bool are_files) {
  sigset_t held;
  sigset_t before;
  (are_files ? sigfillset : sigemptyset)(&held);
  pthread_sigmask(SIG_BLOCK, &held, &before);
  const absl::Cleanup unblock = [&] { pthread_sigmask(SIG_SETMASK, &before, nullptr); };
  for (const auto& pair : pairs) RETURN_IF_ERROR(pair->Finish());
  for (const auto& pair : pairs) RETURN_IF_ERROR(pair->Publish());
  return absl::OkStatus();
}

}  // namespace

std::string PathForArchitecture(const std::string& path, const Architecture& arch) {
  return path + "." + std::string(arch.name);
}

bool IsPartOfSameRun(const std::string& one, const std::string& other) {
  const auto command_of = [](const std::string& path) {
    if (IsSpecialFile(path)) return std::vector<std::string>();
    const auto reader = perf::Reader::Open(path, [](const std::string&) {});
    return reader.ok() ? (*reader)->header().command_line : std::vector<std::string>();
  };
  const std::vector<std::string> command = command_of(one);
  return !command.empty() && command == command_of(other);
}

absl::StatusOr<RecordedFiles> RecordToFiles(RecorderOptions options, const std::string& path,
                                            bool compresses) {
  ASSIGN_OR_RETURN(const Destination destination, Destination::Find(path));
  if (destination.IsStandardOutput() && options.output == GuestOutput::kInherit)
    options.output = GuestOutput::kToStderr;
  ASSIGN_OR_RETURN(Recorder recorder, Recorder::Prepare(options));
  // The first is made now, so that a bad path shows before the command runs.
  std::vector<std::unique_ptr<FilePair>> pairs;
  ASSIGN_OR_RETURN(pairs.emplace_back(), FilePair::Create(path));
  bool is_first = true;
  const auto begin = [&](const perf::Header& header,
                         const Architecture& arch) -> absl::StatusOr<Recorder::Sink> {
    if (!std::exchange(is_first, false)) {
      const std::string name(arch.name);
      if (destination.kind != Destination::kFile) {
        return absl::InvalidArgumentError(
            path + ": there is no place beside it for the recording of the " + name + " programs");
      }
      ASSIGN_OR_RETURN(pairs.emplace_back(), FilePair::Create(PathForArchitecture(path, arch)));
    }
    RETURN_IF_ERROR(pairs.back()->Begin(header, compresses));
    return std::bind_front(&FilePair::Add, pairs.back().get());
  };
  RecordedFiles result;
  ASSIGN_OR_RETURN(result.run, recorder.RunAll(begin));
  for (size_t i = 0; i < pairs.size(); ++i) {
    RETURN_IF_ERROR(pairs[i]->End(result.run.summaries[i]));
    result.files.push_back(pairs[i]->result());
  }
  RETURN_IF_ERROR(PublishAll(pairs, destination.kind == Destination::kFile));
  // What an earlier run of the same command left must not pass for a part of this one.
  for (const Architecture* arch : Architectures()) {
    const std::string other = PathForArchitecture(path, *arch);
    if (std::ranges::count(result.files, other, &RecordedFile::path) > 0 ||
        !IsPartOfSameRun(other, path)) {
      continue;
    }
    ForgetInput(other);  // Only its header was read, just now.
    ASSIGN_OR_RETURN(const Destination recording, Destination::Find(other));
    ASSIGN_OR_RETURN(const Destination truth, Destination::Find(TruthPathOf(other)));
    ASSIGN_OR_RETURN(const OldRecording stale, OldRecording::Plan(recording, truth));
    RETURN_IF_ERROR(stale.Move());
  }
  return result;
}

}  // namespace truestack
