#include "golden/check/grade/peer_recording.h"

#include <unistd.h>

#include <filesystem>

#include "unwind/io/regular_file.h"
#include "unwind/io/status_macros.h"
#include "unwind/perf_data/write/writer.h"

namespace truestack {

// A mapping starts on a page, which may be in an earlier segment, so only one with code will do.
std::optional<uint64_t> BiasOf(const Mapping& mapping) {
  const ElfFile* file = mapping.module->file();
  if (file == nullptr) return std::nullopt;
  for (const ElfFile::Segment& segment : file->segments()) {
    if (segment.executable && segment.file_offset < mapping.OffsetOf(mapping.end) &&
        mapping.file_offset < segment.file_offset + segment.loaded.bytes.size()) {
      return mapping.start - mapping.file_offset + segment.file_offset - segment.loaded.address;
    }
  }
  return std::nullopt;
}

absl::StatusOr<std::string> PeerFiles::PathOf(const Module& module) {
  namespace fs = std::filesystem;
  if (const auto known = paths_.find(&module); known != paths_.end()) return known->second;
  if (module.file() == nullptr) {
    // A peer may open whatever it is told of. Nothing can lie below a FIFO or a device.
    const bool may_block = module.names_file() && IsSpecialFile(module.path());
    return may_block ? module.path() + "/not-a-file" : module.path();
  }
  const std::string_view image = AsText(module.file()->image());
  if (const auto recorded = MappedFile::Open(module.path());
      recorded.ok() && AsText((*recorded)->bytes()) == image) {
    return paths_[&module] = module.path();
  }
  if (copies_ == nullptr) {
    ASSIGN_OR_RETURN(copies_, TemporaryDirectory::Create());
  }
  const fs::path directory = fs::path(copies_->path()) / std::to_string(paths_.size());
  std::error_code shows_in_the_write;
  fs::create_directory(directory, shows_in_the_write);
  const std::string path = directory / fs::path(module.path()).filename();
  RETURN_IF_ERROR(WriteWholeFile(path, image));
  return paths_[&module] = path;
}

namespace {

// Readers hold two rounds in memory to sort them.
constexpr uint64_t kRoundSize = 1 << 20;

}  // namespace

PeerRecording::PeerRecording(const perf::Header& header, FileSearch search)
    : header_(header),
      event_(header.events.front()),
      // The grader makes the same search, and gives its warnings.
      modules_(header, std::move(search), [](const std::string&) {}),
      encoded_(header.byte_order) {}

absl::StatusOr<std::unique_ptr<PeerRecording>> PeerRecording::Create(const perf::Header& header,
                                                                     FileSearch search) {
  std::unique_ptr<PeerRecording> recording(new PeerRecording(header, std::move(search)));
  if (header.events.size() > 1 || (recording->event_.sample_fields & ~perf::kEncodableFields) != 0)
    return absl::InvalidArgumentError("peers need a recording that `truestack record` wrote");
  ASSIGN_OR_RETURN(recording->directory_, TemporaryDirectory::Create());
  RETURN_IF_ERROR(recording->StartNextPiece());
  return recording;
}

absl::Status PeerRecording::StartNextPiece() {
  unlink(path().c_str());
  ASSIGN_OR_RETURN(file_, OutputFile::Create(path()));
  round_start_ = 0;
  RETURN_IF_ERROR(perf::BeginFile(header_, *file_));
  return file_->Append(side_records_.bytes());
}

absl::StatusOr<Bytes> PeerRecording::Add(perf::Record record) {
  if (std::holds_alternative<std::monostate>(record.body)) return Bytes();
  if (file_->size() - round_start_ > kRoundSize) {
    perf::EncodeRecord(event_, {}, encoded_);
    RETURN_IF_ERROR(file_->Append(encoded_.bytes()));
    round_start_ = file_->size();
  }
  std::string path;
  if (auto* mmap = std::get_if<perf::Mmap>(&record.body)) {
    const Module& module = modules_.Get(*mmap);
    ASSIGN_OR_RETURN(path, files_.PathOf(module));
    if (const auto id = header_.build_ids.find(mmap->path); id != header_.build_ids.end())
      build_ids_[path] = id->second;
    mmap->path = path;
  } else if (const auto* sample = std::get_if<perf::Sample>(&record.body)) {
    event_.user_stack_size = (sample->stack.size() + 7) / 8 * 8;
  }
  perf::EncodeRecord(event_, record, encoded_);
  RETURN_IF_ERROR(file_->Append(encoded_.bytes()));
  if (!std::holds_alternative<perf::Sample>(record.body)) side_records_.Append(encoded_.bytes());
  return encoded_.bytes();
}

absl::Status PeerRecording::Finish() {
  perf::Header header = header_;
  header.build_ids = build_ids_;
  RETURN_IF_ERROR(perf::EndFile(header, *file_));
  RETURN_IF_ERROR(file_->Finish());
  return file_->Publish();
}

}  // namespace truestack
