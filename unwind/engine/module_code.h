// Compiles what one file's tables and code say about an address. Nothing here looks at a sample, so
// the results can be cached.
#pragma once

#include <map>
#include <memory>

#include "unwind/engine/cfi/fde_index.h"
#include "unwind/engine/code/function_analysis.h"
#include "unwind/engine/rule.h"
#include "unwind/process/module.h"

namespace truestack {

// A frame's PC, as a link-time address.
struct CodePoint {
  // Only a return address tells Arm's state.
  CodeAddress at;
  bool is_return_address = false;

  // A call may be the last instruction of its function, so a return address is looked up just
  // before itself.
  uint64_t instruction() const { return at.address - (is_return_address ? 1 : 0); }
};

class ModuleCode {
 public:
  // The module has a file, of a described architecture. `decoder` may be null.
  ModuleCode(const Module& module, Decoder* decoder, MethodSet methods);

  Rule RuleAt(const CodePoint& point);
  FrameLinks LinksAt(const CodePoint& point);

  // False if the bytes before it are no call.
  bool MayBeReturnAddress(CodeAddress at) const { return !code_ || code_->CallBefore(at); }

  struct Callee {
    uint64_t entry;
    const FunctionAnalysis* analysis;
  };
  // The function that the call before a return address enters, if it is direct and in this file.
  std::optional<Callee> CalleeBefore(CodeAddress return_address);

 private:
  std::optional<Fde> FindFde(uint64_t address);
  Rule TableRuleAt(uint64_t address);
  Rule CodeRuleAt(const CodePoint& point);
  std::optional<FunctionBounds> BoundsAround(uint64_t address);
  const FunctionAnalysis& Analyze(const FunctionBounds& bounds);
  const FunctionAnalysis::Row* RowAt(uint64_t address);
  bool IsProgramEntry(uint64_t address);

  const Module& module_;
  const ElfFile& file_;
  const Architecture& arch_;
  const MethodSet methods_;
  std::optional<CodeReader> code_;
  FdeIndex eh_frame_;
  std::optional<FdeIndex> debug_frame_;
  std::map<std::pair<CodeAddress, uint64_t>, FunctionAnalysis> functions_;
  std::optional<uint64_t> entry_end_;
};

}  // namespace truestack
