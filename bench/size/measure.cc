#include "bench/size/measure.h"

#include <filesystem>
#include <set>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "bench/size/survey.h"
#include "unwind/io/status_macros.h"
#include "unwind/output/progress_line.h"

namespace truestack {
namespace {

constexpr uint32_t kLargestDump = 65528;
// Each row has a compressor, which takes about a megabyte.
constexpr size_t kMaxRows = 256;

void Ignore(const std::string& /*warning*/) {}

absl::StatusOr<std::vector<DumpSize>> ChooseDumps(const perf::Event& lead,
                                                  const std::vector<std::string>& lists) {
  std::set<uint32_t> sizes = {256, 512, 1024, 2048, 4096, 8192, 16384, 32768, kLargestDump};
  for (const std::string& list : lists) {
    for (const absl::string_view word : absl::StrSplit(list, ',')) {
      uint32_t size = 0;
      if (!absl::SimpleAtoi(word, &size) || size == 0 || size > kLargestDump) {
        return absl::InvalidArgumentError(absl::StrCat(
            "--dump-size ", list, ": expected sizes of 1 to ", kLargestDump, " bytes"));
      }
      sizes.insert((size + 7) & ~7U);  // As perf does.
    }
  }
  if (!lead.has_call_graph()) sizes.clear();
  const uint32_t own = lead.has_dump() ? lead.user_stack_size : 0;
  sizes.insert(own);
  std::vector<DumpSize> dumps;
  dumps.reserve(sizes.size());
  for (const uint32_t size : sizes) dumps.push_back(size == own ? std::nullopt : DumpSize(size));
  return dumps;
}

bool CanBeReadAgain(const std::string& input) {
  std::error_code error;
  return input != "-" && (std::filesystem::is_regular_file(input, error) ||
                          std::filesystem::is_directory(input, error));
}

// The header names only the kernel's. A 32-bit task keeps its frame pointer in other registers.
const Architecture* ArchitectureOfFirstTask(const SizeOptions& options) {
  const auto reader = CanBeReadAgain(options.input)
                          ? perf::Reader::Open(options.input, Ignore).value_or(nullptr)
                          : nullptr;
  if (reader == nullptr) return nullptr;
  TaskTable tasks(reader->header(), options.search, Ignore);
  const Architecture* arch = nullptr;
  const auto look = [&](const perf::Record& record) {
    RETURN_IF_ERROR(tasks.Apply(record));
    const auto* sample = std::get_if<perf::Sample>(&record.body);
    if (sample == nullptr || sample->cpu_mode != perf::kMiscUser) return absl::OkStatus();
    arch = tasks.Find(record).arch;
    return absl::CancelledError();
  };
  reader->ReadRecords(look).IgnoreError();
  return arch;
}

absl::StatusOr<std::unique_ptr<TrialUnwinder>> MakeUnwinder(const SizeOptions& options,
                                                            const perf::Header& header,
                                                            const Masks& masks) {
  if (!options.unwinder.start_peer) return MakeTrialEngine(options.unwinder, options.methods);
  if (options.unwinder.needs_file && !CanBeReadAgain(options.input))
    return absl::InvalidArgumentError(options.unwinder.name + " needs a file, not a pipe");
  return MakeTrialPeer(options.unwinder, header, masks, options.search);
}

}  // namespace

absl::StatusOr<SizeReport> MeasureSizes(const SizeOptions& options, const Warn& warn) {
  ProgressLine progress(options.progress);
  const Warn tidy_warn = progress.Around(warn);
  OtherBytes other_bytes;
  ASSIGN_OR_RETURN(const auto reader, perf::Reader::Open(options.input, tidy_warn, &other_bytes));
  const perf::Header& header = reader->header();
  ASSIGN_OR_RETURN(const auto dumps, ChooseDumps(LeadEvent(header), options.dump_sizes));
  ASSIGN_OR_RETURN(const Masks masks,
                   ChooseMasks(header, ArchitectureOfFirstTask(options), options.masks));
  if (masks.list.size() * dumps.size() > kMaxRows) {
    return absl::InvalidArgumentError(absl::StrCat(masks.list.size(), " masks at ", dumps.size(),
                                                   " dump sizes make over ", kMaxRows, " rows"));
  }
  ASSIGN_OR_RETURN(const auto unwinder, MakeUnwinder(options, header, masks));

  const SizeSurvey::Plan plan = {options.input, header,    options.search, masks,
                                 dumps,         *unwinder, other_bytes};
  const auto survey = [&](const Warn& survey_warn) -> absl::StatusOr<SizeReport> {
    SizeSurvey pass(plan, survey_warn);
    RETURN_IF_ERROR(reader->ReadRecords([&](const perf::Record& record) {
      progress.Update(*reader);
      return pass.Add(record);
    }));
    RETURN_IF_ERROR(unwinder->EndPass(tidy_warn));
    return pass.Finish();
  };
  if (options.unwinder.needs_file) RETURN_IF_ERROR(survey(Ignore).status());
  ASSIGN_OR_RETURN(SizeReport report, survey(tidy_warn));
  report.unwinder = options.unwinder.name;
  if (report.samples == 0) tidy_warn("the recording has no samples");
  if (masks.all == 0)
    tidy_warn("the architecture's registers are not known, so most masks are not");
  return report;
}

}  // namespace truestack
