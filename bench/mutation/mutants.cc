#include "bench/mutation/mutants.h"

#include <fmt/format.h>

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "unwind/io/text_file.h"

namespace truestack::bench {
namespace {

std::vector<std::string> WordsOf(const std::string& line) {
  return absl::StrSplit(line, absl::ByAnyChar(" \t,"), absl::SkipEmpty());
}

bool IsBorder(std::string_view line) {
  return line.starts_with(".cfi_startproc") || line.starts_with(".cfi_endproc");
}

bool SetsRule(std::string_view line) {
  const auto is = [&](const char* name) { return line.starts_with(name); };
  return is(".cfi_") && !IsBorder(line) && !is(".cfi_sections") && !is(".cfi_personality") &&
         !is(".cfi_lsda");
}

bool IsLabel(std::string_view line) { return TakeWord(line).ends_with(':'); }

bool IsInstruction(std::string_view line) {
  return !line.empty() && absl::ascii_isalpha(line.front()) && !IsLabel(line);
}

}  // namespace

Mutator::Mutator(std::string_view assembly, int word_size) : word_size_(word_size) {
  std::string function;
  std::string label;
  ForEachLine(assembly, [&](std::string_view line) {
    if (IsLabel(line) && !line.starts_with('.')) label = line.substr(0, line.find(':'));
    // GCC names the cold part of a function just after it has started its table.
    if (line.starts_with(".cfi_startproc") || label.find(".cold") != std::string::npos)
      function = label;
    if (SetsRule(line)) directives_.push_back({lines_.size(), function});
    lines_.emplace_back(line);
    if (line.starts_with(".cfi_offset")) saved_registers_.push_back(WordsOf(lines_.back())[1]);
  });
}

// Over one to three instructions, within its function.
std::optional<size_t> Mutator::PlaceToMoveTo(size_t line, Dice& dice) const {
  const int step = dice.OneIn(2) ? 1 : -1;
  for (uint64_t left = 1 + dice.Below(3); left > 0; left -= IsInstruction(lines_[line]) ? 1 : 0) {
    line += step;
    if (IsBorder(lines_[line])) return std::nullopt;
  }
  return line;
}

std::optional<std::string> Mutator::Changed(const std::string& directive, Dice& dice) const {
  std::vector<std::string> words = WordsOf(directive);
  const std::string name = words.front();
  if (words.size() == 1 || name == ".cfi_escape") return std::nullopt;
  const bool has_register = name != ".cfi_def_cfa_offset" && name != ".cfi_adjust_cfa_offset";
  const bool has_offset = name.ends_with("offset") || name == ".cfi_def_cfa";
  if (int64_t offset = 0;
      has_offset && (!has_register || dice.OneIn(2)) && absl::SimpleAtoi(words.back(), &offset)) {
    words.back() =
        std::to_string(offset + word_size_ * dice.Pick(std::array<int64_t, 4>{-2, -1, 1, 2}));
  } else if (has_register && !saved_registers_.empty()) {
    words[1] = dice.Pick(saved_registers_);
  }
  if (words == WordsOf(directive)) return std::nullopt;
  return name + " " + absl::StrJoin(words.begin() + 1, words.end(), ", ");
}

std::optional<Mutant> Mutator::Roll(Dice& dice) const {
  if (directives_.empty()) return std::nullopt;
  const auto& [line, function] = dice.Pick(directives_);
  Mutant mutant = {function, dice.Pick(std::array{"drop", "move", "change"}),
                   fmt::format("line {}: {}", line + 1, lines_[line])};
  std::vector<std::string> lines = lines_;
  lines[line] = "";
  if (mutant.operation == "drop") {
    mutant.change += " was dropped";
  } else if (mutant.operation == "move") {
    const std::optional<size_t> place = PlaceToMoveTo(line, dice);
    if (!place) return std::nullopt;
    lines.insert(lines.begin() + *place + (*place > line ? 1 : 0), lines_[line]);
    mutant.change += fmt::format(" was moved past line {}", *place + 1);
  } else {
    const std::optional<std::string> changed = Changed(lines_[line], dice);
    if (!changed) return std::nullopt;
    lines[line] = *changed;
    mutant.change += " became " + *changed;
  }
  mutant.assembly = absl::StrJoin(lines, "\n") + "\n";
  return mutant;
}

}  // namespace truestack::bench
