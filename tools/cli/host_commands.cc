// Every command.
#include "tools/cli/command.h"

namespace truestack::cli {

std::vector<CommandMaker*> CommandsOfThisBuild() {
  return {MakeDemoCommand,      MakeAuditCommand,  MakeRecordCommand,  MakeCheckCommand,
          MakeScriptCommand,    MakeReportCommand, MakeInfoCommand,    MakeExplainCommand,
          MakeReproCommand,     MakeSizeCommand,   MakeConvertCommand, MakeDoctorCommand,
          MakeFetchPeersCommand};
}

}  // namespace truestack::cli
