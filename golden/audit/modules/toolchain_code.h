// Tells what the compiler and the linker added to a file from what its author wrote.
#pragma once

#include <vector>

#include "golden/audit/modules/audited_module.h"

namespace truestack::audit {

class ToolchainCode {
 public:
  ToolchainCode(const Module& module, const CodeReader& code);

  // Where such code starts or ends, if no symbol says so.
  std::vector<uint64_t> Borders() const;
  bool Added(const Function& function) const;

 private:
  void FindStartUpFunctions();
  void FindStaticLibc();
  bool IsNameOfItsOwn(const FunctionSymbol& symbol) const;

  const Module& module_;
  const CodeReader& code_;
  const uint64_t entry_;
  const bool is_library_;
  // Those of crtbegin.o.
  uint64_t start_of_start_up_ = 0;
  uint64_t end_of_start_up_ = 0;
  uint64_t start_of_libc_ = UINT64_MAX;
  std::vector<std::string_view> names_in_libc_;  // Sorted.
};

}  // namespace truestack::audit
