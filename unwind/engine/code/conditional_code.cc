#include "unwind/engine/code/conditional_code.h"

#include <algorithm>

#include "unwind/engine/code/arm_state.h"

namespace truestack {
namespace {

// The conditional instructions that lead straight to `at`, and then `at` itself.
std::vector<Position> RunUpTo(const CodeReader& code, CodeAddress at) {
  constexpr uint64_t kLongestBlock = 14;
  constexpr size_t kLongestRun = 8;
  const auto is_conditional = [&](uint64_t address) {
    const std::optional<DecodedInstruction> instruction = code.Decode({address});
    return instruction && instruction->condition < kAlways &&
           (address == at.address || instruction->flow == Flow::kNext);
  };
  std::vector<Position> run = {{at}};
  if (!at.thumb && code.arch().has_thumb() && is_conditional(at.address)) {
    while (run.size() < kLongestRun && is_conditional(run.front().at.address - 4))
      run.insert(run.begin(), {{run.front().at.address - 4}});
  }
  for (uint64_t back = 2; at.thumb && back <= kLongestBlock; back += 2) {
    if (ByteReader(code.file().BytesAt(at.address - back)).U16() >> 8 != 0xbf ||
        IsMidInstruction(code, at.address - back))
      continue;
    std::optional<DecodedInstruction> instruction = code.Decode({at.address - back, true});
    if (!instruction || instruction->if_then == 0) continue;
    std::vector<Position> block = {{{at.address - back + 2, true}, instruction->if_then}};
    while (block.back().at.address < at.address && (instruction = code.Decode(block.back().at))) {
      block.push_back({{block.back().at.address + instruction->size, true},
                       AdvanceIfThen(block.back().if_then)});
    }
    if (block.back().at == at && block.back().if_then != 0) return block;
  }
  return run;
}

}  // namespace

Position PositionOfSample(const CodeReader& code, CodeAddress at) {
  return at.thumb ? RunUpTo(code, at).back() : Position{at};
}

std::optional<ConditionalEpilogue> FindConditionalEpilogue(const CodeReader& code, CodeAddress at) {
  if (!code.arch().has_thumb()) return std::nullopt;
  const std::vector<Position> run = RunUpTo(code, at);
  for (const Position& position : std::span(run).first(run.size() - 1)) {
    const DecodedInstruction instruction = *code.Decode(position.at);
    if (instruction.flow == Flow::kNext && instruction.Sets(code.arch().sp))
      return ConditionalEpilogue{position, ConditionOf(instruction, position)};
  }
  return std::nullopt;
}

}  // namespace truestack
