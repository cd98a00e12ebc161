// The code of one module: its analyses, and what it tells besides rules, which is where calls go
// and where stacks begin and end.
#pragma once

#include "unwind/engine/code/code_rules.h"

namespace truestack {

class ModuleCode {
 public:
  struct Callee {
    uint64_t entry;
    const FunctionAnalysis* analysis;
  };

  // Where the call before a return address goes: to an address in a file, or to an import.
  struct CallTarget {
    const ModuleCode* file = nullptr;
    CodeAddress entry;
    std::string_view import;
    bool enters_kernel = false;
  };

  ModuleCode(const Module& module, Decoder& decoder, const ModuleTables& tables);

  const CodeReader& reader() const { return reader_; }
  ModuleFunctions& functions() { return functions_; }
  CodeRules& rules() { return rules_; }

  CallTarget CallTargetBefore(CodeAddress return_address);
  // Null unless the call is direct, and to a function of this file.
  const FunctionAnalysis* AnalyzeCallee(const CallTarget& target);
  // False if neither the code there nor any that it jumps to points the frame pointer at the stack.
  bool MayMakeRecord(CodeAddress entry);
  // Whether it goes to the start of this file's function around `address`.
  bool StartsFunctionAround(const CallTarget& target, uint64_t address);

  // Where the start-up code at the file's entry point ends. 0 if that looks like an ordinary
  // function, as the "entry" of a library may.
  uint64_t end_of_program_entry() const { return end_of_program_entry_; }
  // The return address of the C library's call of `main`, if the file has that library.
  std::optional<CodeAddress> ReturnFromMain();
  // Whether it is one of the few instructions after clone's system call, which a new thread runs
  // with its parent's LR.
  bool IsSharedWithNewThread(uint64_t address) const;
  // For a clone that has no table, such as musl's.
  CloneRole RoleInBareClone(uint64_t address) const;
  // A throw ends with the runtime copying the handler's registers over those that its own frame has
  // saved. That is its last real call, so the copy may have begun where no other lies ahead.
  bool MayBeLanding(CodeAddress at, uint64_t end_of_function);
  // Whether the call is to a function that ends a throw in that way.
  bool MayEnterHandlers(const CallTarget& target);

 private:
  const Module& module_;
  CodeReader reader_;
  Callees callees_;
  ModuleFunctions functions_;
  CodeRules rules_;
  uint64_t end_of_program_entry_;
  std::optional<std::optional<CodeAddress>> return_from_main_;
  std::map<CodeAddress, bool> may_make_record_;
  std::map<CodeAddress, bool> enters_handlers_;
};

}  // namespace truestack
