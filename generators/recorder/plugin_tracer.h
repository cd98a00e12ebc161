// The recorder that runs each program under QEMU with the plugin, and follows them through exec.
#pragma once

#include <functional>

#include "generators/recorder/channel.h"
#include "generators/recorder/exec/program_filter.h"
#include "generators/recorder/guest/qemu_process.h"

namespace truestack {

// The channel for a guest's architecture. A guest that is not traced sends nothing to its own.
using ChannelFinder = std::function<absl::StatusOr<Channel*>(const Guest& guest, bool is_traced)>;

// What became of the programs that were not recorded.
struct Unrecorded {
  std::set<std::string> untraced;  // The names of those that the filter left out.
  bool lost_one = false;           // One that it chose may have run.
};

// All that is passed by reference outlives the tracer. `other_plugin` is empty for the usual one.
absl::StatusOr<std::unique_ptr<Tracer>> StartPluginTracer(
    const ProgramFile& command, const Guest& guest, GuestSetup& setup, const ProgramFilter& filter,
    ChannelFinder find_channel, GuestOutput output, std::string_view other_plugin,
    Unrecorded& unrecorded);

}  // namespace truestack
