// What a check found.
#pragma once

#include <map>
#include <vector>

#include "generators/truth/guest_end.h"
#include "golden/check/grade/peer.h"
#include "golden/check/grade/score.h"

namespace truestack {

struct UnwinderResult : PeerReport {
  std::string name;
  Score score;
  std::map<std::string, Tally> modules;  // By the module that each sample's PC is in.

  bool has_score() const { return status != UnwinderStatus::kNotInstalled; }
  // Whether it is the engine, as opposed to a peer or another form of it, and wrong or silent.
  bool fails_check() const;
  // Another program's result. The first trouble is the one kept.
  void Add(const UnwinderResult& other);
};

// A mapped file that could not be read, or is another build.
struct UnusableFile {
  std::string path;
  bool is_missing;
  uint64_t samples;  // Whose stacks reach it.
};

struct CheckResult {
  // Copies from the first unwinder that has a score, for the callers that grade only one.
  Score score;
  std::map<std::string, Tally> modules;
  std::vector<UnwinderResult> unwinders;  // In the order named.
  GuestEnd guest;
  std::vector<UnusableFile> unusable_files;
  bool is_stored = false;  // As opposed to a program that has just run.

  bool engine_failed() const;
};

// As in JSON: "graded", "not-installed", "crashed" or "hung".
std::string_view NameOf(UnwinderStatus status);

}  // namespace truestack
