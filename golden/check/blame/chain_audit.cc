#include "golden/check/blame/chain_audit.h"

#include "golden/check/blame/captured_frames.h"
#include "golden/check/blame/table_audit.h"
#include "unwind/engine/walk/user_state.h"

namespace truestack {
namespace {

// Each link stands for the first true frame that it can, since a chain may skip frames.
bool ChainHolds(const GradedSample& sample, size_t frame) {
  const ChainPart chain = SplitChain(sample.capture).user;
  size_t link = chain.begin + 1;
  for (size_t i = 1; i <= frame && link < chain.end; ++i) {
    const uint64_t address = sample.capture.callchain[link] & sample.task.arch->code_address_mask;
    if (address != sample.truth.frames[i].address) continue;
    if (i == frame) return true;
    ++link;
  }
  return false;
}

}  // namespace

Fault AuditChain(PlaceCache& tables, const GradedSample& sample, size_t last) {
  const Architecture& arch = *sample.task.arch;
  const TrueFrames& truth = sample.truth.frames;
  if (last + 1 == truth.size())
    return {Reason::kStackBytes, last, "the frame-pointer chain runs past the outermost frame"};
  Place& place = PlaceOf(tables, sample, last);
  const std::optional<Fault> no_file = FaultOfFile(place, last);
  if (ChainHolds(sample, last + 1))
    return no_file.value_or(Fault{Reason::kUnwinder, last, "the kernel's chain holds the caller"});

  if (last == 0 && arch.has_lr()) {
    const Rule& rule = tables.RuleOf(place);
    const bool has_table = !rule.stop && rule.method == Method::kCfi;
    const bool table_says_lr = has_table && rule.return_address.kind == Location::kInRegister;
    const Registers registers = CapturedFrames(sample).registers();
    if (!registers.Has(arch.lr)) {
      // A function that has no frame can keep its return address nowhere else.
      if (table_says_lr || (truth[0].sp != 0 && truth[0].sp == truth[1].sp))
        return {.reason = Reason::kRegister, .missing_register = arch.lr};
    } else if ((registers[arch.lr] & arch.code_address_mask) == truth[1].address) {
      if (table_says_lr) return {Reason::kUnwinder, 0, "LR holds the caller, as the table says"};
      if (!has_table)
        return no_file.value_or(Fault{Reason::kNoTable, 0, "no table says that LR is the caller"});
    }
  }
  return {Reason::kStackBytes, last, "none were recorded, and the kernel's chain lacks the caller"};
}

}  // namespace truestack
