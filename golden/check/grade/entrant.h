// One of the unwinders that a check grades: a form of the engine, or a peer.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include "golden/check/grade/peer.h"
#include "unwind/engine/walk/place_cache.h"

namespace truestack {

inline constexpr std::string_view kEngineName = "engine";

struct PeerInput {
  const Architecture& task;
  const Architecture& kernel;  // Wider than the task's with --kernel-64.
  std::string recording;       // A perf.data, for a peer that `needs_file`.
};

struct Entrant {
  std::string name = std::string(kEngineName);
  // For a form of the engine. It may be null.
  std::function<void(EngineOptions&)> adjust_engine;
  // Null for a form of the engine.
  std::function<std::unique_ptr<Peer>(const PeerInput&)> start_peer;
  bool needs_file = false;
};

}  // namespace truestack
