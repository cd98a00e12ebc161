// An unwinder that runs inside the process, as a peer: each sample is replayed to a runner that
// stands in for that process.
#pragma once

#include "golden/check/grade/entrant.h"
#include "golden/check/peers/peer_process.h"

namespace truestack {

// `command` starts in_process/runner.c, built for `arch`. `remedy` says how to install the library,
// should the runner not load it.
std::unique_ptr<Peer> StartInProcessPeer(const Architecture& arch, PeerCommand command,
                                         std::string version, const std::string& remedy,
                                         Seconds patience);

}  // namespace truestack
