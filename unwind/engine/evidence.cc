#include "unwind/engine/evidence.h"

#include <array>
#include <bit>

namespace truestack {
namespace {

constexpr std::array kEvidenceNames = {"table",
                                       "table-at-calls",
                                       "trampoline",
                                       "signal-page",
                                       "program-entry",
                                       "thread-entry",
                                       "from-entry",
                                       "prologue",
                                       "to-return",
                                       "to-first-call",
                                       "from-likely-start",
                                       "to-return-past-calls",
                                       "to-landmark",
                                       "guessed-instruction-set",
                                       "conditional-epilogue",
                                       "lazy-binding",
                                       "tail-call",
                                       "dispatched-code",
                                       "before-prologue",
                                       "veneer",
                                       "thread-exit",
                                       "long-jump",
                                       "lent-registers",
                                       "jump-buffer",
                                       "realigned-record",
                                       "past-program-entry",
                                       "landing-pad",
                                       "cfa-below-return-address",
                                       "throw-landing",
                                       "entry-without-end",
                                       "lr-after-call",
                                       "late-frame",
                                       "lost-lr",
                                       "parked-lr",
                                       "resumes-context",
                                       "private-call",
                                       "retpoline",
                                       "lagging-table",
                                       "early-table",
                                       "one-row",
                                       "whole-function",
                                       "unlisted-saves",
                                       "go-start",
                                       "go-switch",
                                       "go-preemption",
                                       "go-stack-check",
                                       "go-alignment",
                                       "new-thread",
                                       "planted-return",
                                       "called-main",
                                       "initial-stack",
                                       "null-call",
                                       "probe-at-entry",
                                       "only-candidate",
                                       "called-by-name",
                                       "unchecked-link",
                                       "stale-link",
                                       "back-chain",
                                       "unproven-link",
                                       "end-of-back-chain",
                                       "inferred-caller",
                                       "chain-loop"};
static_assert(kEvidenceNames.size() == kEvidenceCount);

}  // namespace

std::string_view NameOf(Evidence evidence) { return kEvidenceNames[static_cast<size_t>(evidence)]; }

std::vector<std::string_view> EvidenceSet::Names() const {
  std::vector<std::string_view> names;
  for (uint64_t left = bits_; left != 0; left &= left - 1)
    names.emplace_back(kEvidenceNames[std::countr_zero(left)]);
  return names;
}

}  // namespace truestack
