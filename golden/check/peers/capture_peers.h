// The known unwinders that work from a capture: where each is, and how it starts.
#pragma once

#include <span>

#include "absl/status/statusor.h"
#include "golden/check/grade/entrant.h"
#include "golden/check/peers/peer_process.h"

namespace truestack {

struct CapturePeer {
  const char* name;  // For --unwinder.
  // An error is as MakeAbsentPeer() takes it.
  absl::StatusOr<std::unique_ptr<Peer>> (*start)(const PeerInput& input, bool is_newest,
                                                 Seconds patience);
  bool is_newest = false;
  bool needs_file = false;
};

std::span<const CapturePeer> CapturePeers();

}  // namespace truestack
