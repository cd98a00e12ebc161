// Sets up the process, parses the command line and runs one command.
#include <malloc.h>
#include <sys/resource.h>
#include <sys/uio.h>
#include <unistd.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <atomic>
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <new>
#include <string_view>

#include "tools/cli/command.h"
#include "unwind/io/descriptor.h"
#include "unwind/io/file_watch.h"
#include "unwind/io/input_files.h"

namespace truestack::cli {
namespace {

void AddFlag(CLI::App& app, const Flag& flag) {
  const auto add = [&]<typename Value>(Value* value) {
    if constexpr (std::is_same_v<Value, bool>) {
      CLI::Option* option = app.add_flag(flag.names, *value, flag.help);
      if (flag.names_files)
        option->trigger_on_parse()->each(
            [&app](const std::string&) { app.positionals_at_end(false); });
    } else {
      CLI::Option* option =
          app.add_option(flag.names, *value, flag.help)->type_name(flag.value_name);
      if constexpr (std::is_assignable_v<std::optional<double>&, Value>) {
        const auto is_signed = [](const std::string& text) {
          return text.find('-') == 0 ? "must not be negative" : "";
        };
        option->check(is_signed);
      }
      if (flag.is_positional()) {
        // The guest's own flags are not ours.
        app.positionals_at_end();
      } else if constexpr (std::is_same_v<Value, std::vector<std::string>>) {
        option->allow_extra_args(false);
      } else {
        option->take_last();
      }
    }
  };
  std::visit(add, flag.value);
}

int Main(int argc, char** argv) {
  CLI::App app(std::string(kPurpose), "truestack");
  app.set_version_flag("--version", "truestack " + std::string(kVersion));
  app.require_subcommand(0, 1);
  std::vector<std::pair<CLI::App*, std::unique_ptr<Command>>> commands;
  for (std::unique_ptr<Command>& command : MakeCommands()) {
    const Command::Help help = command->help();
    CLI::App* parser =
        app.add_subcommand(help.name, help.summary)->footer("Example:\n  " + help.example);
    // The flags of all commands together take milliseconds to add.
    if (std::find(argv, argv + argc, std::string_view(help.name)) == argv + argc) continue;
    for (const Flag& flag : command->Flags()) AddFlag(*parser, flag);
    commands.emplace_back(parser, std::move(command));
  }

  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& request_for_help) {
    return app.exit(request_for_help);
  } catch (const CLI::ParseError& error) {
    PrintMessage(std::string(error.what()) + "; see --help");
    return kUnusable;
  }
  for (const auto& [parser, command] : commands) {
    if (!parser->parsed()) continue;
    const absl::StatusOr<ExitCode> result = command->Run();
    if (!result.ok()) PrintMessage(std::string(result.status().message()));
    return result.value_or(kUnusable);
  }
  std::cerr << app.help();
  return kUnusable;
}

// `bazel run` starts a program among its runfiles, and paths on the command line are the user's. A
// script that has gone elsewhere since still has the variable, but means its own directory.
bool LeaveRunfiles() {
  const char* directory = std::getenv("BUILD_WORKING_DIRECTORY");
  std::error_code error;
  if (directory == nullptr ||
      std::filesystem::current_path(error).parent_path().extension() != ".runfiles") {
    return true;
  }
  std::filesystem::current_path(directory, error);
  if (error) PrintMessage(std::string(directory) + ": " + error.message());
  return !error;
}

// Allocates nothing and unwinds nothing. Unfinished output and temporary directories go away
// however the process ends.
[[noreturn]] void Fail(const char* subject, const char* rest) {
  static std::atomic_flag has_failed;
  while (has_failed.test_and_set()) pause();  // Another thread is saying why.
  const auto piece = [](const char* text) { return iovec{const_cast<char*>(text), strlen(text)}; };
  const iovec line[] = {piece("truestack: "), piece(subject), piece(rest)};
  [[maybe_unused]] const ssize_t written = writev(STDERR_FILENO, line, std::size(line));
  _exit(kUnusable);
}

// Turns the failures that no status can carry into one line and exit code 2.
void HandleFatalErrors() {
  std::set_new_handler([] { Fail("out of memory", "\n"); });
  HandleFileChanges([](const char* path) { Fail(path, ": changed while it was being read\n"); });
  // Each further arena would reserve 64 MiB of what is allowed.
  if (rlimit space{}; getrlimit(RLIMIT_AS, &space) == 0 && space.rlim_cur != RLIM_INFINITY)
    mallopt(M_ARENA_MAX, 1);
}

}  // namespace

}  // namespace truestack::cli

// NOLINTNEXTLINE(bugprone-exception-escape): only a broken invariant throws.
int main(int argc, char** argv) {
  truestack::ReserveStandardStreams();
  if (!truestack::cli::LeaveRunfiles()) return truestack::cli::kUnusable;
  // A file size limit is then an error to report, like a full disk.
  std::signal(SIGXFSZ, [](int) {});
  // If our caller ignores it, the kernel discards each child's status.
  std::signal(SIGCHLD, SIG_DFL);
  truestack::ProtectInputs();
  truestack::cli::HandleFatalErrors();
  return truestack::cli::Main(argc, argv);
}
