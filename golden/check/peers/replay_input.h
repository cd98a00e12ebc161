// A task and its sample, in the terms of a replay session.
#pragma once

#include "golden/check/grade/peer_files.h"
#include "golden/check/peers/replay/session.h"
#include "unwind/perf_data/records.h"
#include "unwind/process/address_space.h"

namespace truestack {

// Mappings with no file are left out.
absl::StatusOr<replay::Process> DescribeProcess(const Architecture& arch, const AddressSpace& space,
                                                PeerFiles& files);

// Nothing if it lacks PC or SP. It points into the sample.
std::optional<replay::Capture> CaptureOf(const Architecture& arch, const perf::Sample& sample);

}  // namespace truestack
