// A program as a peer: it reads a perf.data, and prints its samples in order.
#pragma once

#include "golden/check/peers/peer_process.h"

namespace truestack {

// `name` is for the error that malformed output gives.
std::unique_ptr<Peer> StartPrintingPeer(std::string name, const PeerCommand& command,
                                        std::string version, Seconds patience);

}  // namespace truestack
