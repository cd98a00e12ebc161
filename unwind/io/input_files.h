// The files that this process reads, so that no output takes the place of one. They go by inode,
// so a link or another spelling of the path is the same file.
#pragma once

#include <sys/stat.h>

#include <string>
#include <vector>

namespace truestack {

// Until this is called, nothing is remembered: a library's user may rewrite what it has read.
void ProtectInputs();

void NoteInput(const struct stat& file);
// Any file that a word of a command names, alone or after `=`.
void NoteInputsOf(const std::vector<std::string>& command);
// For one that the user asked to have updated.
void ForgetInput(const std::string& path);

bool IsInput(const struct stat& file);

}  // namespace truestack
