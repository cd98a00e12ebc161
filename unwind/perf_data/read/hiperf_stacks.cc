#include "unwind/perf_data/read/hiperf_stacks.h"

#include <algorithm>

namespace truestack::perf {
namespace {

// From hiperf's unique_stack_table.h, lowest bits first:
//   stack ID = index of the innermost node (23), depth (41)
//   node     = address (40), index of the caller or 0 (23), the address's top bits are 1s (1)
constexpr int kIndexBits = 23;
constexpr int kAddressBits = 40;
constexpr uint32_t kIndexMask = (1 << kIndexBits) - 1;
constexpr uint64_t kTopBits = UINT64_MAX << kAddressBits;

}  // namespace

bool HiperfStacks::Load(ByteReader section) {
  for (uint32_t processes = section.U32(); processes > 0 && section.ok(); --processes) {
    const int32_t pid = section.S32();
    section.Skip(4);  // The size of hiperf's own hash table.
    for (ByteReader nodes(section.TakeArray(section.U32(), 12), section.order()); !nodes.done();) {
      const uint32_t index = nodes.U32();
      nodes_[{pid, index}] = nodes.U64();
    }
  }
  return section.ok();
}

void HiperfStacks::Restore(Record& record) {
  auto* sample = std::get_if<Sample>(&record.body);
  if (nodes_.empty() || sample == nullptr) return;
  if (sample->callchain.size() != 0 || sample->later_fields.size() != 8) return;
  const uint64_t id = ByteReader(sample->later_fields).U64();
  // The chain once fitted in a record. The bound also ends a damaged table's loop.
  const uint64_t depth = std::min<uint64_t>(id >> kIndexBits, kMaxRecordSize / 8);
  callchain_.clear();
  for (uint32_t index = id & kIndexMask; index != 0 && callchain_.size() < depth;) {
    const auto found = nodes_.find({record.pid, index});
    if (found == nodes_.end()) break;
    const uint64_t node = found->second;
    callchain_.push_back(node >> 63 ? node | kTopBits : node & ~kTopBits);
    index = node >> kAddressBits & kIndexMask;
  }
  sample->callchain = Words(callchain_);
}

}  // namespace truestack::perf
