// A library as a peer: each capture is replayed to a program that calls it.
#pragma once

#include "golden/check/peers/peer_process.h"

namespace truestack {

// A crash or a hang costs one sample, for the program is started again, up to these limits.
inline constexpr int kMaxCrashes = 200;
inline constexpr int kMaxHangs = 2;

// `remedy` says how to install the library, should the program not find it. `otherwise` is what the
// library means when it does not say that it reached the outermost frame.
std::unique_ptr<Peer> StartReplayPeer(PeerCommand command, std::string version,
                                      const std::string& remedy, Seconds patience,
                                      PeerEnding otherwise);

}  // namespace truestack
