#include "bench/speed/real_recordings.h"

#include <filesystem>

#include "bench/debian/programs.h"
#include "bench/speed/inputs.h"
#include "generators/recorder/guest/bundle.h"
#include "generators/recorder/record_to_files.h"
#include "unwind/io/child_process.h"
#include "unwind/io/status_macros.h"
#include "unwind/perf_data/write/writer.h"

namespace truestack::bench {

absl::StatusOr<std::string> RealRecording(const std::string& name) {
  const char* kept = std::getenv(kKeptRecordings);
  const std::string path = (kept != nullptr ? kept + ("/" + name) : ScratchPath(name)) + ".data";
  if (std::filesystem::exists(path)) return path;
  std::string root;
  if (name == "system" || name == "large") {
    ASSIGN_OR_RETURN(root, FetchSysroot(*HostArchitecture(), "large"));
  }
  ASSIGN_OR_RETURN(const CommandResult perf,
                   RunCommand({"bench/speed/record.sh", name, path, root}));
  if (perf.exit_code != 0)
    return absl::AbortedError("perf could not make the recording " + name + ": " + perf.errors);
  return path;
}

absl::StatusOr<std::string> Expanded(const std::string& recording) {
  const std::string path = ScratchPath("expanded.data");
  ASSIGN_OR_RETURN(const auto reader, perf::Reader::Open(recording, [](const std::string&) {}));
  const perf::Header& header = reader->header();
  ASSIGN_OR_RETURN(const auto file, OutputFile::Create(path));
  RETURN_IF_ERROR(perf::BeginFile(header, *file));
  ByteWriter end_of_round(header.byte_order);
  perf::EncodeRecord(header.events.front(), {}, end_of_round);
  uint64_t round_start = 0;
  RETURN_IF_ERROR(reader->ReadRecords([&](const perf::Record& record) -> absl::Status {
    if (std::holds_alternative<std::monostate>(record.body)) return absl::OkStatus();
    RETURN_IF_ERROR(file->Append(record.bytes));
    if (file->size() - round_start < kRecordedRoundSize) return absl::OkStatus();
    round_start = file->size();
    return file->Append(end_of_round.bytes());
  }));
  RETURN_IF_ERROR(perf::EndFile(header, *file));
  RETURN_IF_ERROR(file->Finish());
  RETURN_IF_ERROR(file->Publish());
  return path;
}

}  // namespace truestack::bench
