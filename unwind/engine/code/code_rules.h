// Derives a rule from the code, by the surest analysis that has an answer.
#pragma once

#include "unwind/engine/code/enclosing_function.h"
#include "unwind/engine/code/return_search.h"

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
  // The same, with `cfa_from_record` where the frame pointer is surely at the function's record.
  Rule PreferringRecord(const CodePoint& point);
  // Nothing unless a path from a function's start leads there.
  std::optional<FrameLinks> LinksAt(const CodePoint& point);
  // Only from paths that cross no call, for a sampled PC. Quick, and good enough to overrule a
  // table.
  Rule CertainRuleAt(uint64_t address);
  // Likewise quick, for a return address.
  Rule RuleAfterCall(const CodePoint& point);

 private:
  class Inquiry;

  // The instruction sets that the code may be in. Adds to `evidence` if that is a guess.
  Readings ReadingsAt(const CodePoint& point, EvidenceSet& evidence) const;
  Readings LikelyReadingsAt(const CodePoint& point, EvidenceSet& evidence);
  // `dispatch` is the rule to assume at a computed jump that no entry leads to.
  SearchResult Search(const CodePoint& from, SearchDepth depth, const Rule* dispatch = nullptr);
  Rule RuleBeforeCall(uint64_t address);
  bool EndsInTailCall(CodeAddress at, const SearchResult& ahead) const;

  const Module& module_;
  Callees& callees_;
  const CodeReader& code_;
  ModuleFunctions& functions_;
  EnclosingFunctions enclosing_;
};

}  // namespace truestack
