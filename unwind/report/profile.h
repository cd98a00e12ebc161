// Unwinds the chosen samples of a recording into a tree of calls, in which every missing frame has
// its place and its cause.
#pragma once

#include "unwind/explain/explanation.h"
#include "unwind/output/call_tree.h"
#include "unwind/output/reading_options.h"

namespace truestack {

struct ProfileOptions : ReadingOptions {
  bool no_inline = false;
  bool joins = false;  // Completes cut stacks from earlier ones.
};

struct ProfileFunction {
  std::string name;
  std::string module;  // Empty if unknown.
  bool is_inlined = false;
  bool in_kernel = false;

  auto operator<=>(const ProfileFunction&) const = default;

  template <typename Hash>
  friend Hash AbslHashValue(Hash hash, const ProfileFunction& function) {
    return Hash::combine(std::move(hash), function.name, function.module);
  }
};

// What a node of the tree stands for.
struct ProfileLabel {
  enum Kind : uint8_t { kThread, kFunction, kJoin, kInferred, kGap, kCut };

  Kind kind;
  uint32_t name = 0;     // Among the functions, or the threads' names. A seam has none.
  uint32_t finding = 0;  // For a flaw.

  bool is_function() const { return kind == kFunction || kind == kInferred; }
  bool is_flaw() const { return kind >= kInferred; }
  bool operator==(const ProfileLabel&) const = default;

  template <typename Hash>
  friend Hash AbslHashValue(Hash hash, const ProfileLabel& label) {
    return Hash::combine(std::move(hash), label.kind, label.name, label.finding);
  }
};

// A stack is its thread's name, any cut, and then its functions and seams from the outermost
// inward.
struct Profile {
  static constexpr uint32_t kWhole = UINT32_MAX;

  std::vector<CallTree::Node> nodes;
  // For each node, the label that a stack which ends there counts for, as in `explain`: its cut, or
  // else its innermost gap, or else kWhole.
  std::vector<uint32_t> flaws;
  std::vector<ProfileLabel> labels;
  std::vector<ProfileFunction> functions;
  std::vector<std::string> thread_names;
  std::vector<CallTree::Thread> threads;
  std::vector<CallTree::EventRows> events;
  std::vector<Finding> findings;
  std::string header;  // As comment lines.

  const ProfileLabel& LabelOf(uint32_t node) const { return labels[nodes[node].second]; }
  // The node of the function that holds the sampled instruction, which is never an inlined one.
  uint32_t SampledNode(const CallTree::Row& row) const;
};

absl::StatusOr<Profile> ReadProfile(const ProfileOptions& options, const Warn& warn);

}  // namespace truestack
