// A program as a peer that needs no reader of perf.data: it gets each sample as a line of JSON, and
// answers with one.
#pragma once

#include "golden/check/grade/entrant.h"
#include "golden/check/peers/peer_process.h"

namespace truestack {

// `name` is for the error that a malformed answer gives.
std::unique_ptr<Peer> StartJsonPeer(std::string name, PeerCommand command, Seconds patience);

}  // namespace truestack
