#include "golden/check/peers/unwinder_list.h"

#include <unistd.h>

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "golden/check/peers/capture_peers.h"
#include "golden/check/peers/in_process_libraries.h"
#include "golden/check/peers/json_peer.h"
#include "golden/check/peers/peer_process.h"
#include "golden/check/peers/printing_peer.h"
#include "unwind/io/child_process.h"
#include "unwind/io/input_files.h"
#include "unwind/io/status_macros.h"

namespace truestack {

namespace {

using Words = std::vector<std::string>;

// `command` is a program's path, or a program and its arguments with spaces between them.
absl::StatusOr<Words> FindCommand(const std::string& command) {
  Words words = {command};
  if (access(command.c_str(), F_OK) != 0) words = absl::StrSplit(command, ' ', absl::SkipEmpty());
  std::string& program = words.front();
  if (program.find('/') == std::string::npos)
    program = FindOnPath(program).value_or("./" + program);
  if (access(program.c_str(), X_OK) == 0) return words;
  return absl::NotFoundError(access(program.c_str(), F_OK) == 0
                                 ? program + " is not executable"
                                 : "no such program here or on PATH");
}

std::unique_ptr<Peer> StartCommand(const std::string& command, const PeerInput& input,
                                   Seconds patience) {
  const absl::StatusOr<Words> words = FindCommand(command);
  if (!words.ok()) return MakeAbsentPeer(words.status());
  return StartPrintingPeer("cmd:" + command, {Joined(*words, {input.recording})}, "unknown",
                           patience);
}

std::unique_ptr<Peer> StartJsonCommand(const std::string& command, const PeerInput& /*input*/,
                                       Seconds patience) {
  const absl::StatusOr<Words> words = FindCommand(command);
  if (!words.ok()) return MakeAbsentPeer(words.status());
  return StartJsonPeer("jsonl:" + command, {*words}, patience);
}

// A kind of unwinder that is the user's own. Its name is a prefix, and then a file or a command.
struct OwnKind {
  std::string_view prefix;
  const char* placeholder;
  std::unique_ptr<Peer> (*start)(const std::string&, const PeerInput&, Seconds);
};

constexpr OwnKind kOwnKinds[] = {{"lib:", "FILE.so", StartOwnLibrary},
                                 {"jsonl:", "PROGRAM", StartJsonCommand},
                                 {"cmd:", "PROGRAM", StartCommand}};

const OwnKind* OwnKindOf(std::string_view name) {
  const auto* kind = std::ranges::find_if(
      kOwnKinds, [&](const OwnKind& one) { return name.starts_with(one.prefix); });
  return kind == std::end(kOwnKinds) ? nullptr : kind;
}

// Another form of the engine is a name with an `adjust_engine`.
std::vector<Entrant> EngineForms() {
  return {
      Entrant(),
      {.name = "tables", .adjust_engine = UseTablesAlone},
  };
}

std::vector<Entrant> NamedEntrants(Seconds patience) {
  std::vector<Entrant> entrants = EngineForms();
  for (const CapturePeer& peer : CapturePeers()) {
    const auto start = [&peer, patience](const PeerInput& input) {
      absl::StatusOr<std::unique_ptr<Peer>> started = peer.start(input, peer.is_newest, patience);
      return started.ok() ? *std::move(started) : MakeAbsentPeer(started.status());
    };
    entrants.push_back({.name = peer.name, .start_peer = start, .needs_file = peer.needs_file});
  }
  for (const KnownLibrary& library : kKnownLibraries) {
    const auto start = [&library, patience](const PeerInput& input) {
      return StartKnownLibrary(library, input, patience);
    };
    entrants.push_back({.name = library.name, .start_peer = start, .runs_in_process = true});
  }
  return entrants;
}

absl::StatusOr<Entrant> EntrantNamed(const std::string& name, Seconds patience) {
  if (const OwnKind* kind = OwnKindOf(name); kind != nullptr && name != kind->prefix) {
    const std::string subject = name.substr(kind->prefix.size());
    NoteInputsOf(absl::StrSplit(subject, ' '));
    NoteInputsOf({subject});
    return Entrant{
        .name = name,
        .start_peer = [=](const PeerInput& input) { return kind->start(subject, input, patience); },
        .needs_file = kind->start == StartCommand,
        .runs_in_process = kind->start == StartOwnLibrary};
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
        OwnKindOf(word) != nullptr ||
        std::ranges::any_of(named, [&](const Entrant& one) { return IsNearly(word, one.name); });
    const bool in_command = !names.empty() && OwnKindOf(names.back()) != nullptr;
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

std::vector<std::string> KnownPeers() {
  std::vector<std::string> names;
  for (const Entrant& entrant : NamedEntrants({})) {
    if (entrant.start_peer) names.push_back(entrant.name);
  }
  return names;
}

std::string UnwinderNames() {
  std::string names;
  for (const Entrant& entrant : NamedEntrants({})) absl::StrAppend(&names, entrant.name, ",");
  for (const OwnKind& kind : kOwnKinds)
    absl::StrAppend(&names, std::string(kind.prefix), kind.placeholder, ",");
  return names.substr(0, names.size() - 1);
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
