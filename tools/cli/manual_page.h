// The commands and their flags as truestack(1), in roff.
#pragma once

#include "tools/cli/command.h"

namespace truestack::cli {

std::string ManualPage(const std::vector<std::unique_ptr<Command>>& commands);

}  // namespace truestack::cli
