// Adds up samples by stack, thread and event. Stacks share their outer frames, so memory grows with
// the distinct calls and not with the samples.
#pragma once

#include <span>
#include <string>
#include <tuple>
#include <vector>

#include "unwind/output/numbering.h"
#include "unwind/output/sample_printer.h"

namespace truestack {

struct Weight {
  uint64_t samples = 0;
  uint64_t sum = 0;  // Of their periods.

  void Add(const Weight& other) {
    samples += other.samples;
    AddWeight(sum, other.sum);
  }
};

class CallTree {
 public:
  // Its parent and its label. What a label stands for is the caller's business.
  using Node = std::pair<uint32_t, uint32_t>;
  // Its process, its own ID and its name.
  using Thread = std::tuple<int32_t, int32_t, std::string>;
  static constexpr uint32_t kRoot = 0;

  struct Row {
    uint32_t node;  // The innermost.
    uint32_t thread;
    Weight weight;
  };
  struct EventRows {
    const perf::Event* event;
    std::string name;  // No other has it.
    std::vector<Row> rows;
  };

  CallTree() { nodes_.Of({kRoot, UINT32_MAX}); }

  // `labels` go from the outermost inward.
  void Add(const UnwoundSample& sample, std::span<const uint32_t> labels);

  // A node comes after its parent.
  const std::vector<Node>& nodes() const { return nodes_.values(); }
  const std::vector<Thread>& threads() const { return threads_.values(); }
  // The events of `header` that have any weight, in its order.
  std::vector<EventRows> ByEvent(const perf::Header& header) const;

 private:
  Numbering<Node> nodes_;
  Numbering<Thread> threads_;
  Numbering<std::tuple<const perf::Event*, uint32_t, uint32_t>> rows_;
  std::vector<Weight> weights_;  // Of each row.
  std::vector<uint32_t> last_path_;
};

}  // namespace truestack
