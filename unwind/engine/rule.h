// How to get from one frame's registers to its caller's. Every source compiles to this.
//
//            | ...            |
//   CFA ---> +----------------+   CFA = cfa_register + cfa_offset, and becomes the caller's SP
//            | return address |   each saved register = memory[CFA + offset], or one of the other
//            | saved register |   forms of Location
//            | locals         |
//   SP ----> +----------------+
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "unwind/engine/evidence.h"
#include "unwind/engine/stack.h"
#include "unwind/io/byte_reader.h"

namespace truestack {

// Where the caller's value of a register is.
struct Location {
  enum Kind : uint8_t {
    kUndefined,
    kInRegister,  // operand is the register.
    // At CFA + operand. Epilogues pop without telling the table, so a slot that SP has passed means
    // that the register is restored.
    kPushed,
    kAtCfa,         // At CFA + operand, even if that is below SP, as in x86_64's red zone.
    kCfaPlus,       // The value CFA + operand.
    kAtExpression,  // operand is the offset of the expression in Rule::expressions.
    kExpression,
  };

  Kind kind = kUndefined;
  uint8_t reg = 0;
  int32_t operand = 0;

  bool is_slot() const { return kind == kPushed || kind == kAtCfa; }
  bool operator==(const Location&) const = default;
};

struct Rule {
  static Rule Stopping(Stop reason, EvidenceSet why = {}) {
    return {.stop = reason, .evidence = why};
  }
  // For code that allows two answers.
  static Rule OneOf(const Rule& a, const Rule& b) {
    Rule rule = Stopping(Stop::kAmbiguousCode, a.evidence);
    rule.evidence.Add(b.evidence);
    if (!a.stop && !b.stop)
      rule.candidates = std::make_shared<const std::vector<Rule>>(std::vector{a, b});
    return rule;
  }

  // If set, there is no caller to find, or no way to find it, and the other fields mean nothing.
  std::optional<Stop> stop;
  Method method = Method::kCfi;
  // The caller was interrupted, so its PC is no return address, and its SP may be anywhere.
  bool is_signal_frame = false;
  // The function ends a throw by copying a handler's registers over those that it has saved.
  bool enters_handlers = false;
  // It may have done so, and its return address is good only if a call to it comes before.
  bool may_be_overwritten = false;
  // Its language keeps no register across a call, so those that are not in `saved` are unknown.
  bool loses_registers = false;
  // The program's `main` has done away with its return address, so only the CFA is known. If it has
  // popped it, the call has ended, and the code runs on in the C library's frame.
  enum LostMain : uint8_t { kNotLost, kOverwritten, kPopped } lost_main = kNotLost;
  bool cfa_is_expression = false;
  uint8_t cfa_register = 0;
  int32_t cfa_offset = 0;  // Or the offset of the expression.
  // From the frame pointer, if that is at this frame's record. It is then surer than SP.
  std::optional<int32_t> cfa_from_record;
  Location return_address;
  EvidenceSet evidence;                    // It means something even with a `stop`.
  absl::InlinedVector<Location, 6> saved;  // Other registers keep their values.
  Bytes expressions;
  std::shared_ptr<const std::string> own_expressions;  // Where they come from no table.
  // With a `stop`, and if not null: no other rule than one of these can hold.
  std::shared_ptr<const std::vector<Rule>> candidates;

  // The same rule, resting on more.
  Rule Using(EvidenceSet more) && {
    evidence.Add(more);
    return std::move(*this);
  }
  Rule Using(EvidenceSet more) const& { return Rule(*this).Using(more); }

  bool ReturnsThrough(int reg) const {
    return !stop && return_address.kind == Location::kInRegister && return_address.operand == reg;
  }

  void MarkOverwritten(Evidence why) {
    evidence.Add(why);
    may_be_overwritten = true;
    for (Location& location : saved) location.kind = Location::kUndefined;
  }

  const Location* Find(int reg) const {
    for (const Location& location : saved) {
      if (location.reg == reg) return &location;
    }
    return nullptr;
  }
};

// What the frame pointer and LR hold at one instruction. A walk that has no stack bytes needs only
// this.
struct FrameLinks {
  enum FramePointer : uint8_t {
    kUnknown,
    kOwnRecord,  // It points at this function's frame record.
    kInherited,  // It still holds the caller's value, so following it skips the caller.
    kOtherUse,   // It holds anything else, so a chain through it is garbage.
  };

  FramePointer frame_pointer = kUnknown;
  bool return_address_in_lr = false;
  // It points at a record that lacks the return address. With kOtherUse, the caller's frame pointer
  // is where that would be.
  bool has_leaf_record = false;
  // With kOwnRecord, on a back chain: the function has not stored its return address, so the
  // chain's next one is stale.
  bool lacks_return_address = false;
  bool is_outermost = false;
  std::optional<int32_t> cfa_from_fp;
  std::optional<int32_t> cfa_from_sp;
  EvidenceSet evidence;

  bool operator==(const FrameLinks&) const = default;
};

}  // namespace truestack
