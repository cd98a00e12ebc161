#include "unwind/repro/reproducer.h"

#include <fmt/format.h>

#include <filesystem>

#include "tools/libraries/status_macros.h"
#include "unwind/output/escape.h"
#include "unwind/repro/faithful_pack.h"
#include "unwind/repro/name_lists.h"
#include "unwind/repro/reproducer_input.h"
#include "unwind/repro/sample_recording.h"

namespace truestack {
namespace {

constexpr std::string_view kPrivacyNote =
    "which may include secrets such as keys or passwords, and parts of the binaries";

absl::StatusOr<Archive> WithRecording(const NamedSample& sample, const WriteTruth& write_truth) {
  ASSIGN_OR_RETURN(const auto scratch, TemporaryDirectory::Create());
  ASSIGN_OR_RETURN(const std::string record,
                   WriteSampleRecording(sample, scratch->path() + '/' + kRecordingEntry));
  RETURN_IF_ERROR(write_truth(AsBytes(record), scratch->path() + '/' + kTruthEntry));
  Archive archive;
  for (const char* entry : {kRecordingEntry, kTruthEntry}) {
    const absl::StatusOr<std::string> bytes = ReadWholeFile(scratch->path() + '/' + entry);
    if (absl::IsNotFound(bytes.status())) continue;
    RETURN_IF_ERROR(bytes.status());
    archive[entry] = {{0, *bytes}};
  }
  AddNameLists(sample, archive);
  return archive;
}

}  // namespace

absl::StatusOr<Reproducer> MakeReproducer(const SampleSource& source, const WriteTruth& write_truth,
                                          const Warn& warn) {
  Reproducer made;
  RETURN_IF_ERROR(VisitSample(source, warn, [&](const NamedSample& sample) -> absl::Status {
    ASSIGN_OR_RETURN(const Archive archive, WithRecording(sample, write_truth));
    ASSIGN_OR_RETURN(made.bytes, PackFaithfully(sample, archive));
    made.frames = sample.names.size();
    made.stop = sample.unwound.stack.stop;
    made.stack_bytes = sample.unwound.sample.stack.size();
    made.has_truth = archive.contains(kTruthEntry);
    return absl::OkStatus();
  }));
  return made;
}

std::string Reproducer::Summary(const std::string& path) const {
  return fmt::format(
      "{}: {} bytes, {} frame{} (stop: {}), {} truth.\n"
      "It holds the sample's registers and {} bytes of stack memory,\n{}.\n",
      Printable(path), bytes.size(), frames, frames == 1 ? "" : "s", NameOf(stop),
      has_truth ? "with" : "without", stack_bytes, kPrivacyNote);
}

std::string ExportSummary(const std::string& directory) {
  const std::filesystem::path shown = Printable(directory);
  return fmt::format(
      "{}: a plain recording, as for `perf script -i {} --symfs {}`.\n"
      "It holds the sample's registers and stack memory,\n{}.\n",
      shown.string(), (shown / kRecordingEntry).string(), (shown / kSymfsEntry).string(),
      kPrivacyNote);
}

}  // namespace truestack
