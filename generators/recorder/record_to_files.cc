#include "generators/recorder/record_to_files.h"

#include <csignal>

#include "absl/cleanup/cleanup.h"
#include "generators/truth/truth_file.h"
#include "tools/libraries/status_macros.h"
#include "unwind/perf_data/record_encoder.h"
#include "unwind/perf_data/writer.h"

namespace truestack {
namespace {

// A signal must wait, or it could leave a temporary name, or one new file beside one old.
absl::Status PublishBoth(OutputFile& first, OutputFile& second) {
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  pthread_sigmask(SIG_BLOCK, &all, &before);
  const absl::Cleanup unblock = [&] { pthread_sigmask(SIG_SETMASK, &before, nullptr); };
  RETURN_IF_ERROR(first.Finish());
  RETURN_IF_ERROR(second.Finish());
  RETURN_IF_ERROR(first.Publish());
  return second.Publish();
}

}  // namespace

absl::StatusOr<RecordedFiles> RecordToFiles(const RecorderOptions& options,
                                            const std::string& path) {
  ASSIGN_OR_RETURN(Recorder recorder, Recorder::Prepare(options));
  const perf::Header& header = recorder.header();
  ASSIGN_OR_RETURN(const auto recording, OutputFile::Create(path));
  ASSIGN_OR_RETURN(const auto truth_file, OutputFile::Create(TruthPathOf(path)));
  RETURN_IF_ERROR(perf::BeginFile(header, *recording));
  TruthWriter truth_writer(*truth_file);
  ByteWriter end_of_round(header.byte_order);
  perf::EncodeRecord(header.events.front(), {}, end_of_round);

  RecordedFiles result;
  uint64_t round_start = 0;
  const auto write = [&](const perf::Record& record, const TrueStack* truth) -> absl::Status {
    if (recording->size() - round_start > kRecordedRoundSize) {
      RETURN_IF_ERROR(recording->Append(end_of_round.bytes()));
      round_start = recording->size();
    }
    RETURN_IF_ERROR(recording->Append(record.bytes));
    if (truth == nullptr) return absl::OkStatus();
    ++result.samples;
    return truth_writer.Add(record.bytes, *truth);
  };
  ASSIGN_OR_RETURN(result.run, recorder.Run(write));

  RETURN_IF_ERROR(perf::EndFile(header, *recording));
  RETURN_IF_ERROR(truth_writer.End(result.run.counts));
  RETURN_IF_ERROR(PublishBoth(*recording, *truth_file));
  result.bytes = recording->size();
  return result;
}

}  // namespace truestack
