// What Go's table leaves unsaid: where stacks begin and change, and what its assembly does. It goes
// by the names and conventions that the runtime's own tracebacks rely on.
#pragma once

#include "unwind/engine/code/module_code.h"

namespace truestack {

class GoRuntime {
 public:
  GoRuntime(const GoFunctions& functions, ModuleCode& code)
      : functions_(functions), code_(code), reader_(code.reader()), arch_(reader_.arch()) {}

  // `table` is the rule that Go's table gives there.
  Rule RuleAt(const CodePoint& point, Rule table);
  FrameLinks LinksAt(const CodePoint& point, const Rule& table);

 private:
  Rule RuleIn(const GoFunction& function, const CodePoint& point, Rule table);
  std::optional<Rule> UnderTheCLibrary(const GoFunction& function, const CodePoint& point) const;
  std::optional<Rule> AtCallOfC(const GoFunction& function, const CodePoint& point) const;
  std::optional<Rule> AtEndOfPreemption(const CodePoint& point) const;
  std::optional<Rule> AtStartUp(const GoFunction& function, const CodePoint& point);
  std::optional<Rule> InClone(const GoFunction& function, const CodePoint& point) const;
  std::optional<Rule> InAssembly(const GoFunction& function, const CodePoint& point,
                                 const Rule& table);
  Rule AtStackCheck(const CodePoint& point, Rule table) const;
  const FunctionAnalysis::Row* RowAt(const GoFunction& function, const CodePoint& point);

  const GoFunctions& functions_;
  ModuleCode& code_;
  const CodeReader& reader_;
  const Architecture& arch_;
};

// Whether the runtime plants this return address under each goroutine's first function.
bool IsGoroutinesEnd(const GoFunctions& functions, uint64_t return_address);

}  // namespace truestack
