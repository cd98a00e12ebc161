#include "golden/check/peers/unwinder_list.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "golden/check/blame/auditor.h"
#include "golden/check/peers/known_peers.h"
#include "unwind/io/input_files.h"
#include "unwind/io/status_macros.h"

namespace truestack {
namespace {

// Another form of the engine is a name with an `adjust_engine`.
std::vector<Entrant> EngineForms() {
  return {
      Entrant(),
      {.name = "tables", .adjust_engine = UseTablesAlone},
  };
}

std::vector<Entrant> NamedEntrants(Seconds patience) {
  std::vector<Entrant> entrants = EngineForms();
  for (const auto& [name, start] :
       {std::pair("libdw", &StartLibdw), std::pair("libunwind", &StartLibunwind),
        std::pair("perf", &StartPerf)}) {
    entrants.push_back(
        {.name = name,
         .start_peer = [start = start,
                        patience](const PeerInput& input) { return start(input, patience); },
         .needs_file = start == StartPerf});
  }
  return entrants;
}

absl::StatusOr<Entrant> EntrantNamed(const std::string& name, Seconds patience) {
  if (name.starts_with("cmd:") && name.size() > 4) {
    NoteInputsOf(absl::StrSplit(name.substr(4), ' '));
    NoteInputsOf({name.substr(4)});
    const auto start = [command = name.substr(4), patience](const PeerInput& input) {
      return StartCommand(command, input, patience);
    };
    return Entrant{.name = name, .start_peer = start, .needs_file = true};
  }
  for (const Entrant& entrant : NamedEntrants(patience)) {
    if (entrant.name == name) return entrant;
  }
  return absl::InvalidArgumentError(
      absl::StrCat("--unwinder: no unwinder '", name, "'; use some of ", UnwinderNames()));
}

// Whether they differ by at most one letter, or by two that are swapped.
bool IsNearly(std::string_view a, std::string_view b) {
  const size_t start = std::ranges::mismatch(a, b).in1 - a.begin();
  a.remove_prefix(start);
  b.remove_prefix(start);
  const size_t end = std::mismatch(a.rbegin(), a.rend(), b.rbegin(), b.rend()).first - a.rbegin();
  a.remove_suffix(end);
  b.remove_suffix(end);
  return std::max(a.size(), b.size()) <= 1 ||
         (a.size() == 2 && b.size() == 2 && a[0] == b[1] && a[1] == b[0]);
}

// A comma in a command is the command's own, unless an unwinder's name follows it, even
// misspelt. `\,` always is.
std::vector<std::string> SplitNames(const std::string& list) {
  const std::vector<Entrant> named = NamedEntrants({});
  std::vector<std::string> names;
  for (const absl::string_view part : absl::StrSplit(list, ',')) {
    const std::string word(absl::StripAsciiWhitespace(part));
    const bool is_name =
        word.starts_with("cmd:") ||
        std::ranges::any_of(named, [&](const Entrant& one) { return IsNearly(word, one.name); });
    const bool in_command = !names.empty() && names.back().starts_with("cmd:");
    const bool is_escaped = in_command && names.back().ends_with('\\');
    if (is_escaped) names.back().pop_back();
    // With no argument for it to be in, the word is more likely a name that is misspelt.
    if (is_escaped || (in_command && !is_name && names.back().find(' ') != std::string::npos)) {
      absl::StrAppend(&names.back(), ",", part);
    } else {
      names.emplace_back(absl::StripLeadingAsciiWhitespace(part));
    }
  }
  for (std::string& name : names) absl::StripTrailingAsciiWhitespace(&name);
  return names;
}

}  // namespace

std::string UnwinderNames() {
  std::string names;
  for (const Entrant& entrant : NamedEntrants({})) absl::StrAppend(&names, entrant.name, ",");
  return names + "cmd:PROGRAM";
}

absl::StatusOr<std::vector<Entrant>> ParseUnwinders(const std::string& list,
                                                    std::chrono::duration<double> patience) {
  if (!(patience.count() > 0))
    return absl::InvalidArgumentError("--peer-timeout: expected a time above 0");
  std::vector<Entrant> entrants;
  for (const std::string& name : SplitNames(list)) {
    if (std::ranges::find(entrants, name, &Entrant::name) != entrants.end())
      return absl::InvalidArgumentError("--unwinder: " + name + " is named twice");
    ASSIGN_OR_RETURN(entrants.emplace_back(), EntrantNamed(name, patience));
  }
  return entrants;
}

}  // namespace truestack
