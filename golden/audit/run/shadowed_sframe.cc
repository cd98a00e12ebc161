#include "golden/audit/run/shadowed_sframe.h"

#include <algorithm>

#include "golden/audit/analysis/follow.h"
#include "golden/audit/findings/diagnosis.h"

namespace truestack::audit {

std::vector<Finding> FindingsOfShadowedSframe(const AuditedModule& first, const Observations& seen,
                                              bool only_audited) {
  if (!first.HasTable(Method::kSframe)) return {};
  // One wrong directive spoils both tables, and is one finding.
  std::set<std::pair<uint64_t, int>> known;
  for (const Lapse& lapse : seen.lapses) known.emplace(lapse.address, lapse.item);
  AuditedModule module(first.module(), Method::kSframe);
  InstructionCache cache(module.code());
  Observations own;
  for (const Function& function : module.functions()) {
    const Function* judged = first.FunctionAt(function.start);
    if (!function.table || function.is_toolchains || !function.stubs.empty() || judged == nullptr ||
        !judged->table || judged->table->table->method() == Method::kSframe)
      continue;
    const auto ran = std::ranges::lower_bound(seen.audited, function.start);
    if (only_audited && (ran == seen.audited.end() || *ran >= function.end)) continue;
    const FollowedFunction followed = Follow(module, cache, function);
    const size_t before = own.lapses.size();
    std::ranges::copy_if(followed.lapses, std::back_inserter(own.lapses), [&](const Lapse& lapse) {
      return !known.contains({lapse.address, lapse.item}) &&
             (!only_audited || std::ranges::binary_search(seen.audited, lapse.address));
    });
    if (own.lapses.size() > before)
      std::ranges::copy(followed.instructions, std::back_inserter(own.audited));
  }
  std::vector<Finding> findings = Diagnose(module, own);
  for (Finding& finding : findings) {
    finding.fix = "use another assembler or linker, or leave out --gsframe";
    finding.note = "DWARF is right here, so the directives are not at fault.";
  }
  return findings;
}

}  // namespace truestack::audit
