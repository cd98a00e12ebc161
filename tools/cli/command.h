// The commands of `truestack`, and what they share: their flags' declarations, exit codes and
// messages. A command turns flags into a library's options, and its result into an exit code.
//
// CLI11 takes long to compile, so only main.cc includes it.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "absl/status/statusor.h"

namespace truestack::cli {

// The Debian package asks the program for it.
inline constexpr std::string_view kVersion = "0.1.0";
inline constexpr std::string_view kPurpose =
    "Is this stack trace right? Records true call stacks under QEMU, and unwinds perf.data.";

enum ExitCode : uint8_t { kSuccess = 0, kCheckFailed = 1, kUnusable = 2 };

struct Flag {
  std::string names;  // Such as "-i,--input". With no dash, it takes the words after the flags.
  std::string value_name;
  std::string help;
  // A vector takes a flag that may be repeated.
  std::variant<bool*, uint64_t*, std::optional<uint64_t>*, double*, std::optional<double>*,
               std::string*, std::optional<std::string>*, std::vector<std::string>*>
      value;
  // With it, the words after the flags are files and no command, so flags may follow them.
  bool names_files = false;
  std::vector<std::string> choices;  // What a shell offers as its value.

  std::vector<std::string> Names() const;
  bool is_positional() const { return !names.starts_with('-'); }
  bool takes_value() const { return !std::holds_alternative<bool*>(value); }
};

class Command {
 public:
  virtual ~Command() = default;

  struct Help {
    std::string name;
    std::string summary;
    std::string example;
  };
  virtual Help help() const = 0;
  // They point into this object.
  virtual std::vector<Flag> Flags() = 0;
  virtual absl::StatusOr<ExitCode> Run() = 0;
};

// One line on stderr, whatever the text holds.
void PrintMessage(std::string_view text);
void PrintWarning(const std::string& text);

// Writes to stdout.
absl::Status Print(std::string_view text);

using CommandMaker = std::unique_ptr<Command>();

CommandMaker MakeDemoCommand, MakeAuditCommand, MakeRecordCommand, MakeCheckCommand,
    MakeScriptCommand, MakeReportCommand, MakeInfoCommand, MakeExplainCommand, MakeReproCommand,
    MakeSizeCommand, MakeConvertCommand, MakeDoctorCommand, MakeFetchPeersCommand;

// In the order of --help. A program links either host_commands.cc or board_commands.cc.
std::vector<CommandMaker*> CommandsOfThisBuild();
// Those, and the commands that describe them.
std::vector<std::unique_ptr<Command>> MakeCommands();

}  // namespace truestack::cli
