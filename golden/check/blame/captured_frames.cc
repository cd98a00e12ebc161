#include "golden/check/blame/captured_frames.h"

#include <algorithm>

#include "unwind/engine/walk/user_state.h"

namespace truestack {
namespace {

Registers RegistersOf(const GradedSample& sample) {
  Registers registers{};
  ReadRegisters(sample.capture, *sample.task.arch, registers);
  return registers;
}

}  // namespace

CapturedFrames::CapturedFrames(const GradedSample& sample)
    : arch_(*sample.task.arch),
      registers_(RegistersOf(sample)),
      dump_(arch_, registers_.Has(arch_.sp) ? registers_[arch_.sp] : sample.truth.frames[0].sp,
            sample.capture.stack),
      end_(dump_.start() + sample.capture.stack.size()) {}

bool CapturedFrames::WordIs(uint64_t address, uint64_t value, uint64_t mask) const {
  uint64_t word = 0;
  return dump_.ReadWord(address, word) && (word & mask) == value;
}

std::optional<int32_t> CapturedFrames::FindSlot(const TrueStep& step, uint64_t value,
                                                uint64_t mask) const {
  const uint64_t bottom = std::max(step.sp, dump_.start());
  const uint64_t word = arch_.word_size;
  for (uint64_t top = std::min(EndOf(step), end_); top > bottom && top - bottom >= word;
       top -= word) {
    if (WordIs(top - word, value, mask)) return static_cast<int32_t>(top - word - step.cfa);
  }
  return std::nullopt;
}

std::optional<int32_t> CapturedFrames::FindReturnAddress(const TrueStep& step) const {
  // Where a call pushes it, any other copy is stale.
  if (!arch_.has_lr() && step.cfa > end_) return std::nullopt;
  return FindSlot(step, step.return_address, arch_.code_address_mask);
}

uint64_t CapturedFrames::EstimateCfa(const TrueStep& step) const {
  if (step.return_register != kNoRegister && arch_.has_lr()) return step.sp;
  uint64_t address = std::max(step.sp, dump_.start());
  while (address < end_ && !WordIs(address, step.return_address, arch_.code_address_mask))
    address += arch_.word_size;
  return address + arch_.word_size;
}

Rule CapturedFrames::TrueRule(const Fault& fault) const {
  const TrueStep& step = fault.step;
  if (step.return_address == 0) return Rule::Stopping(Stop::kOutermost);
  Rule rule = {.cfa_register = static_cast<uint8_t>(arch_.sp),
               .cfa_offset = static_cast<int32_t>(step.cfa - step.sp)};
  if (fault.misplaced) rule.saved.push_back(*fault.misplaced);

  // The address may be in several places. The table's is named if it is one of them, so that the
  // two rules differ only where the table is wrong.
  const Location stated = fault.given->stop ? Location() : fault.given->return_address;
  const bool is_as_stated =
      stated.is_slot()
          ? step.cfa + stated.operand >= step.sp &&
                WordIs(step.cfa + stated.operand, step.return_address, arch_.code_address_mask)
          : stated.kind == Location::kInRegister && stated.operand == step.return_register;
  if (is_as_stated) {
    rule.return_address = stated;
  } else if (const std::optional<int32_t> slot = FindReturnAddress(step)) {
    rule.return_address = {Location::kAtCfa, 0, *slot};
  } else if (step.return_register != kNoRegister) {
    rule.return_address = {Location::kInRegister, 0, step.return_register};
  }
  return rule;
}

}  // namespace truestack
