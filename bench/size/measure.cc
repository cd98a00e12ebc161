#include "bench/size/measure.h"

#include <algorithm>
#include <map>
#include <set>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "bench/size/byte_meter.h"
#include "bench/size/stack_trials.h"
#include "generators/truth/truth_file.h"
#include "unwind/io/regular_file.h"
#include "unwind/io/status_macros.h"
#include "unwind/output/progress_line.h"

namespace truestack {
namespace {

// The event whose capture the report names: the first of the chosen ones with the fullest kind.
const perf::Event& LeadEvent(const perf::Header& header, const SampleFilter& filter) {
  return *std::ranges::max_element(header.events, {}, [&](const perf::Event& event) {
    // A group's member has the capture of its leader.
    const bool is_chosen = filter.Accepts(event) || (event.sample_fields & perf::kSampleRead);
    return std::tuple(is_chosen, event.has_dump(), event.has_call_graph());
  });
}

// One pass over a recording's records.
class SizeSurvey {
 public:
  // All of it outlives the survey.
  struct Plan {
    const std::string& input;
    const perf::Reader& reader;
    const perf::Header& header;
    const SampleFilter& filter;
    const FileSearch& search;
    const Masks& masks;
    const std::vector<DumpSize>& dumps;  // They rise, and one is the recording's own.
    TrialUnwinder& unwinder;
    OtherBytes& other_bytes;
  };

  SizeSurvey(const Plan& plan, const Warn& warn);

  absl::Status Add(const perf::Record& record);
  SizeReport Finish(const Warn& warn);

 private:
  absl::Status AddSample(const perf::Record& record);
  void NoteFlaws(const Stack& stack);
  SizeRow RowOf(size_t mask, size_t dump, uint64_t other_compressed_bytes);

  Plan plan_;
  SampleChooser chooser_;
  TaskTable tasks_;
  OptionalTruth truth_;
  StackTrials trials_;
  std::map<Mask, std::vector<ByteMeter>> meters_;  // One for each dump size.
  ByteWriter scratch_;
  uint64_t sample_bytes_ = 0;
  SizeReport report_;
};

SizeSurvey::SizeSurvey(const Plan& plan, const Warn& warn)
    : plan_(plan),
      chooser_(plan.filter, plan.reader),
      tasks_(plan.header, plan.search, warn),
      truth_(plan.input, warn),
      trials_(plan.masks, plan.dumps, plan.unwinder),
      scratch_(plan.header.byte_order) {
  for (const Mask& mask : plan.masks.list) {
    std::vector<ByteMeter>& meters = meters_[mask];
    while (meters.size() < plan.dumps.size()) meters.emplace_back(plan.other_bytes.data_begin());
  }
}

absl::Status SizeSurvey::Add(const perf::Record& record) {
  RETURN_IF_ERROR(tasks_.Apply(record));
  if (std::holds_alternative<perf::Sample>(record.body)) return AddSample(record);
  chooser_.NoteOther(record);
  for (auto& [mask, meters] : meters_) {
    for (ByteMeter& meter : meters) meter.AddOtherRecord(record.bytes.size());
  }
  return plan_.unwinder.Note(record);
}

absl::Status SizeSurvey::AddSample(const perf::Record& record) {
  const auto& sample = std::get<perf::Sample>(record.body);
  const Task task = tasks_.Find(record);
  ASSIGN_OR_RETURN(const TrueStack* truth, truth_.Next(record.bytes));
  if (chooser_.Choose(record, task.name) == nullptr) return absl::OkStatus();
  const Recapture recapture(record, task, plan_.header.byte_order, !IsOwnRecording(plan_.header));
  const CompressedSize::Part part = CompressedSize::PartAt(sample_bytes_);
  for (auto& [mask, meters] : meters_) {
    for (size_t dump = 0; dump < meters.size(); ++dump)
      meters[dump].AddSample(recapture, recapture.ShapeUnder(mask, plan_.dumps[dump]), part,
                             scratch_);
  }
  sample_bytes_ += record.bytes.size();
  ++report_.samples;
  report_.samples_with_user_state += recapture.has_user_state() ? 1 : 0;
  report_.has_stack_bytes |= !sample.stack.empty();
  report_.is_converted |= sample.converted != 0;
  report_.is_compression_estimated |= part == CompressedSize::kBetween;

  if (!recapture.has_user_state() || !sample.event->has_call_graph() ||
      (truth != nullptr && !truth->sure)) {
    return absl::OkStatus();
  }
  const uint64_t number = chooser_.seen() - 1;
  report_.has_weights = truth != nullptr && number < truth_.summary().runs_per_sample.size();
  const uint64_t weight = report_.has_weights ? truth_.summary().runs_per_sample[number] : 1;
  RETURN_IF_ERROR(trials_.Add({record, recapture, task, truth, weight}));
  NoteFlaws(trials_.fullest());
  return absl::OkStatus();
}

void SizeSurvey::NoteFlaws(const Stack& stack) {
  const auto lacks_file = [](const Frame& frame) {
    return frame.module != nullptr && frame.module->names_file() && frame.module->file() == nullptr;
  };
  report_.stacks_in_missing_files += std::ranges::any_of(stack.frames, lacks_file) ? 1 : 0;
  report_.stacks_cut_by_dump += stack.stop == Stop::kEndOfDump ? 1 : 0;
}

SizeRow SizeSurvey::RowOf(size_t mask, size_t dump, uint64_t other_compressed_bytes) {
  const perf::Event& lead = LeadEvent(plan_.header, plan_.filter);
  ByteMeter& meter = meters_[plan_.masks.list[mask]][dump];
  SizeRow row = {.mask = plan_.masks.list[mask].name,
                 .dump = plan_.dumps[dump].value_or(lead.has_dump() ? lead.user_stack_size : 0),
                 .accuracy = trials_.accuracy(mask, dump)};
  row.registers = plan_.masks.list[mask].For(lead, row.dump != 0);
  if (row.accuracy && row.accuracy->stacks == 0) row.accuracy.reset();

  // perf ends a round whenever it wakes, so there the recording's own count has to do.
  int64_t growth = 0;
  if (IsOwnRecording(plan_.header) && !report_.is_converted &&
      (plan_.dumps[dump] || mask != plan_.masks.recorded || report_.samples != chooser_.seen())) {
    growth = static_cast<int64_t>((meter.own_rounds() - plan_.other_bytes.rounds()) *
                                  perf::kRecordHeaderSize) +
             GrowthOfCommandLine(plan_.header, plan_.masks.Spell(row.registers));
  }
  row.plain = {meter.plain(), meter.plain() + plan_.other_bytes.plain() + growth};
  if (const std::optional<uint64_t> packed = meter.FinishCompressed())
    row.compressed = {*packed, *packed + other_compressed_bytes + growth};
  return row;
}

SizeReport SizeSurvey::Finish(const Warn& warn) {
  chooser_.WarnIfNone(warn);
  report_.masks = plan_.masks;
  report_.arch = plan_.masks.kernel != nullptr ? plan_.masks.kernel->name : plan_.header.arch;

  report_.has_call_graph = LeadEvent(plan_.header, plan_.filter).has_call_graph();
  report_.has_truth = truth_.is_in_use();
  const uint64_t other_compressed_bytes = plan_.other_bytes.FinishCompressed();
  for (size_t dump = 0; dump < plan_.dumps.size(); ++dump) {
    if (!plan_.dumps[dump]) report_.own_dump = dump;
    SizeRows& rows = report_.by_dump.emplace_back();
    for (size_t mask = 0; mask < plan_.masks.list.size(); ++mask)
      rows.push_back(RowOf(mask, dump, other_compressed_bytes));
  }
  return std::move(report_);
}

constexpr uint32_t kLargestDump = 65528;
// Each row has a compressor, which takes about a megabyte.
constexpr size_t kMaxRows = 256;

void Ignore(const std::string& /*warning*/) {}

absl::StatusOr<std::set<uint32_t>> ParseDumps(const std::vector<std::string>& lists) {
  std::set<uint32_t> sizes;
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
  return sizes;
}

std::vector<DumpSize> ChooseDumps(const perf::Event& lead, std::set<uint32_t> sizes) {
  sizes.insert({256, 512, 1024, 2048, 4096, 8192, 16384, 32768, kLargestDump});
  if (!lead.has_call_graph()) sizes.clear();
  const uint32_t own = lead.has_dump() ? lead.user_stack_size : 0;
  sizes.insert(own);
  std::vector<DumpSize> dumps;
  dumps.reserve(sizes.size());
  for (const uint32_t size : sizes) dumps.push_back(size == own ? std::nullopt : DumpSize(size));
  return dumps;
}

// The header names only the kernel's. A 32-bit task keeps its frame pointer in other registers.
const Architecture* ArchitectureOfFirstTask(const SizeOptions& options,
                                            const SampleFilter& filter) {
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
    const Task task = tasks.Find(record);
    if (!filter.Accepts(record, task.name)) return absl::OkStatus();
    arch = task.arch;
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
  ASSIGN_OR_RETURN(const SampleFilter filter, options.filter.For(options.input, header));
  ASSIGN_OR_RETURN(const auto asked_dumps, ParseDumps(options.dump_sizes));
  const std::vector<DumpSize> dumps = ChooseDumps(LeadEvent(header, filter), asked_dumps);
  ASSIGN_OR_RETURN(const Masks masks,
                   ChooseMasks(header, ArchitectureOfFirstTask(options, filter), options.masks));
  if (masks.list.size() * dumps.size() > kMaxRows) {
    return absl::InvalidArgumentError(absl::StrCat(masks.list.size(), " masks at ", dumps.size(),
                                                   " dump sizes make over ", kMaxRows, " rows"));
  }
  ASSIGN_OR_RETURN(const auto unwinder, MakeUnwinder(options, header, masks));

  const SizeSurvey::Plan plan = {options.input, *reader, header,    filter,     options.search,
                                 masks,         dumps,   *unwinder, other_bytes};
  const auto survey = [&](const Warn& survey_warn) -> absl::StatusOr<SizeReport> {
    SizeSurvey pass(plan, survey_warn);
    RETURN_IF_ERROR(reader->ReadRecords([&](const perf::Record& record) {
      progress.Update(*reader);
      return pass.Add(record);
    }));
    RETURN_IF_ERROR(unwinder->EndPass(tidy_warn));
    return pass.Finish(survey_warn);
  };
  if (options.unwinder.needs_file) RETURN_IF_ERROR(survey(Ignore).status());
  ASSIGN_OR_RETURN(SizeReport report, survey(tidy_warn));
  report.asked_dumps = asked_dumps;
  report.unwinder = options.unwinder.name;
  if (masks.all == 0)
    tidy_warn("the architecture's registers are not known, so most masks are not");
  return report;
}

}  // namespace truestack
