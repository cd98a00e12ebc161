// Derives a rule from the code, by whichever analysis can answer.
#pragma once

#include "unwind/engine/code/return_search.h"
#include "unwind/engine/code_point.h"
#include "unwind/engine/module_functions.h"

namespace truestack {

class CodeRules {
 public:
  CodeRules(const Module& module, const CodeReader& code, ModuleFunctions& functions)
      : module_(module), code_(code), functions_(functions) {}

  Rule RuleAt(const CodePoint& point);
  // Only from paths that cross no call, for a sampled PC. Quick, and good enough to overrule a
  // table.
  Rule CertainRuleAt(uint64_t address);

 private:
  // What the prologues before an address say about it.
  struct Enclosing {
    const FunctionAnalysis::Row* row = nullptr;
    const Rule* dispatch = nullptr;
  };

  // The states that the code may be in.
  std::vector<CodeAddress> Readings(const CodePoint& point) const;
  SearchResult Search(const CodePoint& from, SearchDepth depth);
  Enclosing FindEnclosing(const CodePoint& point);
  Rule RuleOfReading(const CodePoint& point);

  const Module& module_;
  const CodeReader& code_;
  ModuleFunctions& functions_;
};

}  // namespace truestack
