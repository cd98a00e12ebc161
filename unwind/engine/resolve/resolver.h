// Compiles what one file's tables and code say about an address. Nothing here looks at a sample, so
// the results can be cached.
#pragma once

#include "unwind/engine/resolve/code_rules.h"

namespace truestack {

class ModuleCode {
 public:
  // The module has a file, of a described architecture. `decoder` may be null.
  ModuleCode(const Module& module, Decoder* decoder, MethodSet methods);
  ModuleCode(const ModuleCode&) = delete;
  ModuleCode& operator=(const ModuleCode&) = delete;

  Rule RuleAt(const CodePoint& point);
  // The same, with a table checked against its whole function. That is slow, so it is for walks
  // that went astray.
  Rule CheckedRuleAt(const CodePoint& point);
  FrameLinks LinksAt(const CodePoint& point);

  // False if the bytes before it are no call.
  bool MayBeReturnAddress(CodeAddress at) const {
    return !analysis_ || analysis_->code.CallBefore(at);
  }
  bool IsSharedWithNewThread(uint64_t address) const;

  struct Callee {
    uint64_t entry;
    const FunctionAnalysis* analysis;
  };

  // Where the call before a return address goes: to an address in this file, or to an import.
  struct CallTarget {
    const ModuleCode* file = nullptr;
    CodeAddress entry;
    std::string_view import;
  };
  CallTarget CallTargetBefore(CodeAddress return_address);
  // Null unless the call is direct, and to a function of this file.
  const FunctionAnalysis* AnalyzeCallee(const CallTarget& target);
  // Whether it goes to the start of this file's function around `address`.
  bool StartsFunctionAround(const CallTarget& target, uint64_t address);

 private:
  struct Analysis {
    Analysis(const Module& module, Decoder& decoder, ModuleTables& tables);

    CodeReader code;
    Callees callees;
    ModuleFunctions functions;
    CodeRules rules;
    uint64_t end_of_program_entry;
  };

  bool UsesCode() const { return analysis_ && methods_.Has(Method::kCode); }
  bool IsProgramEntry(uint64_t address) const;
  Rule MendedCfiRuleAt(const CodePoint& point);
  bool TableMayLag(const Rule& table, uint64_t address) const;
  Rule WithLagRepaired(const Rule& table, const CodePoint& point);

  const Module& module_;
  const ElfFile& file_;
  const Architecture& arch_;
  const MethodSet methods_;
  ModuleTables tables_;
  std::optional<Analysis> analysis_;
};

}  // namespace truestack
