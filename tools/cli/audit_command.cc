// The flags of `audit`, in its four forms.
#include <sys/resource.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>

#include "golden/audit/report/reporter.h"
#include "golden/audit/run/collection.h"
#include "golden/audit/run/static_audit.h"
#include "tools/cli/guest_flags.h"
#include "unwind/io/child_process.h"
#include "unwind/io/status_macros.h"

namespace truestack::cli {
namespace {

void ShowFunctionsDone(size_t done, size_t total) {
  if (isatty(STDERR_FILENO) != 0)
    std::fprintf(stderr, done < total ? "\raudited %zu of %zu functions" : "\r\x1b[K", done, total);
}

// A test runner tells a crash from a failure.
ExitCode EndAs(const Ending& ending) {
  constexpr int kTimedOut = 124;  // As timeout(1) has it.
  if (ending.kind == Ending::kTimeout) return static_cast<ExitCode>(kTimedOut);
  if (ending.kind == Ending::kStatus) return static_cast<ExitCode>(ending.number);
  const int signal = static_cast<int>(ending.number);
  const rlimit no_core = {};
  setrlimit(RLIMIT_CORE, &no_core);
  std::signal(signal, SIG_DFL);
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);
  kill(getpid(), signal);
  return static_cast<ExitCode>(128 + signal);
}

class AuditCommand final : public Command {
 public:
  Help help() const override {
    return {"audit", "Prove a program's unwind tables right, against its execution or its code",
            "truestack audit -- ./my_test\n  truestack audit --static libmine.so"};
  }

  std::vector<Flag> Flags() override {
    return guest_.After({
        {"--module", "GLOB",
         "Audit the files with such a name; may be repeated (default: all but the system's)",
         &patterns_},
        {"--static", "", "Run nothing, and hold the tables of the files named to their code",
         &is_static_, /*names_files=*/true},
        {"--collect", "DIR", "Add the results to DIR, print nothing, and exit as the program did",
         &collection_},
        {"-i,--input", "DIR", "Report what --collect has added to DIR; may be repeated", &inputs_},
        {"--json", "", "Print the findings and the coverage as JSON", &report_.json},
        {"--junit", "FILE", "Write JUnit XML", &report_.junit},
        {"--sarif", "FILE", "Write SARIF, for code scanning", &report_.sarif},
        {"--html", "FILE", "Write a page that shows each finding in its source", &report_.html},
        {"--lcov", "FILE", "Write which lines were audited, as an lcov tracefile", &report_.lcov},
        {"--baseline", "FILE", "Accept the findings that this file lists", &report_.baseline},
        {"--write-baseline", "FILE", "Accept these findings, and write them as a baseline",
         &report_.write_baseline},
        {"--at-calls", "", "Ask only that the tables be right during calls, as exceptions need",
         &report_.only_at_calls},
    });
  }

  absl::StatusOr<ExitCode> Run() override {
    RETURN_IF_ERROR(ExpectOneForm());
    if (collection_) return Collect();
    ASSIGN_OR_RETURN(audit::Reporter reporter,
                     audit::Reporter::Start(report_, has_input() ? inputs_ : guest_.words()));
    ASSIGN_OR_RETURN(audit::AuditResult result, Audit());
    ASSIGN_OR_RETURN(const auto outcome,
                     reporter.Finish(std::move(result), !is_static_, PrintWarning));
    RETURN_IF_ERROR(Print(outcome.text));
    ExitCode code = outcome.failed ? kCheckFailed : kSuccess;
    for (const audit::Problem& problem : outcome.problems) {
      if (!problem.makes_unusable) continue;
      PrintMessage(problem.message);
      code = kUnusable;
    }
    return code;
  }

 private:
  bool has_input() const { return !inputs_.empty(); }

  absl::Status ExpectOneForm() const {
    const auto refuse = [](const char* why) { return absl::InvalidArgumentError(why); };
    if ((is_static_ ? 1 : 0) + (collection_ ? 1 : 0) + (has_input() ? 1 : 0) > 1)
      return refuse("give only one of --static, --collect and -i");
    if (has_input() && guest_.has_program()) return refuse("give -i or a program, not both");
    if (is_static_ && !guest_.has_program()) return refuse("--static: name the files to audit");
    if (!has_input() && !guest_.has_program())
      return refuse("name a program to run, after --; or give -i DIR, or --static FILE");
    if ((is_static_ || has_input()) && (guest_.has_settings() || guest_.has_expectations() ||
                                        guest_.has_timeout() || !patterns_.empty()))
      return refuse(
          "--static and -i run nothing; drop --module and the flags for running a program");
    if (collection_ && report_.asks_for_any())
      return refuse("--collect writes no report; give the flags for one to `audit -i`");
    if (collection_ && guest_.expects_exit())
      return refuse("--collect exits as the program did, so it takes no --expect-exit");
    return absl::OkStatus();
  }

  absl::StatusOr<audit::LiveOptions> LiveOptions() const {
    ASSIGN_OR_RETURN(RecorderOptions recorder, guest_.Options());
    return audit::LiveOptions{.recorder = std::move(recorder),
                              .patterns = patterns_,
                              .with_lines = report_.needs_lines()};
  }

  absl::StatusOr<audit::AuditResult> Audit() const {
    if (has_input()) return audit::ReadCollections(inputs_, PrintWarning);
    if (is_static_)
      return audit::AuditFiles({guest_.words(), {}, report_.needs_lines(), ShowFunctionsDone},
                               PrintWarning);
    ASSIGN_OR_RETURN(audit::LiveOptions options, LiveOptions());
    options.recorder.output = GuestOutput::kToStderr;
    ASSIGN_OR_RETURN(audit::LiveAudit live, audit::AuditCommand(std::move(options), PrintWarning));
    return audit::ResultOf(std::move(live));
  }

  absl::StatusOr<ExitCode> Collect() const {
    ASSIGN_OR_RETURN(audit::LiveOptions options, LiveOptions());
    options.recorder.guest.inherits_environment = true;
    options.recorder.guest.descriptors = InheritedDescriptors();
    if (!guest_.has_timeout()) options.recorder.timeout = {};
    ASSIGN_OR_RETURN(const Ending ending, audit::Collect(std::move(options), *collection_));
    return EndAs(ending);
  }

  std::vector<std::string> patterns_;
  bool is_static_ = false;
  std::optional<std::string> collection_;
  std::vector<std::string> inputs_;
  audit::ReportOptions report_;
  GuestFlags guest_{/*takes_samples=*/false};
};

}  // namespace

std::unique_ptr<Command> MakeAuditCommand() { return std::make_unique<AuditCommand>(); }

}  // namespace truestack::cli
