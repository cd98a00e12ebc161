// Scripts that complete the commands and their flags in a shell.
#pragma once

#include "tools/cli/command.h"

namespace truestack::cli {

std::string BashCompletion(const std::vector<std::unique_ptr<Command>>& commands);
std::string ZshCompletion(const std::vector<std::unique_ptr<Command>>& commands);

}  // namespace truestack::cli
