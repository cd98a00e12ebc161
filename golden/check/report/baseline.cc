#include "golden/check/report/baseline.h"

#include <fmt/format.h>

#include <filesystem>

#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "unwind/io/status_macros.h"
#include "unwind/io/text_file.h"
#include "unwind/output/escape.h"

namespace truestack {
namespace {

constexpr uint64_t kVersion = 2;
constexpr uint64_t kMaxBytes = 64 << 20;
constexpr uint64_t kMaxCount = uint64_t{1} << 56;  // So that sums do not overflow.

using Words = std::vector<std::string>;

constexpr std::array kMissLevels = {Grades::kIncomplete, Grades::kSilent, Grades::kWrong};

std::string TextOf(const Grades& grades) { return absl::StrJoin(grades.counts, "/"); }

std::string TextOf(const Baseline::Section& section) {
  std::string text;
  for (const auto& [key, reason] : section.causes)
    text += fmt::format("cause {} {} {}\n", NameOf(reason), key.module, key.function);
  for (const auto& [key, score] : section.functions) {
    text += score.samples.total() == 0
                ? "exact"
                : fmt::format("counts {} {}", TextOf(score.samples), TextOf(score.instructions));
    text += fmt::format(" {} {}\n", key.module, key.function);
  }
  return text;
}

bool Parse(const std::string& text, Grades& grades) {
  const Words counts = absl::StrSplit(text, '/');
  if (counts.size() != grades.counts.size()) return false;
  for (size_t i = 0; i < counts.size(); ++i) {
    if (!absl::SimpleAtoi(counts[i], &grades.counts[i]) || grades.counts[i] > kMaxCount)
      return false;
  }
  return true;
}

class Parser {
 public:
  explicit Parser(uint64_t version) : file_{{Baseline()}, /*ends_at_exec=*/version == 1} {}

  // Returns what is wrong with the line, or "".
  std::string_view Read(const Words& words) {
    const std::string& kind = words[0];
    if (has_ended_) return "there is more after `end`";
    has_ended_ = kind == "end" && words.size() == 1;
    const bool starts_another =
        kind == "arch" && words.size() == 2 && !file_.ends_at_exec && !current().arch.empty();
    if (has_ended_ || starts_another) {
      if (current().arch.empty() || current().capture.empty() || section_ == nullptr)
        return "`arch`, `capture` or `unwinder` is missing";
      if (has_ended_) return "";
      if (std::ranges::count(file_.architectures, words[1], &Baseline::arch) > 0)
        return "it is given twice";
      file_.architectures.emplace_back();
      section_ = nullptr;
    }
    if ((kind == "arch" || kind == "capture") && words.size() == 2) {
      std::string& field = kind == "arch" ? current().arch : current().capture;
      return std::exchange(field, words[1]).empty() ? "" : "it is given twice";
    }
    if (kind == "unwinder" && words.size() == 2) {
      const auto [section, is_new] = current().unwinders.try_emplace(words[1]);
      section_ = &section->second;
      return is_new ? "" : "the unwinder is given twice";
    }
    if (kind != "exact" && kind != "counts" && kind != "cause") return "it is of no known kind";
    return section_ == nullptr ? "it comes before any `unwinder`" : ReadFunction(words);
  }

  bool has_ended() const { return has_ended_; }
  BaselineFile Take() { return std::move(file_); }

 private:
  Baseline& current() { return file_.architectures.back(); }

  std::string_view ReadFunction(const Words& words) {
    const std::string& kind = words[0];
    const size_t module = kind == "counts" ? 3 : kind == "cause" ? 2 : 1;
    if (words.size() < module + 2) return "it has too few words";
    const FunctionKey key = {words[module],
                             absl::StrJoin(words.begin() + module + 1, words.end(), " ")};
    if (kind == "cause") {
      const std::optional<Reason> reason = ReasonNamed(words[1]);
      if (reason) section_->causes.insert({key, *reason});
      return reason ? "" : "the reason is not known";
    }
    FunctionScore score;
    if (kind == "counts" &&
        !(Parse(words[1], score.samples) && Parse(words[2], score.instructions)))
      return "counts look like 12/3/0/0";
    return section_->functions.emplace(key, score).second ? "" : "the function is given twice";
  }

  BaselineFile file_;
  Baseline::Section* section_ = nullptr;
  bool has_ended_ = false;
};

absl::StatusOr<uint64_t> ReadVersion(const std::string& path, const Words& first) {
  uint64_t version = 0;
  if (first.size() < 3 || first[0] != "truestack" || first[1] != "baseline" ||
      !absl::SimpleAtoi(first[2], &version) || version == 0) {
    return absl::InvalidArgumentError(path + ": not a baseline; --write-baseline writes one");
  }
  if (version <= kVersion) return version;
  return absl::InvalidArgumentError(
      fmt::format("{}: baseline format {} needs a newer truestack", path, version));
}

bool HasMoreMisses(const Grades& a, const Grades& b) {
  return std::ranges::any_of(kMissLevels, [&](int at) { return a.AtLeast(at) > b.AtLeast(at); });
}

// A function that grows has more misses, and one that shrinks a larger share. Neither is worse.
bool HasMoreAndLargerShare(const Grades& a, const Grades& b) {
  const auto share = [](const Grades& grades, int at) {
    return static_cast<double>(grades.AtLeast(at)) / std::max<uint64_t>(grades.total(), 1);
  };
  return std::ranges::any_of(kMissLevels, [&](int at) {
    return a.AtLeast(at) > b.AtLeast(at) && share(a, at) > share(b, at);
  });
}

// Whether misses have taken the place of more than `slack` instructions that were better.
bool HasLostGround(const Grades& after, const Grades& before, uint64_t slack) {
  return std::ranges::any_of(kMissLevels, [&](int at) {
    return after.AtLeast(at) > before.AtLeast(at) &&
           after.total() - after.AtLeast(at) + slack < before.total() - before.AtLeast(at);
  });
}

bool IsOfProgram(const FunctionKey& key) {
  return key.module == kProgram || !(key.module.ends_with(".so") || key.module.starts_with('['));
}

bool HasOnlyKnownCauses(const FunctionScore& score, const Baseline::Section& baseline) {
  return std::ranges::all_of(
      score.culprits, [&](const auto& culprit) { return baseline.causes.contains(culprit.first); });
}

// For a function that ran other instructions than before, or for other callers.
bool IsWorseThoughChanged(const FunctionKey& key, const FunctionScore& after,
                          const Baseline::Section& baseline) {
  const Grades& before = baseline.functions.at(key).instructions;
  if (!HasMoreAndLargerShare(after.instructions, before)) return false;
  if (before.missed() == 0 || !HasOnlyKnownCauses(after, baseline)) return true;
  // It stands for many functions, some of which run or not by chance.
  if (key.function == kUnnamed && !IsOfProgram(key))
    return HasLostGround(after.instructions, before, before.total() / 100);
  // Each further instruction under a wrong table is a new mistake. Other causes cover whatever
  // code is there.
  const bool has_wrong_table = after.culprits.contains({key, Reason::kWrongTable});
  return has_wrong_table || HasLostGround(after.instructions, before, 0);
}

std::optional<FunctionChange::Kind> ChangeOf(const FunctionKey& key, const FunctionScore& after,
                                             const Baseline::Section& baseline) {
  const FunctionScore& before = baseline.functions.at(key);
  if (after.samples.total() == before.samples.total() &&
      after.instructions.total() == before.instructions.total()) {
    if (HasMoreMisses(after.samples, before.samples)) return FunctionChange::kWorse;
    if (HasMoreMisses(before.samples, after.samples)) return FunctionChange::kBetter;
  } else if (!IsLoader(key)) {
    if (IsWorseThoughChanged(key, after, baseline)) return FunctionChange::kWorse;
    if (HasMoreAndLargerShare(before.instructions, after.instructions))
      return FunctionChange::kBetter;
  }
  return std::nullopt;
}

uint64_t SizeOf(const FunctionChange& change) {
  return (change.after ? change.after : change.before)->samples.missed();
}

// Gives each of `added` that `fits` a function in `removed` that function's place.
template <typename Fits>
void FindRenamed(std::vector<FunctionChange>& added, FunctionScores& removed, const Fits& fits) {
  for (FunctionChange& change : added) {
    if (change.kind == FunctionChange::kRenamed) continue;
    auto old = removed.lower_bound({change.key.module, ""});
    for (; old != removed.end() && old->first.module == change.key.module; ++old) {
      if (!fits(change, old->second)) continue;
      change.kind = FunctionChange::kRenamed;
      change.before = old->second;
      change.old_name = old->first.function;
      removed.erase(old);
      break;
    }
  }
}

}  // namespace

Baseline::Section SectionOf(const FunctionScores& functions) {
  Baseline::Section section;
  for (const auto& [key, score] : functions) {
    FunctionScore& kept = section.functions[key];
    if (score.samples.missed() > 0 || IsLoader(key)) kept = {score.samples, score.instructions};
    for (const auto& [culprit, samples] : score.culprits) section.causes.insert(culprit);
  }
  return section;
}

std::vector<std::string> BaselineNames(const std::vector<std::string>& unwinders) {
  const auto shortened = [](const std::string& name) {
    const size_t slash = name.rfind('/');
    if (name.find(':') == std::string::npos) return name.substr(0, name.find('@'));
    return slash == std::string::npos ? name
                                      : name.substr(0, name.find(':') + 1) + name.substr(slash + 1);
  };
  std::vector<std::string> names;
  for (const std::string& name : unwinders) {
    const bool is_unique = std::ranges::count(unwinders, shortened(name), shortened) == 1;
    names.push_back(Printable(is_unique ? shortened(name) : name, " "));
  }
  return names;
}

std::string FormatBaseline(std::vector<Baseline> architectures) {
  std::string text = fmt::format(
      "truestack baseline {}\n"
      "# counts SAMPLES INSTRUCTIONS MODULE FUNCTION, each as exact/incomplete/silent/wrong",
      kVersion);
  // Which comes first in a run may be chance.
  std::ranges::sort(architectures, {}, &Baseline::arch);
  for (const Baseline& baseline : architectures) {
    text += fmt::format("\narch {}\ncapture {}\n", baseline.arch, baseline.capture);
    for (const auto& [name, section] : baseline.unwinders)
      text += fmt::format("\nunwinder {}\n{}", name, TextOf(section));
  }
  return text + "\nend\n";
}

absl::StatusOr<BaselineFile> ReadBaseline(const std::string& path) {
  std::error_code error;
  if (std::filesystem::file_size(path, error) > kMaxBytes && !error)
    return absl::InvalidArgumentError(path + ": a baseline may be 64 MiB at most");
  ASSIGN_OR_RETURN(const Words lines, ReadLines(path));
  const auto is_ignored = [](const std::string& line) { return line.empty() || line[0] == '#'; };
  const size_t first = std::ranges::find_if_not(lines, is_ignored) - lines.begin();
  ASSIGN_OR_RETURN(
      const uint64_t version,
      ReadVersion(path,
                  first == lines.size() ? Words() : Words(absl::StrSplit(lines[first], ' '))));
  Parser parser(version);
  for (size_t i = first + 1; i < lines.size(); ++i) {
    if (is_ignored(lines[i])) continue;
    const std::string_view problem = Printable(lines[i]) == lines[i]
                                         ? parser.Read(absl::StrSplit(lines[i], ' '))
                                         : "it is not text";
    if (!problem.empty()) {
      return absl::InvalidArgumentError(
          fmt::format("{}:{}: the baseline is damaged at this line: {}", path, i + 1, problem));
    }
  }
  if (!parser.has_ended())
    return absl::InvalidArgumentError(path + ": the baseline is cut short: it has no `end`");
  return parser.Take();
}

std::string_view NameOf(FunctionChange::Kind kind) {
  return std::array{"worse", "better", "new", "renamed", "removed"}[kind];
}

std::vector<FunctionChange> Compare(const Baseline::Section& baseline, const FunctionScores& now) {
  std::vector<FunctionChange> changes;
  std::vector<FunctionChange> added;
  for (const auto& [key, after] : now) {
    if (const auto old = baseline.functions.find(key); old != baseline.functions.end()) {
      if (const std::optional<FunctionChange::Kind> kind = ChangeOf(key, after, baseline))
        changes.push_back({*kind, key, old->second, after});
    } else if (after.samples.missed() > 0 && !IsLoader(key)) {
      const bool is_known = HasOnlyKnownCauses(after, baseline);
      added.push_back({is_known ? FunctionChange::kNew : FunctionChange::kWorse, key, {}, after});
    }
  }

  FunctionScores removed;
  for (const auto& [key, before] : baseline.functions) {
    if (before.samples.missed() > 0 && !now.contains(key) && !IsLoader(key))
      removed.emplace(key, before);
  }
  FindRenamed(added, removed, [](const FunctionChange& change, const FunctionScore& old) {
    return change.after->instructions == old.instructions;
  });
  FindRenamed(added, removed, [](const FunctionChange& change, const FunctionScore& old) {
    return change.kind == FunctionChange::kWorse &&
           !HasMoreMisses(change.after->instructions, old.instructions);
  });
  changes.insert(changes.end(), added.begin(), added.end());
  for (const auto& [key, before] : removed)
    changes.push_back({FunctionChange::kRemoved, key, before});
  std::ranges::stable_sort(changes, [](const FunctionChange& a, const FunctionChange& b) {
    return a.kind != b.kind ? a.kind < b.kind : SizeOf(a) > SizeOf(b);
  });
  return changes;
}

std::set<std::string> ModulesNotRun(const Baseline::Section& baseline, const FunctionScores& now) {
  std::set<std::string> modules;
  for (const auto& [key, score] : baseline.functions) modules.insert(key.module);
  for (const auto& [key, score] : now) modules.erase(key.module);
  return modules;
}

}  // namespace truestack
