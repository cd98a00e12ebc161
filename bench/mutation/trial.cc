#include "bench/mutation/trial.h"

#include <fmt/format.h>

#include <algorithm>
#include <fstream>
#include <nlohmann/json.hpp>
#include <set>

#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "bench/mutation/mutants.h"
#include "bench/mutation/readelf_rules.h"
#include "generators/recorder/guest/qemu_process.h"
#include "generators/witnesses/gdb_session.h"
#include "unwind/io/embedded_file.h"
#include "unwind/io/status_macros.h"
#include "unwind/io/temporary_directory.h"
#include "unwind/io/text_file.h"

namespace truestack {
std::vector<EmbeddedFile> EmbeddedMutationBuilds();
}

namespace truestack::bench {
namespace {

using Words = std::vector<std::string>;

// The size of each ABI's red zone, and the registers that it has a function keep, as gdb names
// them.
std::string AbiOf(std::string_view arch) {
  const auto range = [](const char* prefix, int first, int last) {
    std::string names;
    for (int number = first; number <= last; ++number)
      names += fmt::format(" {}{}", prefix, number);
    return names;
  };
  const std::map<std::string_view, std::string> names = {
      {"i686", "0 esp ebx ebp esi edi"},
      {"x86_64", "128 rsp rbx rbp" + range("r", 12, 15)},
      {"armv7", "0 sp" + range("r", 4, 11) + range("s", 16, 31)},
      {"aarch64", "0 sp" + range("x", 19, 29) + range("d", 8, 15)},
      {"s390x", "0 r15" + range("r", 6, 13) + range("f", 8, 15)},
      {"riscv64", "0 sp fp" + range("s", 1, 11) + range("fs", 0, 11)},
      {"ppc64le", "288 r1" + range("r", 14, 31) + range("f", 14, 31)}};
  return names.at(arch);
}

absl::StatusOr<std::string> OutputOf(const Words& command) {
  ASSIGN_OR_RETURN(const CommandResult result, RunCommand(command));
  if (result.exit_code != 0)
    return absl::InternalError(command.front() + " failed:\n" + result.errors);
  return result.output;
}

absl::Status Save(const std::string& path, const std::string& text) {
  return (std::ofstream(path) << text << std::flush)
             ? absl::OkStatus()
             : absl::UnavailableError(path + ": cannot be written");
}

using Findings = std::vector<std::string>;  // The function of each.

absl::StatusOr<Findings> Audit(const std::string& mode, const std::string& program) {
  ASSIGN_OR_RETURN(const CommandResult result,
                   RunCommand({"./truestack", "audit", "--json", mode, program}));
  const auto report = nlohmann::json::parse(result.output, nullptr, /*allow_exceptions=*/false);
  if (result.exit_code > 1 || report.is_discarded() || !report.at("problems").empty())
    return absl::InternalError("the audit of " + program + " failed:\n" + result.errors);
  Findings findings;
  for (const auto& finding : report.at("findings")) findings.push_back(finding.at("function"));
  return findings;
}

// A function and its cold part are one.
bool HasFindingIn(std::string_view function, const Findings& findings) {
  const auto whole = [](std::string_view name) { return name.substr(0, name.find(".cold")); };
  return std::ranges::any_of(findings,
                             [&](const std::string& one) { return whole(one) == whole(function); });
}

class Laboratory {
 public:
  Laboratory(uint64_t seed, const std::string& directory)
      : seed_(seed),
        dice_(~seed),
        arch_(*Architectures()[seed % Architectures().size()]),
        original_(fmt::format("{}/seed{}", directory, seed)) {
    // Bazel puts the pinned compilers beside the folder in which it starts us.
    const std::string table = absl::StrReplaceAll(
        std::string(EmbeddedMutationBuilds().front().contents), {{"$PINNED", ".."}});
    std::vector<Words> builds;
    for (const absl::string_view line : absl::StrSplit(table, '\n')) {
      if (Words words = absl::StrSplit(line, ' '); words[0] == arch_.name)
        builds.push_back(std::move(words));
    }
    const Words& build = dice_.Pick(builds);
    trial_ = {build[0], build[1]};
    tools_ = build[2];
    compiler_.assign(build.begin() + 3, build.end());
  }

  absl::StatusOr<Trial> Run(int mutants) && {
    RETURN_IF_ERROR(Save(original_ + ".c", RandomProgram(seed_)));
    ASSIGN_OR_RETURN(const std::string assembly,
                     OutputOf(Joined(compiler_, {"-S", original_ + ".c", "-o", "-"})));
    RETURN_IF_ERROR(Link(assembly, original_));
    ASSIGN_OR_RETURN(guest_, PrepareGuest({.command = {original_}}));
    ASSIGN_OR_RETURN(rules_, RulesOf(original_));
    ASSIGN_OR_RETURN(findings_, Audit("--", original_));
    ASSIGN_OR_RETURN(static_findings_, Audit("--static", original_));
    RETURN_IF_ERROR(LearnWhatRuns());

    const Mutator mutator(assembly, arch_.word_size);
    std::set<std::string> tried;
    for (int rolls = 0; trial_.mutants < mutants && rolls < 20 * mutants; ++rolls) {
      const std::optional<Mutant> mutant = mutator.Roll(dice_);
      if (!mutant || !tried.insert(mutant->change).second) continue;
      // Where the compiler's own table is wrong, a finding would prove nothing.
      if (!HasFindingIn(mutant->function, findings_) &&
          !HasFindingIn(mutant->function, static_findings_))
        RETURN_IF_ERROR(Try(*mutant));
    }
    RETURN_IF_ERROR(AskGdb());
    return std::move(trial_);
  }

 private:
  // At fixed addresses, so that readelf's, QEMU's and gdb's are the same.
  absl::Status Link(const std::string& assembly, const std::string& program) const {
    RETURN_IF_ERROR(Save(program + ".s", assembly));
    return OutputOf(Joined(compiler_,
                           {"-no-pie", "-Wl,--fatal-warnings", program + ".s", "-o", program}))
        .status();
  }

  absl::StatusOr<ReadelfRules> RulesOf(const std::string& program) const {
    ASSIGN_OR_RETURN(const CommandResult rows,
                     RunCommand({tools_ + "readelf", "--debug-dump=frames-interp", program}));
    ASSIGN_OR_RETURN(const CommandResult raw,
                     RunCommand({tools_ + "readelf", "--debug-dump=frames", program}));
    return ReadelfRules(rows.output, raw.output);
  }

  // QEMU translates an instruction just before it first runs.
  absl::Status LearnWhatRuns() {
    const std::string log = original_ + ".log";
    RETURN_IF_ERROR(
        OutputOf(QemuCommand(guest_, {"-singlestep", "-d", "in_asm", "-D", log}).arguments)
            .status());
    ASSIGN_OR_RETURN(const std::vector<std::string> lines, ReadLines(log));
    for (const std::string& line : lines) {
      if (line.starts_with("0x")) ran_.insert(std::stoull(line, nullptr, 16));
    }
    return ran_.empty() ? absl::InternalError(log + ": QEMU listed no instruction")
                        : absl::OkStatus();
  }

  absl::Status Try(const Mutant& mutant) {
    const std::string program = fmt::format("{}.{}", original_, trial_.mutants);
    // An assembler or a linker refuses a few, such as a restore of a state that was not remembered.
    if (!Link(mutant.assembly, program).ok()) return absl::OkStatus();
    ++trial_.mutants;
    ASSIGN_OR_RETURN(const ReadelfRules rules, RulesOf(program));
    std::vector<uint64_t> changed;
    std::ranges::copy_if(ran_, std::back_inserter(changed), [&](uint64_t address) {
      return rules.At(address) != rules_->At(address);
    });
    ASSIGN_OR_RETURN(const Findings findings, Audit("--", program));
    if (changed.empty()) {
      trial_.false_alarms += findings.size() > findings_.size() ? 1 : 0;
      return absl::OkStatus();
    }
    ASSIGN_OR_RETURN(const Findings static_findings, Audit("--static", program));
    trial_.outcomes.push_back(
        {mutant.operation,
         fmt::format("{} ({}-{}), {}, {}\n    at {:#x}: {}\n    became {}",
                     program.substr(program.rfind('/') + 1), trial_.arch, trial_.variant,
                     mutant.function, mutant.change, changed[0], rules_->At(changed[0]),
                     rules.At(changed[0])),
         HasFindingIn(mutant.function, findings), HasFindingIn(mutant.function, static_findings)});
    programs_.push_back(program);
    questions_ += fmt::format("{} {} {:#x}\n", program, mutant.function, fmt::join(changed, " "));
    return absl::OkStatus();
  }

  absl::Status AskGdb() {
    if (programs_.empty()) return absl::OkStatus();
    RETURN_IF_ERROR(Save(original_ + ".questions", AbiOf(arch_.name) + "\n" + questions_));
    // A socket's path is at most 107 bytes long.
    ASSIGN_OR_RETURN(const auto sockets, TemporaryDirectory::Create("/tmp"));
    ASSIGN_OR_RETURN(const CommandResult gdb, RunUnderGdb(guest_, sockets->path() + "/stub",
                                                          "bench/mutation/compare_with_gdb.py"));
    const auto says = [&](const std::string& line) {
      return gdb.output.find(line + "\n") != std::string::npos;
    };
    if (!says("all are compared")) return absl::InternalError("gdb failed: " + gdb.errors);
    for (size_t i = 0; i < programs_.size(); ++i)
      trial_.outcomes[i].misleads_gdb = says("misleads: " + programs_[i]);
    return absl::OkStatus();
  }

  const uint64_t seed_;
  Dice dice_;
  const Architecture& arch_;
  const std::string original_;
  std::string tools_;  // The prefix of their names.
  Words compiler_;

  Guest guest_ = {};
  std::optional<ReadelfRules> rules_;
  Findings findings_;
  Findings static_findings_;
  std::set<uint64_t> ran_;

  Trial trial_;
  Words programs_;  // Of the outcomes.
  std::string questions_;
};

}  // namespace

absl::StatusOr<Trial> RunTrial(uint64_t seed, int mutants, const std::string& directory) {
  return Laboratory(seed, directory).Run(mutants);
}

}  // namespace truestack::bench
