// Derives a rule from the code, by whichever analysis can answer.
#pragma once

#include "unwind/engine/code/return_search.h"
#include "unwind/engine/resolve/enclosing_function.h"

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
  // Null unless a path from a function's entry leads there.
  const FunctionAnalysis::Row* RowAt(const CodePoint& point);
  // Only from paths that cross no call, for a sampled PC. Quick, and good enough to overrule a
  // table.
  Rule CertainRuleAt(uint64_t address);
  // Likewise quick, for a return address.
  Rule RuleAfterCall(const CodePoint& point);

 private:
  // The states that the code may be in.
  std::vector<CodeAddress> Readings(const CodePoint& point) const;
  std::vector<CodeAddress> LikelyReadings(const CodePoint& point);
  // `dispatch` is the rule to assume at a computed jump that no entry leads to.
  SearchResult Search(const CodePoint& from, SearchDepth depth, const Rule* dispatch = nullptr);

  Rule RuleOfReading(const CodePoint& point);
  Rule RuleAmongJumps(const CodePoint& point, const EnclosingFunctions::Found& enclosing,
                      const SearchResult& far);
  bool EndsInTailCall(CodeAddress at, const SearchResult& ahead) const;

  const Module& module_;
  Callees& callees_;
  const CodeReader& code_;
  ModuleFunctions& functions_;
  EnclosingFunctions enclosing_;
};

}  // namespace truestack
