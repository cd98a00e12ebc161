#include "golden/grade/peer_pieces.h"

#include "tools/libraries/status_macros.h"
#include "unwind/perf_data/record_decoder.h"

namespace truestack {

absl::Status PeerPieces::Add(const perf::Record& record, const TrueStack* truth) {
  ASSIGN_OR_RETURN(const Bytes stored, recording_.Add(record));
  if (stored.empty()) return absl::OkStatus();
  const Bytes kept = truth != nullptr ? stored : record.bytes;
  records_.U32(kept.size()).Append(kept);
  if (truth != nullptr) encoder_.Encode(*truth, truths_);
  return absl::OkStatus();
}

absl::Status PeerPieces::GradePiece() {
  RETURN_IF_ERROR(recording_.Finish());
  const perf::RecordDecoder decoder(header_);
  ByteReader truths(truths_.bytes());
  for (ByteReader records(records_.bytes()); !records.done();) {
    ASSIGN_OR_RETURN(const perf::Record record, decoder.Decode(records.Take(records.U32())));
    const bool is_sample = std::holds_alternative<perf::Sample>(record.body);
    grader_.Add(record, is_sample ? &decoder_.Decode(truths) : nullptr);
    RETURN_IF_ERROR(grader_.status());
  }
  records_.Clear();
  truths_.Clear();
  RETURN_IF_ERROR(grader_.EndPiece());
  return recording_.StartNextPiece();
}

}  // namespace truestack
