// The functions of one module whose entries are known, each analysed when first asked for.
#pragma once

#include <map>

#include "unwind/engine/code/function_analysis.h"
#include "unwind/engine/tables/module_tables.h"

namespace truestack {

class ModuleFunctions {
 public:
  ModuleFunctions(const Module& module, Callees& callees, const ModuleTables& tables)
      : module_(module), callees_(callees), code_(callees.code()), tables_(tables) {}

  // Whether a table, a symbol or the PLT covers the address.
  bool IsDescribed(uint64_t address);
  const ModuleTables& tables() const { return tables_; }

  // From a table or a symbol.
  std::optional<FunctionBounds> BoundsAround(uint64_t address);
  const FunctionAnalysis& Analyze(const FunctionBounds& bounds);
  // For a function whose end is not known.
  const FunctionAnalysis& AnalyzeFrom(CodeAddress entry);

  // These are null where no path from a known entry leads. The second follows only the function's
  // first instructions, and no call, so it is quick and certain.
  const FunctionAnalysis::Row* RowAt(uint64_t address);
  const FunctionAnalysis::Row* PrologueRowAt(uint64_t address);

  // Whether its instructions, read from first to last, use SP only to load and to return. That is
  // far quicker to learn than any row.
  bool NeverTouchesStack(const TableEntry& entry);

  // As in stack_changes.h.
  bool ResumesContext(CodeAddress entry);

 private:
  const Module& module_;
  Callees& callees_;
  const CodeReader& code_;
  const ModuleTables& tables_;
  std::map<FunctionBounds, FunctionAnalysis> analyses_;
  std::map<CodeAddress, bool> resumes_context_;
  std::map<uint64_t, bool> never_touches_stack_;
};

}  // namespace truestack
