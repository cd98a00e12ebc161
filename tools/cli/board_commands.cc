// The commands that need neither QEMU nor a peer, for a build that runs on a board.
#include "tools/cli/command.h"

namespace truestack::cli {

std::vector<CommandMaker*> CommandsOfThisBuild() {
  return {MakeScriptCommand,  MakeReportCommand, MakeInfoCommand,
          MakeExplainCommand, MakeReproCommand,  MakeConvertCommand};
}

}  // namespace truestack::cli
