// The commands of `truestack`.
#pragma once

#include <memory>

#include "tools/cli/command.h"

namespace truestack::cli {

using CommandMaker = std::unique_ptr<Command>();

CommandMaker MakeDemoCommand, MakeRecordCommand, MakeCheckCommand, MakeScriptCommand,
    MakeInfoCommand, MakeExplainCommand, MakeReproCommand, MakeSizeCommand, MakeConvertCommand,
    MakeDoctorCommand, MakeFetchPeersCommand;

// In the order of --help. A program links either host_commands.cc or board_commands.cc.
std::vector<CommandMaker*> CommandsOfThisBuild();

}  // namespace truestack::cli
