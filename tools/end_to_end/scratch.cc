#include "tools/end_to_end/scratch.h"

#include <gtest/gtest.h>

#include <stdexcept>

namespace truestack {

Scratch::Scratch() : directory_(TemporaryDirectory::Create(testing::TempDir()).value()) {}

CommandResult Scratch::Run(const std::string& command_line) const {
  const std::string set_up = R"(export DATA=$PWD PATH=$PWD:$PATH HOME=$1; cd "$1" || exit; )";
  return RunCommand(
             {"bash", "-o", "pipefail", "-c", set_up + command_line, "bash", directory_->path()})
      .value();
}

std::string Scratch::Output(const std::string& command_line) const {
  const CommandResult result = Run(command_line);
  if (result.exit_code != 0) {
    throw std::runtime_error(command_line + "\nexited with " + std::to_string(result.exit_code) +
                             "\n" + result.output + result.errors);
  }
  return result.output;
}

}  // namespace truestack
