#include "bench/size/survey.h"

#include <algorithm>

#include "unwind/io/status_macros.h"

namespace truestack {

const perf::Event& LeadEvent(const perf::Header& header) {
  return *std::ranges::max_element(header.events, {}, [](const perf::Event& event) {
    return std::pair(event.has_dump(), event.has_call_graph());
  });
}

SizeSurvey::SizeSurvey(const Plan& plan, const Warn& warn)
    : plan_(plan),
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
  for (auto& [mask, meters] : meters_) {
    for (ByteMeter& meter : meters) meter.AddOtherRecord(record.bytes.size());
  }
  return plan_.unwinder.Note(record);
}

absl::Status SizeSurvey::AddSample(const perf::Record& record) {
  const auto& sample = std::get<perf::Sample>(record.body);
  const Task task = tasks_.Find(record);
  const Recapture recapture(record, task, plan_.header.byte_order, !IsOwnRecording(plan_.header));
  const CompressedSize::Part part = CompressedSize::PartAt(sample_bytes_);
  for (auto& [mask, meters] : meters_) {
    for (size_t dump = 0; dump < meters.size(); ++dump)
      meters[dump].AddSample(recapture, recapture.ShapeUnder(mask, plan_.dumps[dump]), part,
                             scratch_);
  }
  sample_bytes_ += record.bytes.size();
  const uint64_t number = report_.samples++;
  report_.samples_with_user_state += recapture.has_user_state() ? 1 : 0;
  report_.has_stack_bytes |= !sample.stack.empty();
  report_.is_converted |= sample.converted != 0;
  report_.is_compression_estimated |= part == CompressedSize::kBetween;

  ASSIGN_OR_RETURN(const TrueStack* truth, truth_.Next(record.bytes));
  if (!recapture.has_user_state() || !sample.event->has_call_graph() ||
      (truth != nullptr && !truth->sure)) {
    return absl::OkStatus();
  }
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
  const perf::Event& lead = LeadEvent(plan_.header);
  ByteMeter& meter = meters_[plan_.masks.list[mask]][dump];
  SizeRow row = {.mask = plan_.masks.list[mask].name,
                 .dump = plan_.dumps[dump].value_or(lead.has_dump() ? lead.user_stack_size : 0),
                 .accuracy = trials_.accuracy(mask, dump)};
  row.registers = plan_.masks.list[mask].For(lead, row.dump != 0);
  if (row.accuracy && row.accuracy->stacks == 0) row.accuracy.reset();

  // perf ends a round whenever it wakes, so there the recording's own count has to do.
  int64_t growth = 0;
  if (IsOwnRecording(plan_.header) && !report_.is_converted &&
      (plan_.dumps[dump] || mask != plan_.masks.recorded)) {
    growth = static_cast<int64_t>((meter.own_rounds() - plan_.other_bytes.rounds()) *
                                  perf::kRecordHeaderSize) +
             GrowthOfCommandLine(plan_.header, plan_.masks.Spell(row.registers));
  }
  row.plain = {meter.plain(), meter.plain() + plan_.other_bytes.plain() + growth};
  if (const std::optional<uint64_t> packed = meter.FinishCompressed())
    row.compressed = {*packed, *packed + other_compressed_bytes + growth};
  return row;
}

SizeReport SizeSurvey::Finish() {
  report_.masks = plan_.masks;
  report_.arch = plan_.masks.kernel != nullptr ? plan_.masks.kernel->name : plan_.header.arch;

  report_.has_call_graph = LeadEvent(plan_.header).has_call_graph();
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

}  // namespace truestack
