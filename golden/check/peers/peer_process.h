// A peer's process, which may crash, hang or print anything.
#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <vector>

#include "golden/check/grade/score.h"
#include "unwind/io/child_process.h"
#include "unwind/io/descriptor.h"

namespace truestack {

using Seconds = std::chrono::duration<double>;

// Where a command finds its `embedded` program.
inline constexpr int kEmbeddedFd = 3;
inline constexpr std::string_view kEmbeddedPath = "/proc/self/fd/3";

struct PeerCommand {
  std::vector<std::string> words;
  std::string_view embedded;
};

class PeerProcess {
 public:
  // A command that cannot start shows as one that fails. Only with `takes_input` does its standard
  // input stay open.
  PeerProcess(const PeerCommand& command, Seconds patience, bool takes_input = false);
  PeerProcess(const PeerProcess&) = delete;
  PeerProcess& operator=(const PeerProcess&) = delete;
  ~PeerProcess();

  // What follows must be over within the patience.
  void RestartClock();

  // These fail when the process or its time has ended. A view lasts until the next call.
  bool Send(std::string_view bytes);
  std::optional<std::string_view> Read(size_t size);
  // Without its newline. A longer line than `limit` is cut just past it.
  std::optional<std::string_view> ReadLine(size_t limit);

  // Waits for the process, and ends all that it started. The status is kGraded if it exited with 0.
  const PeerReport& End();

 private:
  // Waits a little for output. Returns false if no more will come.
  bool Fill();
  std::string_view Take(size_t size);

  Seconds patience_;
  std::chrono::steady_clock::time_point started_;
  ChildProcess child_;
  Descriptor input_;
  Descriptor output_;
  Descriptor errors_;
  std::string buffer_;
  size_t taken_ = 0;
  std::string last_errors_;
  std::optional<PeerReport> end_;
};

}  // namespace truestack
