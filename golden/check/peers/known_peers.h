// How each peer is found and started. One that is not installed is a peer that says so.
#pragma once

#include "golden/check/grade/entrant.h"
#include "golden/check/peers/peer_process.h"

namespace truestack {

bool HasLibunwindAdapter(const Architecture& arch);

std::unique_ptr<Peer> StartLibdw(const PeerInput& input, Seconds patience);
std::unique_ptr<Peer> StartLibunwind(const PeerInput& input, Seconds patience);
std::unique_ptr<Peer> StartPerf(const PeerInput& input, Seconds patience);
// `command` is a program's path, or a program and its arguments with spaces between them.
std::unique_ptr<Peer> StartCommand(const std::string& command, const PeerInput& input,
                                   Seconds patience);

}  // namespace truestack
