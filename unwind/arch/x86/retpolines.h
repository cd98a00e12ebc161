// Recognises the retpolines of GCC and clang, by the shape that Intel's "Retpoline: A Branch Target
// Injection Mitigation" gives them. These are the x86 answers to the questions in Idioms.
#pragma once

#include "unwind/arch/idioms.h"

namespace truestack::x86 {

std::optional<Retpoline> RetpolineAround(const Code& code, uint64_t address);
void FuseRetpoline(const Code& code, uint64_t address, DecodedInstruction& instruction);
bool HasRetpolineWithin(const Code& code, uint64_t start, uint64_t end);

}  // namespace truestack::x86
