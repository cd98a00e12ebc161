#include "golden/check/carry_truth.h"

#include <fmt/format.h>

#include "generators/truth/truth_file.h"
#include "unwind/io/output_file.h"
#include "unwind/io/status_macros.h"
#include "unwind/repro/reproducer_input.h"

namespace truestack {
namespace {

// A truth file names each sample by a hash of its record, which converting changes.
class TruthCopy {
 public:
  TruthCopy(const std::string& input, const Destination& output, const Warn& warn)
      : path_(TruthPathOf(output)), original_(input, warn) {}

  absl::Status Add(Bytes before, Bytes after) {
    ASSIGN_OR_RETURN(const TrueStack* truth, original_.Next(before));
    if (truth == nullptr || !path_) return absl::OkStatus();
    if (file_ == nullptr) {
      ASSIGN_OR_RETURN(file_, OutputFile::Create(*path_));
      writer_ = std::make_unique<TruthWriter>(*file_);
    }
    return writer_->Add(after, *truth);
  }

  absl::Status Finish(uint64_t samples) {
    if (file_ == nullptr) return absl::OkStatus();
    RunSummary summary = original_.summary();
    // The recording may have been cut short.
    summary.lost_samples += original_.unread();
    if (summary.runs_per_sample.size() > samples) summary.runs_per_sample.resize(samples);
    RETURN_IF_ERROR(writer_->End(summary));
    return file_->Finish();
  }

  absl::Status Publish() { return file_ == nullptr ? absl::OkStatus() : file_->Publish(); }

 private:
  std::optional<std::string> path_;
  OptionalTruth original_;
  std::unique_ptr<OutputFile> file_;
  std::unique_ptr<TruthWriter> writer_;
};

absl::Status WriteTruthFile(const std::string& path, Bytes record, const TrueStack& truth,
                            const RunSummary& summary) {
  ASSIGN_OR_RETURN(const auto file, OutputFile::Create(path));
  TruthWriter writer(*file);
  RETURN_IF_ERROR(writer.Add(record, truth));
  RETURN_IF_ERROR(writer.End(summary));
  RETURN_IF_ERROR(file->Finish());
  return file->Publish();
}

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

}  // namespace

absl::StatusOr<std::string> ConvertWithTruth(ConvertOptions options, const std::string& output,
                                             const Warn& warn) {
  ASSIGN_OR_RETURN(const auto file, OutputFile::Create(output));
  TruthCopy truth(options.input, file->destination(), warn);
  options.observe = [&](Bytes before, Bytes after) { return truth.Add(before, after); };
  ASSIGN_OR_RETURN(const Conversion done, Convert(options, *file, warn));
  RETURN_IF_ERROR(truth.Finish(done.samples));
  RETURN_IF_ERROR(file->Publish());
  RETURN_IF_ERROR(truth.Publish());
  return fmt::format(
      "wrote {}: {} samples in {} bytes, which took {}; {} of {} user stacks are complete", output,
      done.samples, done.sample_bytes_after, done.sample_bytes_before, done.complete, done.unwound);
}

absl::Status RunRepro(const ReproRequest& request,
                      absl::FunctionRef<absl::Status(std::string_view)> print, const Warn& warn) {
  const auto& [named, whole_dump, makes_one, output, export_to] = request;
  SampleSource source = named;  // Unpacking a reproducer points it at the files inside.
  bool is_stdout_taken = false;
  if (output) {
    ASSIGN_OR_RETURN(const Destination destination, Destination::Find(*output));
    is_stdout_taken = destination.IsStandardOutput();
  }
  const auto tell = [&](const std::string& text) {
    if (!is_stdout_taken) return print(text);
    std::fputs(text.c_str(), stderr);
    return absl::OkStatus();
  };

  Archive archive;
  if (makes_one) {
    ASSIGN_OR_RETURN(const auto unpacked,
                     UnpackIfReproducer(source.input, source.search, &source.kernel, warn));
    ASSIGN_OR_RETURN(const Reproducer made, MakeReproducerWithTruth(source, whole_dump, warn));
    if (output) RETURN_IF_ERROR(WriteWholeFile(*output, made.bytes));
    RETURN_IF_ERROR(tell(output ? made.Summary(*output) : made.holds));
    ASSIGN_OR_RETURN(archive, UnpackArchive("the new file", AsBytes(made.bytes)));
  } else {
    ASSIGN_OR_RETURN(archive, ReadReproducer(source.input));
  }
  if (!export_to) return absl::OkStatus();
  RETURN_IF_ERROR(Export(archive, *export_to));
  return tell(ExportSummary(archive, *export_to));
}

}  // namespace truestack
