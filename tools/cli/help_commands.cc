// The commands that describe all the others, from the same declarations that parse their flags.
#include "tools/cli/command.h"
#include "tools/cli/completion.h"
#include "tools/cli/manual_page.h"
#include "unwind/io/status_macros.h"

namespace truestack::cli {
namespace {

class CompletionCommand final : public Command {
 public:
  Help help() const override {
    return {"completion", "Print a script that completes these commands in a shell",
            "source <(truestack completion bash)"};
  }

  std::vector<Flag> Flags() override {
    return {{.names = "shell",
             .value_name = "SHELL",
             .help = "bash or zsh",
             .value = &shell_,
             .choices = {"bash", "zsh"}}};
  }

  absl::StatusOr<ExitCode> Run() override {
    if (shell_ != "bash" && shell_ != "zsh")
      return absl::InvalidArgumentError("completion needs the name of a shell: bash or zsh");
    const auto commands = MakeCommands();
    RETURN_IF_ERROR(Print(shell_ == "bash" ? BashCompletion(commands) : ZshCompletion(commands)));
    return kSuccess;
  }

 private:
  std::string shell_;
};

class ManualCommand final : public Command {
 public:
  Help help() const override {
    return {"manual", "Print the manual page, in roff", "truestack manual | man -l -"};
  }

  std::vector<Flag> Flags() override { return {}; }

  absl::StatusOr<ExitCode> Run() override {
    RETURN_IF_ERROR(Print(ManualPage(MakeCommands())));
    return kSuccess;
  }
};

}  // namespace

std::vector<std::unique_ptr<Command>> MakeCommands() {
  std::vector<std::unique_ptr<Command>> commands;
  for (CommandMaker* make : CommandsOfThisBuild()) commands.push_back(make());
  commands.push_back(std::make_unique<CompletionCommand>());
  commands.push_back(std::make_unique<ManualCommand>());
  return commands;
}

}  // namespace truestack::cli
