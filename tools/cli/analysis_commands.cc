// The flags of the commands that read a recording, and need neither QEMU nor a peer.
#include <fmt/format.h>

#include <csignal>
#include <cstdio>

#include "golden/check/carry_truth.h"
#include "tools/cli/command.h"
#include "tools/cli/input_flags.h"
#include "unwind/explain/explain.h"
#include "unwind/explain/explanation_text.h"
#include "unwind/io/status_macros.h"
#include "unwind/output/info.h"
#include "unwind/output/script.h"
#include "unwind/report/report.h"
#include "unwind/repro/reproducer_input.h"

namespace truestack::cli {
namespace {

Flag HeaderFlag(bool& value) {
  return {"--header", "", "Start with what the recording says of itself", &value};
}

Flag NoInlineFlag(bool& value) {
  return {"--no-inline", "", "Leave out inlined functions, which is faster", &value};
}

Flag JoinFlag(bool& value) {
  return {"--join", "", "Complete stacks that the dump cut short, from earlier samples", &value};
}

class ScriptCommand final : public Command {
 public:
  Help help() const override {
    return {"script", "Unwind and symbolize the samples of a perf.data",
            "truestack script -i perf.data --symfs board/ --format folded"};
  }

  std::vector<Flag> Flags() override {
    return reading_.After({
        InputFlag(options_.input),
        {.names = "--format",
         .value_name = "NAME",
         .help = ScriptFormatNames() + " (default: perf)",
         .value = &format_,
         .choices = {kScriptFormats.begin(), kScriptFormats.end()}},
        {"-F,--fields", "LIST", "Some of " + FieldChoice::AllNames() + "; or +FIELD,-FIELD",
         &fields_},
        {"--ns", "", "Print times in nanoseconds", &options_.text.nanoseconds},
        HeaderFlag(options_.prints_header),
        {"--max-stack", "N", "Keep only the innermost N frames", &options_.max_stack},
        NoInlineFlag(options_.no_inline),
        JoinFlag(options_.joins),
        {"-j,--threads", "N", "Unwind on N threads (default: one for each CPU, up to 4)",
         &options_.threads},
    });
  }

  absl::StatusOr<ExitCode> Run() override {
    ASSIGN_OR_RETURN(options_.format, ParseScriptFormat(format_));
    if (fields_) {
      ASSIGN_OR_RETURN(options_.text.fields, FieldChoice::Parse(*fields_));
    }
    RETURN_IF_ERROR(reading_.Fill(options_));
    std::signal(SIGPIPE, SIG_IGN);  // So that `script | head` succeeds.
    RETURN_IF_ERROR(RunScript(options_, stdout, PrintWarning));
    return kSuccess;
  }

 private:
  ScriptOptions options_;
  std::string format_ = "perf";
  std::optional<std::string> fields_;
  ReadingFlags reading_;
};

class ReportCommand final : public Command {
 public:
  Help help() const override {
    return {"report", "List the heaviest functions of a perf.data, or draw its flame graph",
            "truestack report -i perf.data --symfs board/ --html profile.html"};
  }

  std::vector<Flag> Flags() override {
    return reading_.After({
        InputFlag(options_.input),
        {"--html", "FILE", "Write a flame graph, as one page that loads nothing", &outputs_.html},
        {"--json", "", "Print JSON, with every function", &outputs_.json},
        {"--limit", "N", "List N functions in each table (default: 15)", &outputs_.limit},
        HeaderFlag(outputs_.prints_header),
        NoInlineFlag(options_.no_inline),
        JoinFlag(options_.joins),
    });
  }

  absl::StatusOr<ExitCode> Run() override {
    outputs_.subject = options_.input == "-" ? "standard input" : options_.input;
    RETURN_IF_ERROR(reading_.Fill(options_));
    std::signal(SIGPIPE, SIG_IGN);  // So that `report | head` succeeds.
    RETURN_IF_ERROR(RunReport(options_, outputs_, stdout, PrintWarning));
    return kSuccess;
  }

 private:
  ProfileOptions options_;
  ProfileOutputs outputs_;
  ReadingFlags reading_;
};

class InfoCommand final : public Command {
 public:
  Help help() const override {
    return {"info", "Show what a perf.data holds, and which of its binaries are found",
            "truestack info -i perf.data --symfs board/"};
  }

  std::vector<Flag> Flags() override {
    return kernel_.After(search_.After({
        InputFlag(options_.input),
        {"--json", "", "Print JSON", &json_},
    }));
  }

  absl::StatusOr<ExitCode> Run() override {
    ASSIGN_OR_RETURN(options_.kernel, kernel_.Files());
    RETURN_IF_ERROR(search_.Open(options_.input, options_.search, &options_.kernel));
    options_.progress = stderr;
    std::signal(SIGPIPE, SIG_IGN);  // So that `info | head` succeeds.
    RETURN_IF_ERROR(
        RunInfo(options_, json_ ? InfoFormat::kJson : InfoFormat::kText, stdout, PrintWarning));
    return kSuccess;
  }

 private:
  InventoryOptions options_;
  bool json_ = false;
  SearchFlags search_;
  KernelFlags kernel_;
};

class ExplainCommand final : public Command {
 public:
  Help help() const override {
    return {"explain", "Say why the stacks of a perf.data are broken, and what to do",
            "truestack explain -i perf.data --symfs board/ --min-complete 90"};
  }

  std::vector<Flag> Flags() override {
    return reading_.After({
        InputFlag(options_.input),
        {"--sample", "N", "Show this sample step by step, counting from 0", &sample_},
        {"--json", "", "Print JSON", &json_},
        {"--min-complete", "PERCENT", "Exit with 1 if fewer of the stacks are complete",
         &min_complete_},
    });
  }

  absl::StatusOr<ExitCode> Run() override {
    if (!(min_complete_ >= 0 && min_complete_ <= 100))
      return absl::InvalidArgumentError("--min-complete: expected a percentage from 0 to 100");
    if (sample_) {
      ASSIGN_OR_RETURN(options_.sample, ParseSampleNumber(*sample_));
    }
    RETURN_IF_ERROR(reading_.Fill(options_));
    ASSIGN_OR_RETURN(const Explanation explanation, Explain(options_, PrintWarning));
    RETURN_IF_ERROR(Print(json_ ? ExplanationJson(explanation) : ExplanationText(explanation)));
    if (explanation.Percent(explanation.complete) >= min_complete_) return kSuccess;
    PrintMessage(fmt::format("{} of {} stacks are complete, which is under --min-complete {}",
                             explanation.complete, explanation.samples, min_complete_));
    return kCheckFailed;
  }

 private:
  ExplainOptions options_;
  std::optional<std::string> sample_;
  bool json_ = false;
  double min_complete_ = 0;
  ReadingFlags reading_;
};

class ReproCommand final : public Command {
 public:
  Help help() const override {
    return {"repro", "Save one sample as a small file that needs no binaries, or export one",
            "truestack repro -i perf.data --symfs board/ --sample 12 -o bug.repro\n"
            "  truestack repro -i bug.repro --export bug/"};
  }

  std::vector<Flag> Flags() override {
    return kernel_.After(search_.After({
        InputFlag(request_.source.input),
        {"--sample", "N", "The sample to save, counting from 0", &sample_},
        {"-o,--output", "FILE", "Write the reproducer", &request_.output},
        {"--whole-dump", "", "Keep all registers and stack bytes, with any secrets in them",
         &request_.whole_dump},
        {"--export", "DIR", "Write it as DIR/perf.data and DIR/symfs, for other tools",
         &request_.export_to},
    }));
  }

  absl::StatusOr<ExitCode> Run() override {
    if (!request_.output && !request_.export_to)
      return absl::InvalidArgumentError("give -o FILE or --export DIR");
    SampleSource& source = request_.source;
    if (sample_) {
      ASSIGN_OR_RETURN(source.number, ParseSampleNumber(*sample_));
    }
    ASSIGN_OR_RETURN(source.kernel, kernel_.Files());
    if (!sample_ && !IsReproducer(source.input))
      return absl::InvalidArgumentError("give --sample N, as " + source.input +
                                        " is no reproducer");
    request_.makes_one = sample_ || request_.output;
    if (request_.makes_one) {
      ASSIGN_OR_RETURN(source.search, search_.Search());
    }
    RETURN_IF_ERROR(RunRepro(request_, Print, PrintWarning));
    return kSuccess;
  }

 private:
  ReproRequest request_;
  std::optional<std::string> sample_;
  SearchFlags search_;
  KernelFlags kernel_;
};

class ConvertCommand final : public Command {
 public:
  Help help() const override {
    return {"convert", "Rewrite a perf.data with finished callchains, for stock perf",
            "truestack convert -i perf.data --symfs board/ -o small.data"};
  }

  std::vector<Flag> Flags() override {
    return engine_.After({
        InputFlag(options_.input),
        {"-o,--output", "FILE", "The file to write (required)", &output_},
    });
  }

  absl::StatusOr<ExitCode> Run() override {
    if (output_.empty() || output_ == "-")
      return absl::InvalidArgumentError("convert needs -o with the name of a file; see --help");
    ASSIGN_OR_RETURN(options_.methods, engine_.Methods());
    RETURN_IF_ERROR(engine_.Open(options_.input, options_.search));
    options_.progress = stderr;
    ASSIGN_OR_RETURN(const std::string summary, ConvertWithTruth(options_, output_, PrintWarning));
    PrintMessage(summary);
    return kSuccess;
  }

 private:
  ConvertOptions options_;
  std::string output_;
  EngineFlags engine_;
};

}  // namespace

std::unique_ptr<Command> MakeScriptCommand() { return std::make_unique<ScriptCommand>(); }
std::unique_ptr<Command> MakeReportCommand() { return std::make_unique<ReportCommand>(); }
std::unique_ptr<Command> MakeInfoCommand() { return std::make_unique<InfoCommand>(); }
std::unique_ptr<Command> MakeExplainCommand() { return std::make_unique<ExplainCommand>(); }
std::unique_ptr<Command> MakeReproCommand() { return std::make_unique<ReproCommand>(); }
std::unique_ptr<Command> MakeConvertCommand() { return std::make_unique<ConvertCommand>(); }

}  // namespace truestack::cli
