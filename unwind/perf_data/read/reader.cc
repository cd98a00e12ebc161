#include "unwind/perf_data/read/reader.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <queue>

#include "absl/strings/str_cat.h"
#include "unwind/io/status_macros.h"
#include "unwind/perf_data/read/data_file.h"
#include "unwind/perf_data/read/file_layout.h"
#include "unwind/perf_data/read/hiperf_stacks.h"
#include "unwind/perf_data/read/input.h"
#include "unwind/perf_data/read/user_chains.h"

namespace truestack::perf {
namespace {

std::optional<int64_t> WrittenAt(const std::string& path) {
  struct stat status {};
  if ((path == "-" ? fstat(STDIN_FILENO, &status) : stat(path.c_str(), &status)) != 0 ||
      !S_ISREG(status.st_mode)) {
    return std::nullopt;
  }
  // An archive or a copy may have rounded the time down, by up to two seconds.
  constexpr int64_t kSecond = 1'000'000'000;
  const int64_t fraction = status.st_mtim.tv_nsec != 0 ? status.st_mtim.tv_nsec : 2 * kSecond;
  return std::clamp<int64_t>(status.st_mtim.tv_sec, 0, INT64_MAX / kSecond - 2) * kSecond +
         fraction;
}

// Merges the records of a recording's files by time. Most recordings have one file.
class MergingReader final : public Reader {
 public:
  MergingReader(Warn warn, Tap* tap) : warn_(std::move(warn)), tap_(tap) {}

  absl::Status Start(const std::string& path);

  const Header& header() const override { return builder_.header(); }
  const RecordDecoder& decoder() const override { return builder_.decoder(); }
  absl::Status ReadRecords(const RecordHandler& handle) override;
  bool is_cut() const override { return is_cut_; }
  uint64_t lost_samples() const override { return omissions_.lost_samples(); }
  Progress progress() const override;
  bool record_lasts() const override {
    return record_lasts_ && !(chains_ && chains_->is_replaying());
  }
  void CallBeforeHeaderChanges(std::function<void()> call) override {
    builder_.CallBeforeChanges(std::move(call));
  }

 private:
  absl::Status OpenPipeMode(std::unique_ptr<Input> input);
  absl::Status OpenFileMode(std::unique_ptr<Input> input, const std::string& path);
  absl::Status ReadPreamble();
  absl::Status Merge(const RecordHandler& handle);
  absl::Status Deliver(const DataFile& file, const RecordHandler& handle);
  absl::Status CheckEnd(const DataFile& file);
  bool is_copying() const { return tap_ != nullptr && tap_->keeps_everything(); }
  void NoteCut();
  void WarnOfDamagedSections();
  void WarnOfFlaws();

  Warn warn_;
  Tap* tap_;
  std::string name_;
  HeaderBuilder builder_;
  Omissions omissions_;
  HiperfStacks hiperf_stacks_;
  std::optional<UserChains> chains_;  // None for a copy, which keeps each record as it is.
  std::vector<std::unique_ptr<DataFile>> files_;
  bool record_lasts_ = false;
  bool is_cut_ = false;
  bool is_unfinished_ = false;  // The file's own header shows the cut.
  bool has_started_ = false;
  bool has_warned_of_sections_ = false;
  bool has_warned_of_flaws_ = false;
  uint64_t newest_sample_ = 0;
  uint64_t late_samples_ = 0;
};

absl::Status MergingReader::Start(const std::string& path) {
  ASSIGN_OR_RETURN(const std::string header_file, HeaderFile(path));
  ASSIGN_OR_RETURN(auto input, Input::Open(header_file));
  ASSIGN_OR_RETURN(const Signature signature, ReadSignature(*input));
  name_ = header_file == path ? input->name() : path;
  builder_.header().byte_order = signature.byte_order;
  builder_.header().written_at = WrittenAt(header_file);
  if (const std::filesystem::path file = header_file; file.filename() == "data")
    builder_.header().kcore_directory = file.parent_path() / "kcore_dir";
  RETURN_IF_ERROR(signature.is_pipe ? OpenPipeMode(std::move(input))
                                    : OpenFileMode(std::move(input), header_file));
  for (const auto& file : files_) file->set_tap(tap_);
  return ReadPreamble();
}

absl::Status MergingReader::OpenPipeMode(std::unique_ptr<Input> input) {
  builder_.header().mode = Mode::kPipe;
  if (tap_ != nullptr) {
    ASSIGN_OR_RETURN(const Bytes start, input->Peek(kPipeHeaderSize));
    RETURN_IF_ERROR(tap_->OnStart(ByteReader(start, header().byte_order), nullptr));
  }
  RETURN_IF_ERROR(input->Skip(kPipeHeaderSize).status());
  files_.push_back(
      std::make_unique<DataFile>(std::move(input), std::nullopt, 1, builder_, omissions_));
  return absl::OkStatus();
}

absl::Status MergingReader::OpenFileMode(std::unique_ptr<Input> input, const std::string& path) {
  // The architecture and the build IDs follow the samples, which cannot be unwound without them.
  if (dynamic_cast<FileInput*>(input.get()) == nullptr) {
    ASSIGN_OR_RETURN(input, Spool(*input));
  }
  auto& file = static_cast<FileInput&>(*input);
  ASSIGN_OR_RETURN(const FileLayout layout, ReadFileLayout(file, builder_));
  for (const auto& [feature, section] : layout.features) {
    omissions_.NoteFeature(feature);
    if (feature == kFeatureHiperfStackTable && !hiperf_stacks_.Load(section))
      builder_.NoteDamagedSection();
  }
  is_unfinished_ = layout.is_cut;
  if (tap_ != nullptr) RETURN_IF_ERROR(tap_->OnStart(layout.header, &layout));

  std::vector<std::string> others;
  if (layout.is_one_of_a_directory) {
    builder_.header().mode = Mode::kDirectory;
    ASSIGN_OR_RETURN(others, ThreadFiles(path));
    if (others.empty()) {
      return file.Damage(0, "only the header of a --threads recording; give its whole directory");
    }
  }
  // In a directory, the header's file holds next to nothing and needs no share of its own.
  const size_t count = std::max<size_t>(others.size(), 1);
  file.Seek(layout.data_begin);
  files_.push_back(
      std::make_unique<DataFile>(std::move(input), layout.data_end, count, builder_, omissions_));
  for (const std::string& other : others) {
    ASSIGN_OR_RETURN(auto other_input, Input::Open(other));
    files_.push_back(std::make_unique<DataFile>(std::move(other_input), std::nullopt, count,
                                                builder_, omissions_));
  }
  return absl::OkStatus();
}

absl::Status MergingReader::ReadPreamble() {
  DataFile& first = *files_.front();
  first.ReadPreamble();
  if (header().events.empty()) {
    RETURN_IF_ERROR(first.status());
    return first.input().Damage(first.input().position(),
                                "the recording ends before it declares an event");
  }
  builder_.ApplyEarlyNames();
  if (is_unfinished_) NoteCut();
  WarnOfDamagedSections();
  return absl::OkStatus();
}

absl::Status MergingReader::ReadRecords(const RecordHandler& handle) {
  if (std::exchange(has_started_, true)) {
    for (const auto& file : files_) {
      if (!file->Rewind())
        return absl::FailedPreconditionError(name_ + ": a pipe cannot be read twice");
    }
  }
  newest_sample_ = late_samples_ = 0;
  if (!is_copying()) chains_.emplace(builder_.decoder(), header().byte_order, handle);
  RETURN_IF_ERROR(Merge(handle));
  if (chains_) RETURN_IF_ERROR(chains_->Finish());
  for (const auto& file : files_) RETURN_IF_ERROR(CheckEnd(*file));
  WarnOfDamagedSections();
  if (!std::exchange(has_warned_of_flaws_, true)) WarnOfFlaws();
  return absl::OkStatus();
}

absl::Status MergingReader::Merge(const RecordHandler& handle) {
  using TimeAndFile = std::pair<uint64_t, size_t>;
  std::priority_queue<TimeAndFile, std::vector<TimeAndFile>, std::greater<>> oldest;
  const auto offer = [&](size_t index) {
    if (files_[index]->HasNext()) oldest.emplace(files_[index]->next_time(), index);
  };
  for (size_t index = 0; index < files_.size(); ++index) offer(index);
  while (!oldest.empty()) {
    const size_t index = oldest.top().second;
    oldest.pop();
    RETURN_IF_ERROR(Deliver(*files_[index], handle));
    files_[index]->Pop();
    offer(index);
  }
  return absl::OkStatus();
}

// Decoding a second time costs less than keeping a Record for each one that waits.
absl::Status MergingReader::Deliver(const DataFile& file, const RecordHandler& handle) {
  absl::StatusOr<Record> record = builder_.decoder().Decode(file.next_bytes());
  if (!record.ok())
    return file.input().Damage(file.input().position(), std::string(record.status().message()));
  if (std::holds_alternative<Sample>(record->body)) {
    hiperf_stacks_.Restore(*record);
    if (record->has_time && record->time < newest_sample_) ++late_samples_;
    newest_sample_ = std::max(newest_sample_, record->time);
  }
  record_lasts_ = file.next_lasts();
  return chains_ ? chains_->Add(*record) : handle(*record);
}

absl::Status MergingReader::CheckEnd(const DataFile& file) {
  if (file.is_cut()) NoteCut();
  // What follows the last record of a killed perf may be zeros, or the start of the features.
  if (!is_unfinished_ || !absl::IsDataLoss(file.status())) return file.status();
  if (!has_warned_of_flaws_) warn_(std::string(file.status().message()) + "; the rest is skipped");
  return absl::OkStatus();
}

void MergingReader::NoteCut() {
  if (std::exchange(is_cut_, true)) return;
  warn_(name_ + ": the recording is cut short; reading its whole records");
}

void MergingReader::WarnOfDamagedSections() {
  // A cut explains the damage.
  if (!builder_.has_damaged_section() || is_cut_ || files_.front()->is_cut()) return;
  if (std::exchange(has_warned_of_sections_, true)) return;
  warn_(name_ + ": the sections that describe the recording are damaged or cut short");
}

void MergingReader::WarnOfFlaws() {
  const std::string skipped = omissions_.DescribeSkipped();
  if (!skipped.empty() && !is_copying()) warn_(name_ + ": skipped " + skipped);
  if (const std::string unknown = DescribeUnknownFields(header());
      !unknown.empty() && !is_copying())
    warn_(name_ + ": stacks may be misread, as this truestack does not know " + unknown);
  if (lost_samples() > 0)
    warn_(absl::StrCat(name_, ": samples lost while recording: ", lost_samples()));
  if (late_samples_ > 0) warn_(absl::StrCat(name_, ": samples out of time order: ", late_samples_));
}

Progress MergingReader::progress() const {
  Progress progress = {.total = 0};
  for (const auto& file : files_) {
    const std::optional<uint64_t> total = file->total_bytes();
    progress.consumed += std::min(file->consumed_bytes(), total.value_or(UINT64_MAX));
    progress.total =
        total && progress.total ? std::optional(*progress.total + *total) : std::nullopt;
  }
  return progress;
}

}  // namespace

absl::StatusOr<std::unique_ptr<Reader>> Reader::Open(const std::string& path, Warn warn, Tap* tap) {
  auto reader = std::make_unique<MergingReader>(std::move(warn), tap);
  RETURN_IF_ERROR(reader->Start(path));
  return reader;
}

}  // namespace truestack::perf
