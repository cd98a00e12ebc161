#include "unwind/engine/code/function_analysis.h"

#include <algorithm>

#include "unwind/engine/code/state_rule.h"

namespace truestack {
namespace {

bool IsSame(const Rule& a, const Rule& b) {
  return a.stop == b.stop && a.cfa_register == b.cfa_register && a.cfa_offset == b.cfa_offset &&
         a.return_address == b.return_address && a.saved == b.saved &&
         AsText(a.expressions) == AsText(b.expressions);
}

}  // namespace

FunctionAnalysis::FunctionAnalysis(const Idioms& idioms, const FunctionFlow& flow)
    : callees_(flow.callees),
      has_tail_call_(flow.has_tail_call),
      has_cold_part_(flow.has_cold_part),
      jumps_out_with_frame_(flow.jumps_out_with_frame),
      is_sound_(!flow.returns_astray),
      returns_(flow.returns_well),
      opens_frame_(flow.opens_frame) {
  if (flow.at_dispatch) dispatch_rule_ = RuleOfState(idioms, *flow.at_dispatch, is_sound_);
  const AbstractState* unseen = flow.has_unseen_paths ? &*flow.at_dispatch : nullptr;
  for (auto node = flow.nodes.begin(); node != flow.nodes.end();) {
    // A sample does not tell which way the conditions went, so all ways must agree.
    const uint64_t address = node->first.at.address;
    const std::optional<DecodedInstruction>& instruction = node->second.instruction;
    const uint64_t end = address + (instruction ? instruction->size : 1);
    uint64_t kept = node->second.kept_by_callee;
    AbstractState state = node->second.state;
    while (++node != flow.nodes.end() && node->first.at.address == address) {
      state.Join(node->second.state);
      kept |= node->second.kept_by_callee;
    }

    // A return address is looked up inside its call, when the callee has the scratch registers.
    const bool calls = instruction && instruction->flow == Flow::kCall;
    AddRow(idioms, address, calls ? address + 1 : end, state, unseen);
    if (!calls) continue;
    state.ReturnFromCall(kept);
    AddRow(idioms, address + 1, end, state, unseen);
  }
}

void FunctionAnalysis::AddRow(const Idioms& idioms, uint64_t start, uint64_t end,
                              const AbstractState& state, const AbstractState* unseen) {
  const Architecture& arch = idioms.arch();
  Row row = {start, end, RuleOfState(idioms, state, is_sound_), LinksOfState(arch, state)};
  row.has_left_stack =
      !state[arch.sp].IsOffsetFrom(arch.sp) && state[arch.sp].base != Value::kAlignedSp;
  // A path that the analysis could not follow may join this one after an alloca. Only the frame
  // pointer is then the same on both.
  if (unseen != nullptr && !(*unseen)[arch.sp].known() && !row.has_left_stack) {
    AbstractState either = state;
    either.Join(*unseen);
    if (Rule rule = RuleOfState(idioms, either, is_sound_); !rule.stop) row.rule = std::move(rule);
  }
  // Such a path may also have made a call. It joins this one in the frame
  // that it was dispatched from, and runs on into the epilogue.
  if (unseen != nullptr && row.rule.return_address.is_slot()) {
    const bool in_frame = state[arch.sp] == (*unseen)[arch.sp] &&
                          (state[arch.fp] == (*unseen)[arch.fp] || !(*unseen)[arch.fp].known() ||
                           state[arch.fp] != Value::Initial(arch.fp));
    const bool follows_doubt = !rows_.empty() && rows_.back().end == start &&
                               rows_.back().rule.return_address.is_slot() &&
                               !rows_.back().links.return_address_in_lr;
    if (in_frame || follows_doubt) row.links.return_address_in_lr = false;
  }
  if (!is_sound_) row.links.cfa_from_sp.reset();
  makes_frame_record_ |= row.links.frame_pointer == FrameLinks::kOwnRecord;
  if (!rows_.empty() && rows_.back().end == start && rows_.back().links == row.links &&
      rows_.back().has_left_stack == row.has_left_stack && IsSame(rows_.back().rule, row.rule)) {
    rows_.back().end = end;
  } else {
    rows_.push_back(std::move(row));
  }
}

const FunctionAnalysis::Row* FunctionAnalysis::Find(uint64_t address) const {
  const auto after = std::upper_bound(rows_.begin(), rows_.end(), address,
                                      [](uint64_t at, const Row& row) { return at < row.start; });
  return after != rows_.begin() && address < after[-1].end ? &after[-1] : nullptr;
}

}  // namespace truestack
