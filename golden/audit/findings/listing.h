// Lists what there is to audit in a module: its functions, their instructions and their lines.
#pragma once

#include "golden/audit/findings/result.h"
#include "golden/audit/modules/audited_module.h"

namespace truestack::audit {

class Listing {
 public:
  // Without `with_lines`, a function has only its first.
  Listing(AuditedModule& module, bool with_lines);

  // Call it in order. `instructions` are in order too. If there are none, they are looked for.
  FunctionCoverage& Add(const Function& function, const std::vector<uint64_t>& instructions = {});
  ModuleCoverage Finish() && { return std::move(coverage_); }

 private:
  std::vector<uint64_t> Sweep(const Function& function) const;
  void AddLine(uint64_t address, FunctionCoverage& function);

  AuditedModule& module_;
  const bool with_lines_;
  ModuleCoverage coverage_;
  std::map<const std::string*, uint64_t> file_numbers_;
};

// A name for this build of the file, in hexadecimal.
std::string BuildNameOf(const ElfFile& file);

}  // namespace truestack::audit
