// A library as a peer: each capture is replayed to a program that calls it.
#pragma once

#include "golden/check/grade/entrant.h"
#include "golden/check/grade/peer_recording.h"
#include "golden/check/peers/peer_process.h"
#include "golden/check/peers/replay/session.h"
#include "unwind/perf_data/records.h"
#include "unwind/process/address_space.h"

namespace truestack {

// A task, in the terms of a replay session. Mappings with no file are left out.
absl::StatusOr<replay::Process> DescribeProcess(const Architecture& arch, const AddressSpace& space,
                                                PeerFiles& files);

// Nothing if it lacks PC or SP. It points into the sample.
std::optional<replay::Capture> CaptureOf(const Architecture& arch, const perf::Sample& sample);

// `remedy` says how to install the library, should the program not find it. `otherwise` is what the
// library means when it does not say that it reached the outermost frame.
std::unique_ptr<Peer> StartReplayPeer(PeerCommand command, std::string version,
                                      const std::string& remedy, Seconds patience,
                                      PeerEnding otherwise);

}  // namespace truestack
