// Repairs tables. Hand-written ones lag behind their instructions or leave out an epilogue, and
// some that compilers and linkers write cover code that they do not describe.
//
// There are three stages, each costlier than the last. A new repair nearly always belongs in the
// second, in kRepairs.
#pragma once

#include "unwind/engine/code/module_code.h"
#include "unwind/engine/tables/unwind_table.h"

namespace truestack {

// 1. The entry's rule, less the slips that need no analysis to see. Stops with kNoRule if the entry
// does not describe the address after all.
Rule RuleWithoutSlips(ModuleCode& code, const TableEntry& entry, const CodePoint& point);

// What is wanted of a rule. A walk of the kernel's chain needs only the frame's links.
enum class RuleUse { kWholeRule, kLinks };

// 2. Applies the repairs that look at the code nearby.
Rule RepairedRule(ModuleCode& code, const TableEntry& entry, const CodePoint& point, Rule table,
                  RuleUse use);

// 3. Checks a rule against its whole function. That is slow, so it is for walks that went astray.
Rule RuleCheckedAgainstFunction(ModuleCode& code, const CodePoint& point, const Rule& table);

}  // namespace truestack
