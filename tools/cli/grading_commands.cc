// The flags of the commands that record true stacks, or grade unwinders against them.
#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>

#include "bench/size/measure.h"
#include "bench/size/size_output.h"
#include "generators/recorder/record_to_files.h"
#include "generators/recorder/recorder.h"
#include "golden/check/peers/unwinder_list.h"
#include "golden/check/report/check_report.h"
#include "golden/check/report/text.h"
#include "tools/cli/command.h"
#include "tools/cli/guest_flags.h"
#include "tools/cli/input_flags.h"
#include "tools/demo/demo.h"
#include "unwind/io/status_macros.h"

namespace truestack::cli {
namespace {

// What is graded.
class UnwinderFlags {
 public:
  UnwinderFlags() = default;
  // For a command that describes --unwinder in its own way. The names follow `lead`.
  UnwinderFlags(std::string value_name, std::string lead)
      : value_name_(std::move(value_name)), lead_(std::move(lead)) {}

  std::vector<Flag> After(std::vector<Flag> flags) {
    flags.push_back(
        {"--unwinder", value_name_, lead_ + UnwinderNames() + " (default: engine)", &list_});
    flags.push_back({"--peer-timeout", "SECONDS",
                     "A peer that gives no sample for this long has hung (default: 30)",
                     &patience_});
    return flags;
  }

  absl::StatusOr<std::vector<Entrant>> Unwinders() const {
    return ParseUnwinders(list_, std::chrono::duration<double>(patience_));
  }

 private:
  std::string value_name_ = "LIST";
  std::string lead_ = "What to grade: some of ";
  std::string list_ = "engine";
  double patience_ = 30;
};

// What `check` reports, and where.
class ReportFlags {
 public:
  // Adds them after `flags`.
  std::vector<Flag> After(std::vector<Flag> flags) {
    flags.insert(
        flags.end(),
        {{"--json", "", "Print the score and the blame as JSON", &options_.json},
         {"--blame", "N", "Show N functions for each module and cause (default: 5)",
          &options_.blame_rows},
         {"--show", "N", "Show N wrong or silent samples of each unwinder (default: 3)",
          &options_.show},
         {"--show-incomplete", "", "Count incomplete samples among those to show",
          &options_.show_incomplete},
         {"--max-ungraded", "PERCENT",
          "Fail if more of the samples than this are not graded (default: 1)",
          &options_.max_ungraded},
         {"--baseline", "FILE", "Accept the misses that this file lists, and fail on worse",
          &options_.baseline},
         {"--write-baseline", "FILE", "Accept these results, and write them as a baseline",
          &options_.write_baseline},
         {"--junit", "FILE", "Write JUnit XML", &options_.junit},
         {"--html", "FILE", "Write a page of scores, causes and instructions", &options_.html}});
    return flags;
  }

  const ReportOptions& options() const { return options_; }

 private:
  ReportOptions options_;
};

class RecordCommand final : public Command {
 public:
  Help help() const override {
    return {"record",
            "Run a program under QEMU, and write a perf.data with its true stacks beside it",
            "truestack record -o ls.data --call-graph fp -- /bin/ls -l"};
  }

  std::vector<Flag> Flags() override {
    return guest_.After(
        {{"-o,--output", "FILE",
          "Write FILE and FILE.truth, and keep earlier ones as FILE.old (default: perf.data)",
          &output_},
         {"-z,--compress", "", "Compress the records with zstd, as perf record -z does",
          &compresses_}});
  }

  absl::StatusOr<ExitCode> Run() override {
    if (output_ == "-" || output_.empty())
      return absl::InvalidArgumentError("-o: name a file, for the truth goes beside it");
    ASSIGN_OR_RETURN(const RecorderOptions options, guest_.Options());
    ASSIGN_OR_RETURN(const RecordedFiles files, RecordToFiles(options, output_, compresses_));
    for (const std::string& warning : files.run.warnings) PrintWarning(warning);
    if (!files.run.repeatable)
      PrintWarning(
          "the kernel refused a PID namespace, so the guest's thread ID will differ between "
          "recordings");
    for (size_t i = 0; i < files.files.size(); ++i) {
      const RecordedFile& file = files.files[i];
      if (!file.truth_path)
        PrintWarning(file.path + ": there is no place beside it, so the truth is not kept");
      PrintMessage(fmt::format("wrote {} samples of {} instructions to {} ({:.1f} MB){}",
                               file.samples, files.run.summaries[i].instructions, file.path,
                               static_cast<double>(file.bytes) / 1e6,
                               file.truth_path ? " and " + *file.truth_path : ""));
    }
    if (files.run.end().failed()) return kCheckFailed;
    return kSuccess;
  }

 private:
  std::string output_ = "perf.data";
  bool compresses_ = false;
  GuestFlags guest_;
};

class CheckCommand final : public Command {
 public:
  Help help() const override {
    return {"check", "Grade unwinders against the true stacks of a program or a recording",
            "truestack check -- /bin/ls -l"};
  }

  std::vector<Flag> Flags() override {
    return guest_.After(engine_.After(report_.After(unwinders_.After({
        {"-i,--input", "FILE",
         "A recording with its truth beside it, or a reproducer (default: perf.data)", &input_},
    }))));
  }

  absl::StatusOr<ExitCode> Run() override {
    if (input_ && guest_.has_program())
      return absl::InvalidArgumentError("give -i or a program, not both");
    if (input_ && guest_.has_settings())
      return absl::InvalidArgumentError(
          "-i: a recording's capture is fixed; drop the flags for running a program");
    RETURN_IF_ERROR(guest_.Expected({}).status());
    CheckRequest request = {.input = input_.value_or("perf.data"), .report = report_.options()};
    request.expect = [this](ExpectedEnd recorded) { return *guest_.Expected(recorded); };
    ASSIGN_OR_RETURN(request.grader.unwinders, unwinders_.Unwinders());
    ASSIGN_OR_RETURN(request.grader.search, engine_.Search());
    ASSIGN_OR_RETURN(request.grader.engine.methods, engine_.Methods());
    if (guest_.has_program() || guest_.has_settings()) {
      ASSIGN_OR_RETURN(request.program, guest_.Options());
    }
    ASSIGN_OR_RETURN(const CheckReport::Outcome outcome, RunCheck(request, PrintWarning));
    RETURN_IF_ERROR(Print(outcome.text));
    ExitCode code = outcome.failed ? kCheckFailed : kSuccess;
    for (const Problem& problem : outcome.problems) {
      if (!problem.makes_unusable()) continue;
      PrintMessage(problem.message);
      code = kUnusable;
    }
    return code;
  }

 private:
  std::optional<std::string> input_;
  UnwinderFlags unwinders_;
  ReportFlags report_;
  EngineFlags engine_;
  GuestFlags guest_;
};

void ShowProgress(size_t done, size_t total) {
  if (isatty(STDERR_FILENO) == 0) return;
  std::fprintf(stderr, done < total ? "\rchecked %zu of %zu programs" : "\r\x1b[K", done, total);
}

class DemoCommand final : public Command {
 public:
  Help help() const override {
    return {"demo", "Check the built-in fixtures on every architecture and print the scorecard",
            "truestack demo"};
  }

  std::vector<Flag> Flags() override {
    return unwinders_.After(
        {{"--call-graph", "dwarf|fp", "Only this capture (default: both)", &options_.call_graph}});
  }

  absl::StatusOr<ExitCode> Run() override {
    ASSIGN_OR_RETURN(options_.unwinders, unwinders_.Unwinders());
    if (const std::optional<std::string> notice = DemoNotice()) PrintMessage(*notice);
    ASSIGN_OR_RETURN(const auto results, RunDemo(options_, ShowProgress, PrintWarning));
    RETURN_IF_ERROR(Print(FormatScorecard(results)));
    RETURN_IF_ERROR(ExpectEachGraded(options_.unwinders, results));
    return std::ranges::any_of(results, &UnwinderResult::fails_check) ? kCheckFailed : kSuccess;
  }

 private:
  DemoOptions options_;
  UnwinderFlags unwinders_;
};

class SizeCommand final : public Command {
 public:
  Help help() const override {
    return {"size", "Find the cheapest perf record flags that keep the stacks",
            "truestack size -i perf.data --symfs board/ --user-regs=x29,lr --dump-size 3000,6000"};
  }

  std::vector<Flag> Flags() override {
    return engine_.After(filter_.After(unwinder_.After({
        InputFlag(options_.input),
        {"--user-regs", "LIST", "One more mask, by perf's register names; may be repeated",
         &options_.masks},
        {"--dump-size", "LIST", "More sizes of stack dump, in bytes", &options_.dump_sizes},
        {"--json", "", "Print JSON", &json_},
    })));
  }

  absl::StatusOr<ExitCode> Run() override {
    ASSIGN_OR_RETURN(const std::vector<Entrant> unwinders, unwinder_.Unwinders());
    if (unwinders.size() != 1)
      return absl::InvalidArgumentError("--unwinder: size takes one unwinder at a time");
    options_.unwinder = unwinders.front();
    ASSIGN_OR_RETURN(options_.filter, filter_.Filter());
    ASSIGN_OR_RETURN(options_.methods, engine_.Methods());
    RETURN_IF_ERROR(engine_.Open(options_.input, options_.search));
    options_.progress = stderr;
    ASSIGN_OR_RETURN(const SizeReport report, MeasureSizes(options_, PrintWarning));
    RETURN_IF_ERROR(Print(json_ ? SizeJson(report) : SizeText(report)));
    return kSuccess;
  }

 private:
  SizeOptions options_;
  FilterFlags filter_;
  UnwinderFlags unwinder_{"NAME", "One of "};
  bool json_ = false;
  EngineFlags engine_;
};

}  // namespace

std::unique_ptr<Command> MakeRecordCommand() { return std::make_unique<RecordCommand>(); }
std::unique_ptr<Command> MakeCheckCommand() { return std::make_unique<CheckCommand>(); }
std::unique_ptr<Command> MakeDemoCommand() { return std::make_unique<DemoCommand>(); }
std::unique_ptr<Command> MakeSizeCommand() { return std::make_unique<SizeCommand>(); }

}  // namespace truestack::cli
