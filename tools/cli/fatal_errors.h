// Turns the failures that no status can carry into one line and exit code 2.
#pragma once

namespace truestack::cli {

// Those are a lack of memory, and a file that changes while it is being read.
void HandleFatalErrors();

}  // namespace truestack::cli
