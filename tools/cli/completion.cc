#include "tools/cli/completion.h"

#include <fmt/format.h>

#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"

namespace truestack::cli {
namespace {

bool TakesFile(const Flag& flag) { return flag.value_name.find("FILE") != std::string::npos; }
bool TakesDirectory(const Flag& flag) { return flag.value_name == "DIR"; }

// An empty reply falls back to the names of files.
std::string BashValueOf(const Flag& flag) {
  if (!flag.choices.empty()) return fmt::format("words='{}'", absl::StrJoin(flag.choices, " "));
  if (TakesFile(flag)) return "return";
  return TakesDirectory(flag) ? "compopt +o default -o dirnames; return"
                              : "compopt +o default; return";
}

std::string BashCase(Command& command) {
  std::string values;
  std::string names;
  std::string other_words;
  for (const Flag& flag : command.Flags()) {
    if (flag.is_positional()) {
      other_words = absl::StrJoin(flag.choices, " ");
      continue;
    }
    names += absl::StrJoin(flag.Names(), " ") + ' ';
    if (flag.takes_value())
      values +=
          fmt::format("        {}) {} ;;\n", absl::StrJoin(flag.Names(), "|"), BashValueOf(flag));
  }
  return fmt::format(R"(    {})
      case $previous in
{}        *) if [[ $current == -* ]]; then words='{}--help'; else words='{}'; fi ;;
      esac ;;
)",
                     command.help().name, values, names, other_words);
}

std::string ZshQuoted(const std::string& text) {
  return '\'' + absl::StrReplaceAll(text, {{"'", R"('\'')"}}) + '\'';
}

std::string ZshValueOf(const Flag& flag) {
  if (!flag.choices.empty()) return fmt::format("({})", absl::StrJoin(flag.choices, " "));
  if (TakesDirectory(flag)) return "_files -/";
  return TakesFile(flag) || flag.is_positional() ? "_files" : " ";
}

std::string ZshCase(Command& command) {
  std::string text = fmt::format("  {})\n    _arguments -S", command.help().name);
  for (const Flag& flag : command.Flags()) {
    const std::string value =
        flag.takes_value()
            ? fmt::format(":{}:{}", absl::StrReplaceAll(flag.value_name, {{":", "\\:"}}),
                          ZshValueOf(flag))
            : "";
    const std::string help = absl::StrReplaceAll(flag.help, {{"\\", "\\\\"}, {"]", "\\]"}});
    for (const std::string& name : flag.Names()) {
      // Any flag may be repeated, and a long one may have '=' before its value.
      const char* joint = flag.takes_value() && name.starts_with("--") ? "=" : "";
      text += " \\\n      " + ZshQuoted(flag.is_positional()
                                            ? '*' + value
                                            : fmt::format("*{}{}[{}]{}", name, joint, help, value));
    }
  }
  return text + " ;;\n";
}

}  // namespace

std::string BashCompletion(const std::vector<std::unique_ptr<Command>>& commands) {
  std::string names;
  std::string cases;
  for (const auto& command : commands) {
    names += command->help().name + ' ';
    cases += BashCase(*command);
  }
  return fmt::format(R"(# Written by `truestack completion bash`.
_truestack() {{
  local current=${{COMP_WORDS[COMP_CWORD]}} previous=${{COMP_WORDS[COMP_CWORD - 1]}} words=
  COMPREPLY=()
  # The words after -- are another program's.
  [[ " ${{COMP_WORDS[*]:0:COMP_CWORD}} " != *' -- '* ]] || return 0
  # Bash makes three words of --flag=value.
  if [[ $current == = ]]; then current=; fi
  if [[ $previous == = ]]; then previous=${{COMP_WORDS[COMP_CWORD - 2]}}; fi
  if ((COMP_CWORD == 1)); then
    words='{}--help --version'
  else
    case ${{COMP_WORDS[1]}} in
{}    esac
  fi
  mapfile -t COMPREPLY < <(compgen -W "$words" -- "$current")
}}
complete -o default -F _truestack truestack
)",
                     names, cases);
}

std::string ZshCompletion(const std::vector<std::unique_ptr<Command>>& commands) {
  std::string names;
  std::string cases;
  for (const auto& command : commands) {
    names += "    " + ZshQuoted(command->help().name + ':' + command->help().summary) + '\n';
    cases += ZshCase(*command);
  }
  return fmt::format(R"(#compdef truestack
# Written by `truestack completion zsh`.
if ((CURRENT == 2)); then
  local -a names=(
{}  )
  _describe command names
  return
fi
shift words
((CURRENT--))
case $words[1] in
{}esac
)",
                     names, cases);
}

}  // namespace truestack::cli
