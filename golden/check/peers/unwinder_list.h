// The unwinders that `--unwinder` can name, and how each is found and started. A peer that is not
// installed is one that says so.
#pragma once

#include <chrono>

#include "absl/status/statusor.h"
#include "golden/check/grade/entrant.h"

namespace truestack {

// The names of those that are not the user's own.
std::vector<std::string> KnownPeers();

// "engine,libdw,...", for messages.
std::string UnwinderNames();

// From a list such as "engine,libdw". A peer that says nothing for `patience` has hung.
absl::StatusOr<std::vector<Entrant>> ParseUnwinders(
    const std::string& list, std::chrono::duration<double> patience = std::chrono::seconds(30));

}  // namespace truestack
