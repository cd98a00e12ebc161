// Derives a rule from the code, by whichever analysis can answer.
#pragma once

#include "unwind/engine/code/return_search.h"
#include "unwind/engine/enclosing_function.h"

namespace truestack {

class CodeRules {
 public:
  CodeRules(const Module& module, Callees& callees, ModuleFunctions& functions)
      : module_(module),
        callees_(callees),
        code_(callees.code()),
        functions_(functions),
        enclosing_(callees, functions) {}

  Rule RuleAt(const CodePoint& point);
  // Only from paths that cross no call, for a sampled PC. Quick, and good enough to overrule a
  // table.
  Rule CertainRuleAt(uint64_t address);

 private:
  // The states that the code may be in.
  std::vector<CodeAddress> Readings(const CodePoint& point) const;
  SearchResult Search(const CodePoint& from, SearchDepth depth);
  const Rule* RuleFromEntry(CodeAddress at);
  Rule RuleOfReading(const CodePoint& point);
  bool FollowsPop(CodeAddress at) const;

  const Module& module_;
  Callees& callees_;
  const CodeReader& code_;
  ModuleFunctions& functions_;
  EnclosingFunctions enclosing_;
};

}  // namespace truestack
