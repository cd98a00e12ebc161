// Rules for code in which calls and returns do not mean what they do elsewhere: retpolines, calls
// through the alternate link register, and setcontext. Tables seldom describe any of these rightly.
#pragma once

#include "absl/functional/function_ref.h"
#include "unwind/engine/code/module_code.h"

namespace truestack {

// Nothing for ordinary code. `entry` is the table's, if any. `ordinary` gives the answer that the
// other sources have for a point.
std::optional<Rule> RuleOfDetour(ModuleCode& code, const std::optional<TableEntry>& entry,
                                 const CodePoint& point,
                                 absl::FunctionRef<Rule(const CodePoint&)> ordinary);
std::optional<FrameLinks> LinksOfDetour(ModuleCode& code, const std::optional<TableEntry>& entry,
                                        const CodePoint& point,
                                        absl::FunctionRef<FrameLinks(const CodePoint&)> ordinary);

// A coroutine that has finished jumps into setcontext, with LR left over from some call that has
// returned. And where longjmp has no known entry, nothing else shows that it has loaded LR.
// So in those two LR is believed only if it follows a call to that very function.
bool MayHaveStaleLr(ModuleCode& code, const CodePoint& point);

}  // namespace truestack
