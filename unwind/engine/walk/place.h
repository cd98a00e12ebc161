// What the engine has learned of one address in a module, as a sampled PC or as a return address.
#pragma once

#include <memory>
#include <optional>

#include "unwind/engine/resolve/resolver.h"

namespace truestack {

struct Place {
  const Module* module = nullptr;  // Null if nothing is mapped there.
  uint64_t file_offset = 0;
  ModuleCode* code = nullptr;  // Null if there is no file to read.
  CodePoint point;
  uint32_t number = 0;  // As in Frame::place.
  bool is_trampoline = false;
  bool is_shared_with_new_thread = false;
  bool may_be_return_address = true;

  // A walk seldom needs more than one of these, so each is compiled when first asked for.
  const Rule* rule = nullptr;
  const Rule* checked_rule = nullptr;
  std::optional<FrameLinks> links;
  std::unique_ptr<ModuleCode::CallTarget> call_target;
  const FunctionAnalysis* callee = nullptr;
};

// All that the usual step needs of a place, small enough to sit in a hash table's slot:
//
//   CFA = (SP or FP) + cfa_offset
//   PC  = memory[CFA + return_address]
//   FP  = memory[CFA + saved_fp], unless that offset is 0
//
// In a realigned frame, such as that of each `main` on i686, CFA = memory[FP + cfa_offset] and
// FP = memory[FP].
struct Shortcut {
  enum RuleKind : uint8_t { kUnknown, kFromSp, kFromFp, kRealigned, kOutermost, kOther };

  uint32_t place = 0;
  int16_t cfa_offset = 0;
  int16_t return_address = 0;
  int16_t saved_fp = 0;
  uint16_t deepest_slot = 0;  // How far below the CFA those two reach.
  RuleKind rule = kUnknown;
  Method method = Method::kCfi;
  bool has_own_record = false;  // False until a walk of the kernel's chain has looked.
  // Whether a walk takes it without more ado, as a return address or as a sampled PC.
  bool follows_call : 1 = false;
  bool starts_walk : 1 = false;

  void Summarize(const Architecture& arch, const Rule& whole);
};

}  // namespace truestack
