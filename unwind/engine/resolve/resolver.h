// Decides which source's rule holds at an address of one module. Nothing here looks at a sample, so
// the results can be cached.
#pragma once

#include "unwind/engine/code/module_code.h"
#include "unwind/engine/resolve/go_runtime.h"
#include "unwind/engine/tables/module_tables.h"

namespace truestack {

class Resolver {
 public:
  // The module has a file, of a described architecture. Without a decoder, tables are believed.
  Resolver(const Module& module, Decoder* decoder, MethodSet methods);
  Resolver(const Resolver&) = delete;
  Resolver& operator=(const Resolver&) = delete;

  // Null without a decoder.
  ModuleCode* code() { return code_ ? &*code_ : nullptr; }

  std::optional<TableEntry> EntryAt(const CodePoint& point) const {
    return tables_.Find(point.instruction());
  }
  Rule RuleAt(const CodePoint& point);
  // The same, with a table checked against its whole function, for a walk that went astray.
  Rule CheckedRuleAt(const CodePoint& point);
  // Tables and code are evidence for these, whichever methods are allowed.
  FrameLinks LinksAt(const CodePoint& point);
  // Whether a runtime puts this return address under a coroutine's first function.
  bool IsPlanted(uint64_t return_address) const {
    return go_ != nullptr && IsGoroutinesEnd(*go_, return_address);
  }
  // Whether a runtime may run on with the frame pointer of that function, after it has ended.
  bool LeavesStaleRecord(uint64_t entry) const {
    return go_ != nullptr && go_->LeavesStaleRecord(entry);
  }

 private:
  // What the most trusted table says, before any repair that needs an analysis.
  struct Claim {
    std::optional<TableEntry> entry;
    Rule rule = Rule::Stopping(Stop::kNoRule);
  };
  using Answer = std::optional<Rule>;

  Claim BestTableAt(const CodePoint& point);
  Answer AskProgramEntry(const CodePoint& point, const Claim& claim);
  Answer AskThreadEntry(const CodePoint& point, const Claim& claim);
  Answer AskSignalTable(const CodePoint& point, const Claim& claim);
  Answer AskTrampoline(const CodePoint& point, const Claim& claim);
  Answer AskGo(const CodePoint& point, const Claim& claim);
  Answer AskDetour(const CodePoint& point, const Claim& claim);
  Answer AskTable(const CodePoint& point, const Claim& claim);
  Answer AskCode(const CodePoint& point, const Claim& claim);

  FrameLinks LinksByCode(const std::optional<TableEntry>& entry, const CodePoint& point);

  bool UsesCode() const { return code_ && methods_.Has(Method::kCode); }
  bool IsProgramEntry(uint64_t address) const;
  bool IsThreadEntry(uint64_t address) const;

  const ElfFile& file_;
  const GoFunctions* go_;
  const MethodSet methods_;
  ModuleTables tables_;
  std::optional<ModuleCode> code_;
};

}  // namespace truestack
