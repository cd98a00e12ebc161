#include "unwind/output/script.h"

#include <fmt/format.h>
#include <unistd.h>

#include "tools/libraries/status_macros.h"
#include "unwind/engine/unwinder.h"
#include "unwind/output/progress_line.h"

namespace truestack {
namespace {

// DWARF is the slowest thing to load, so only what will be shown is asked for.
SourceLines::Wanted SourceWanted(const ScriptOptions& options) {
  return {.inlined = !options.no_inline,
          .lines = options.text.fields.Names(kFieldSrcline) ||
                   (options.format == ScriptFormat::kJsonLines && !options.no_inline)};
}

std::unique_ptr<SamplePrinter> MakePrinter(const ScriptOptions& options, Symbolizer& symbolizer) {
  if (options.format == ScriptFormat::kFolded) return MakeFoldedPrinter(symbolizer);
  if (options.format == ScriptFormat::kJsonLines) return MakeJsonLinesPrinter(symbolizer);
  return MakePerfTextPrinter(symbolizer, options.text);
}

class Script {
 public:
  Script(const ScriptOptions& options, const perf::Header& header, std::FILE* out, const Warn& warn)
      : options_(options),
        header_(header),
        warn_(warn),
        tasks_(header, options.search, warn),
        unwinder_({.methods = options.methods}),
        symbolizer_({options.kernel, SourceWanted(options)}, header, options.search, tasks_, warn),
        printer_(MakePrinter(options, symbolizer_)),
        output_(out) {}

  absl::Status Add(const perf::Record& record) {
    tasks_.Apply(record);
    const auto* sample = std::get_if<perf::Sample>(&record.body);
    if (sample == nullptr) return absl::OkStatus();
    ++samples_;
    const Task task = tasks_.Find(record);
    if (!options_.filter.Accepts(record, task.name)) return absl::OkStatus();
    ++printed_;
    unwinder_.Unwind(task, *sample, stack_);
    met_unknown_architecture_ |= stack_.stop == Stop::kUnknownArchitecture;
    if (stack_.frames.size() > options_.max_stack) {
      stack_.frames.resize(options_.max_stack);
      stack_.stop = Stop::kDepthLimit;
    }
    printer_->Print({record, *sample, task, stack_}, output_.text());
    return output_.FlushIfFull();
  }

  absl::Status Finish() { return printer_->Finish(output_); }

  void WarnOfDoubts() const {
    if (printed_ == 0)
      warn_(samples_ == 0 ? "the recording has no samples"
                          : "no sample matches --pid, --tid and --comm");
    if (met_unknown_architecture_) {
      warn_(fmt::format("{}, so stacks are as the kernel wrote them",
                        header_.arch.empty() ? "the recording names no architecture"
                        : ArchitectureOfUname(header_.arch) == nullptr
                            ? "there is no description of the architecture " + header_.arch
                            : "some tasks are of an architecture with no description"));
    }
    std::vector<std::string_view> unverified;
    for (const auto& [identity, module] : tasks_.modules().all()) {
      if (module.was_searched_for() && module.found().status == FoundFile::kUnverified)
        unverified.push_back(identity.path);
    }
    if (unverified.empty()) return;
    const size_t named =
        options_.search.verbose ? unverified.size() : std::min<size_t>(unverified.size(), 3);
    warn_(fmt::format(
        "unverified, as the recording has no build ID for them: {}{}",
        fmt::join(std::span(unverified).first(named), ", "),
        named < unverified.size() ? fmt::format(" and {} more", unverified.size() - named) : ""));
  }

 private:
  const ScriptOptions& options_;
  const perf::Header& header_;
  const Warn& warn_;
  TaskTable tasks_;
  Unwinder unwinder_;
  Symbolizer symbolizer_;
  std::unique_ptr<SamplePrinter> printer_;
  TextOutput output_;
  Stack stack_;
  uint64_t samples_ = 0;
  uint64_t printed_ = 0;
  bool met_unknown_architecture_ = false;
};

}  // namespace

absl::StatusOr<ScriptFormat> ParseScriptFormat(const std::string& name) {
  if (name == "perf") return ScriptFormat::kPerf;
  if (name == "folded") return ScriptFormat::kFolded;
  if (name == "jsonl") return ScriptFormat::kJsonLines;
  return absl::InvalidArgumentError("--format " + name + ": expected perf, folded or jsonl");
}

absl::Status RunScript(const ScriptOptions& options, std::FILE* out, const Warn& warn) {
  // Text that streams to the terminal is its own sign of progress, and the line would garble it.
  const bool streams_to_terminal = options.format != ScriptFormat::kFolded && isatty(fileno(out));
  ProgressLine progress(streams_to_terminal ? nullptr : options.progress);
  const Warn tidy_warn = progress.Around(warn);
  ASSIGN_OR_RETURN(const auto reader, perf::Reader::Open(options.input, tidy_warn));
  Script script(options, reader->header(), out, tidy_warn);
  absl::Status status = reader->ReadRecords([&](const perf::Record& record) {
    progress.Update(*reader);
    return script.Add(record);
  });
  progress.Erase();
  status.Update(script.Finish());
  if (status.ok()) script.WarnOfDoubts();
  return IgnoreClosedPipe(status);
}

}  // namespace truestack
