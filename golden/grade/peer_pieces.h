// Passes a recording to a grader whose peers need a file. That file is written and graded a piece
// at a time, so the disk that it takes does not grow with the run.
//
// Each piece is a whole perf.data: it starts with every earlier record that is not a sample.
#pragma once

#include "generators/truth/stack_codec.h"
#include "golden/grade/grader.h"
#include "golden/grade/peer_recording.h"

namespace truestack {

class PeerPieces {
 public:
  // `recording` is the file that `grader` was told of.
  PeerPieces(const perf::Header& header, PeerRecording& recording, Grader& grader)
      : header_(header), recording_(recording), grader_(grader) {}

  // `truth` is null unless the record is a sample.
  absl::Status Add(const perf::Record& record, const TrueStack* truth);
  // Grades what has been added since the last call.
  absl::Status GradePiece();

 private:
  const perf::Header& header_;
  PeerRecording& recording_;
  Grader& grader_;
  ByteWriter records_;  // With the recorded paths, which the piece may not have.
  ByteWriter truths_;
  StackCodec encoder_;
  StackCodec decoder_;
};

}  // namespace truestack
