// One module that is being audited as it runs: answers the inspectors' questions about it, and
// keeps what they see.
#pragma once

#include "golden/audit/analysis/instruction_cache.h"
#include "golden/audit/findings/mistakes.h"
#include "golden/audit/findings/result.h"
#include "golden/audit/inspector/remarks.h"

namespace truestack::audit {

class WitnessedModule {
 public:
  explicit WitnessedModule(const Module& module) : module_(module) {}

  // A guest has the module `bias` above its link-time addresses, and has mapped it from `start` to
  // `end`. Returns the answer to a question.
  std::string Hear(Remark remark, uint64_t bias, uint64_t start, uint64_t end);

  const Module& module() const { return module_.module(); }
  // These are for when the guest has ended. The addresses are sorted.
  std::vector<Finding> Findings();
  const std::vector<uint64_t>& audited() const { return seen_.audited; }
  ModuleCoverage List(bool with_lines);

 private:
  std::string ClaimsAround(uint64_t address, uint64_t bias, uint64_t start, uint64_t end) const;
  void SortAudited();
  void NoteUntabled(const Function& function, std::span<const uint64_t> ran);
  void AddHiddenLapses(const Function& function, std::span<const uint64_t> ran);

  AuditedModule module_;
  InstructionCache cache_{module_.code()};
  Observations seen_;
  size_t sorted_ = 0;
  // In code that has no table.
  std::set<uint64_t> entries_;
  std::set<uint64_t> calls_;
};

}  // namespace truestack::audit
