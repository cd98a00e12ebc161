// Feeds a recording to a grader. If a peer needs a file, that is written and graded a piece at a
// time, so the disk that it takes does not grow with the run.
//
// Each piece is a whole perf.data: it starts with every earlier record that is not a sample.
#pragma once

#include <chrono>

#include "generators/truth/truth_file.h"
#include "golden/check/grade/grader.h"
#include "golden/check/grade/peer_recording.h"

namespace truestack {

bool NeedsFile(const GraderOptions& options);

class Grading {
 public:
  // It is told how long each full piece took, since no record is accepted meanwhile.
  using AfterPiece = std::function<void(std::chrono::duration<double>)>;

  static absl::StatusOr<std::unique_ptr<Grading>> Start(const perf::Header& header,
                                                        GraderOptions options, const Warn& warn,
                                                        AfterPiece after_piece = nullptr);

  // `truth` is null unless the record is a sample.
  absl::Status Add(const perf::Record& record, const TrueStack* truth);
  absl::StatusOr<CheckResult> Finish(const RunSummary& summary);

 private:
  Grading(const perf::Header& header, std::unique_ptr<PeerRecording> file, GraderOptions options,
          const Warn& warn, AfterPiece after_piece);
  absl::Status GradePiece();

  const perf::Header& header_;
  std::unique_ptr<PeerRecording> file_;  // Null if no peer needs one.
  Grader grader_;
  AfterPiece after_piece_;
  // The piece that is yet to be graded.
  ByteWriter records_;  // With the recorded paths, which the file may not have.
  ByteWriter truths_;
  StackCodec encoder_;
  StackCodec decoder_;
};

}  // namespace truestack
