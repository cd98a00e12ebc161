#include "golden/check/sample_truth.h"

#include "generators/truth/truth_file.h"
#include "unwind/io/status_macros.h"

namespace truestack {
namespace {

absl::Status WriteTruthFile(const std::string& path, Bytes record, const TrueStack& truth,
                            const RunSummary& summary) {
  ASSIGN_OR_RETURN(const auto file, OutputFile::Create(path));
  TruthWriter writer(*file);
  RETURN_IF_ERROR(writer.Add(record, truth));
  RETURN_IF_ERROR(writer.End(summary));
  RETURN_IF_ERROR(file->Finish());
  return file->Publish();
}

}  // namespace

absl::StatusOr<Reproducer> MakeReproducerWithTruth(SampleSource source, bool whole_dump,
                                                   const Warn& warn) {
  const auto reader = TruthReader::Open(TruthPathOf(source.input));
  absl::Status status = reader.status();
  const TrueStack* truth = nullptr;
  source.pass = [&](Bytes record) {
    if (!status.ok()) return;
    const absl::StatusOr<const TrueStack*> next = (*reader)->Next(record);
    status = next.status();
    truth = next.value_or(nullptr);
  };
  const auto addresses = [&] {
    std::set<uint64_t> all;
    if (!status.ok() || !truth->sure) return all;
    for (const TrueFrame& frame : truth->frames) all.insert(frame.address);
    return all;
  };
  const auto write = [&](Bytes record, const std::string& path) {
    if (!status.ok()) {
      if (!absl::IsNotFound(status)) warn(std::string(status.message()) + "; it is left out");
      return absl::OkStatus();
    }
    const RunSummary& all = (*reader)->summary();
    RunSummary summary = {.instructions = all.instructions};
    if (source.number < all.runs_per_sample.size())
      summary.runs_per_sample = {all.runs_per_sample[source.number]};
    return WriteTruthFile(path, record, *truth, summary);
  };
  return MakeReproducer(source, {whole_dump, {addresses, write}}, warn);
}

}  // namespace truestack
