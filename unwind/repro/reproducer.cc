#include "unwind/repro/reproducer.h"

#include <fmt/format.h>

#include <filesystem>

#include "unwind/io/regular_file.h"
#include "unwind/io/status_macros.h"
#include "unwind/output/escape.h"
#include "unwind/repro/faithful_pack.h"
#include "unwind/repro/reproducer_input.h"
#include "unwind/repro/sample_excerpt.h"

namespace truestack {
namespace {

constexpr std::string_view kBlankedNote =
    "The registers, callchain and stack in perf.data hold only what unwinding uses: return\n"
    "addresses and pointers into the stack. Other words are zeros, or stand-ins that end in 5a8.\n";
constexpr std::string_view kOnlyAddressesNote =
    "of the registers and stack memory\nonly the words that unwinding uses";
constexpr std::string_view kWholeNote =
    "all the registers and stack memory,\n"
    "which may include the program's arguments, environment, keys and passwords";

absl::StatusOr<Archive> WithRecording(const NamedSample& sample, const SampleExcerpt& excerpt,
                                      const SampleTruth& truth) {
  ASSIGN_OR_RETURN(const auto scratch, TemporaryDirectory::Create());
  ASSIGN_OR_RETURN(const std::string record,
                   WriteSampleRecording(sample, excerpt, scratch->path() + '/' + kRecordingEntry));
  RETURN_IF_ERROR(truth.write(AsBytes(record), scratch->path() + '/' + kTruthEntry));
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

std::string WhatItHolds(const NamedSample& sample, const SampleExcerpt& excerpt) {
  const size_t dump_bytes = sample.unwound.sample.stack.size();
  std::string text;
  if (const std::optional<BlankedSample>& blanked = excerpt.blanked) {
    text = fmt::format(
        "The program's data is left out; --whole-dump keeps it. It still holds:\n"
        "  - code and stack addresses, from the registers and {} of {} bytes of stack memory\n",
        blanked->stack_bytes, dump_bytes);
    if (blanked->other_words > 0) {
      text += fmt::format("  - {} other word{} that the walk depends on, which may be data\n",
                          blanked->other_words, blanked->other_words == 1 ? "" : "s");
    }
  } else {
    text = fmt::format(
        "It holds:\n"
        "  - the registers and all {} bytes of stack memory, which may include the program's\n"
        "    arguments, environment, keys and passwords\n"
        "  - the kernel's release, the CPU's model, and the path of each file mapped as code\n",
        dump_bytes);
  }
  text += fmt::format(
      "  - the thread's name ({}), its IDs, and the sample's time and event\n"
      "  - the frames' names and source paths\n",
      Printable(sample.unwound.task.name));
  std::set<std::string> paths;
  for (const Module* module : excerpt.modules) {
    if (module->names_file() || module->identity().in_kernel) paths.insert(module->path());
  }
  if (!paths.empty())
    text +=
        "  - these paths, with build IDs and parts of the code, constants, tables and symbols:\n";
  for (const std::string& path : paths) text += "      " + Printable(path) + "\n";
  return text;
}

}  // namespace

absl::StatusOr<Reproducer> MakeReproducer(const SampleSource& source,
                                          const ReproducerOptions& options, const Warn& warn) {
  if (options.whole_dump && IsBlanked(source.input)) {
    return absl::InvalidArgumentError(
        "--whole-dump: this reproducer has no whole dump; make one from the original recording");
  }
  Reproducer made;
  RETURN_IF_ERROR(VisitSample(source, warn, [&](const NamedSample& sample) -> absl::Status {
    const SampleExcerpt excerpt =
        ChooseExcerpt(sample, options.truth.addresses(), options.whole_dump);
    ASSIGN_OR_RETURN(Archive archive, WithRecording(sample, excerpt, options.truth));
    if (excerpt.blanked) archive[kBlankedEntry] = {{0, std::string(kBlankedNote)}};
    ASSIGN_OR_RETURN(made.bytes, PackFaithfully(sample, excerpt, archive));
    made.frames = sample.names.size();
    made.stop = sample.unwound.stack.stop;
    made.has_truth = archive.contains(kTruthEntry);
    made.holds = WhatItHolds(sample, excerpt);
    return absl::OkStatus();
  }));
  return made;
}

std::string Reproducer::Summary(const std::string& path) const {
  return fmt::format("{}: {} bytes, {} frame{} (stop: {}), {} truth.\n{}", Printable(path),
                     bytes.size(), frames, frames == 1 ? "" : "s", NameOf(stop),
                     has_truth ? "with" : "without", holds);
}

std::string ExportSummary(const Archive& archive, const std::string& directory) {
  const std::filesystem::path shown = Printable(directory);
  return fmt::format(
      "{}: a plain recording, as for `perf script -i {} --symfs {}`.\n"
      "It holds paths, parts of the binaries, and {}.\n",
      shown.string(), (shown / kRecordingEntry).string(), (shown / kSymfsEntry).string(),
      archive.contains(kBlankedEntry) ? kOnlyAddressesNote : kWholeNote);
}

}  // namespace truestack
