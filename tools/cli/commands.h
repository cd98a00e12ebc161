// The commands of `truestack`.
#pragma once

#include <memory>

#include "tools/cli/command.h"

namespace truestack::cli {

std::unique_ptr<Command> MakeDemoCommand();
std::unique_ptr<Command> MakeRecordCommand();
std::unique_ptr<Command> MakeCheckCommand();
std::unique_ptr<Command> MakeScriptCommand();
std::unique_ptr<Command> MakeInfoCommand();
std::unique_ptr<Command> MakeExplainCommand();
std::unique_ptr<Command> MakeReproCommand();
std::unique_ptr<Command> MakeSizeCommand();
std::unique_ptr<Command> MakeConvertCommand();
std::unique_ptr<Command> MakeFetchPeersCommand();

}  // namespace truestack::cli
