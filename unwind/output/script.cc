#include "unwind/output/script.h"

#include <fmt/format.h>
#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <mutex>
#include <set>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "unwind/engine/walk/stack_joiner.h"
#include "unwind/engine/walk/unwinder.h"
#include "unwind/io/memory_room.h"
#include "unwind/io/status_macros.h"
#include "unwind/output/folded_printer.h"
#include "unwind/output/json_lines_printer.h"
#include "unwind/output/pprof_printer.h"
#include "unwind/output/progress_line.h"
#include "unwind/output/sample_pipeline.h"

namespace truestack {
namespace {

constexpr uint64_t kMaxThreads = 64;

// DWARF is the slowest thing to load, so only what will be shown is asked for.
SourceLines::Wanted SourceWanted(const ScriptOptions& options) {
  const bool has_lines =
      options.format == ScriptFormat::kJsonLines || options.format == ScriptFormat::kPprof;
  return {.inlined = !options.no_inline,
          .lines = options.text.fields.Names(kFieldSrcline) || (has_lines && !options.no_inline)};
}

int ThreadsWanted(const ScriptOptions& options) {
  // Each thread has caches of its own, and one of them reads for all, so more seldom help.
  constexpr int kMostByDefault = 4;
  // Its IDs go by the order in which frames are met.
  if (options.format == ScriptFormat::kPprof) return 1;
  if (options.joins) return 1;  // Each stack depends on the ones before.
  if (options.threads != 0) return static_cast<int>(options.threads);
  cpu_set_t allowed;
  return sched_getaffinity(0, sizeof(allowed), &allowed) != 0
             ? kMostByDefault
             : std::min(CPU_COUNT(&allowed), kMostByDefault);
}

// Fewer threads give the same output, so none is started without room for it.
int ThreadCount(const ScriptOptions& options) {
  constexpr uint64_t kRoomOfAThread = 64 << 20;  // Its stack and its caches.
  int count = ThreadsWanted(options);
  while (count > 1 && !HasRoomToSpare(count * kRoomOfAThread)) --count;
  return count;
}

class Script {
 public:
  Script(const ScriptOptions& options, SampleFilter filter, perf::Reader& reader, std::FILE* out,
         const Warn& warn)
      : options_(options),
        reader_(reader),
        header_(reader.header()),
        warn_(warn),
        chooser_(std::move(filter), reader),
        tasks_(header_, options.search, warn),
        symbolizer_({options.kernel, SourceWanted(options)}, header_, options.search, tasks_,
                    [this](const std::string& text) { HoldWarning(text); }),
        output_(out) {
    tasks_.file_warnings().Hold();
    pipeline_.emplace(
        ThreadCount(options), [this] { return MakeWorker(); }, output_);
    if (options.format != ScriptFormat::kFolded) pipeline_->HurryFirst();
    // A failure comes back from the next call too.
    reader.CallBeforeHeaderChanges([this] { pipeline_->Drain().IgnoreError(); });
  }

  absl::Status Add(const perf::Record& record) {
    if (!std::holds_alternative<perf::Sample>(record.body)) {
      chooser_.NoteOther(record);
      if (MustWaitForSamples(record)) RETURN_IF_ERROR(pipeline_->Drain());
      return tasks_.Apply(record);
    }
    PrintHeaderOnce();
    const Task task = tasks_.Find(record);
    const perf::Record* chosen = chooser_.Choose(record, task.name);
    return chosen == nullptr ? absl::OkStatus()
                             : pipeline_->Add(*chosen, task, reader_.record_lasts());
  }

  absl::Status Finish() {
    PrintHeaderOnce();
    RETURN_IF_ERROR(pipeline_->Drain());
    pipeline_.reset();
    if (options_.format == ScriptFormat::kFolded) RETURN_IF_ERROR(folded_.Write(header_, output_));
    if (pprof_) RETURN_IF_ERROR(pprof_->Write(header_, tasks_.modules().finder(), output_));
    return output_.Flush();
  }

  // Only at the end is their order the same on any number of threads.
  void WarnOfFiles() {
    tasks_.file_warnings().Release();
    for (const std::string& text : held_warnings_) warn_(text);
  }

  void WarnOfDoubts() const {
    chooser_.WarnIfNone(warn_);
    const auto has_addresses = [](const perf::Event& event) {
      return (event.sample_fields & perf::kSampleAddr) != 0;
    };
    if (options_.text.fields.Names(kFieldAddr) &&
        std::ranges::none_of(header_.events, has_addresses))
      warn_("-F addr: the samples have no data addresses; record with -d");
    if (met_unknown_architecture_) {
      warn_(fmt::format("{}, so stacks are as the kernel wrote them",
                        header_.arch.empty() ? "the recording names no architecture"
                        : ArchitectureOfUname(header_.arch) == nullptr
                            ? "there is no description of the architecture " + header_.arch
                            : "some tasks are of an architecture with no description"));
    }
    WarnOfUnverifiedFiles(tasks_.modules(), options_.search, warn_);
  }

 private:
  // A pipe's header is whole only by its first sample.
  void PrintHeaderOnce() {
    if (std::exchange(owes_header_, false)) output_.text() += PerfHeaderText(header_);
  }

  void HoldWarning(const std::string& text) {
    const std::lock_guard lock(warnings_mutex_);
    held_warnings_.insert(text);
  }

  // Kernel symbols go by the table's own account of the kernel. And a waiting sample holds on to
  // its address space, so a change would have to copy it, which for a large one costs more than
  // waiting.
  bool MustWaitForSamples(const perf::Record& record) {
    constexpr size_t kMostMappingsToCopy = 128;
    const auto* mmap = std::get_if<perf::Mmap>(&record.body);
    return mmap != nullptr &&
           (mmap->kernel || tasks_.Find(record).user.by_end().size() > kMostMappingsToCopy);
  }

  std::shared_ptr<SamplePrinter> MakePrinter() {
    switch (options_.format) {
      case ScriptFormat::kFolded:
        return MakeFoldedPrinter(symbolizer_, folded_);
      case ScriptFormat::kJsonLines:
        return MakeJsonLinesPrinter(symbolizer_);
      case ScriptFormat::kPprof:
        return pprof_ = MakePprofPrinter(symbolizer_);
      case ScriptFormat::kPerf:
        break;
    }
    return MakePerfTextPrinter(symbolizer_, options_.text);
  }

  SamplePipeline::Worker MakeWorker() {
    return [this, unwinder = std::make_shared<Unwinder>(EngineOptions{options_.methods}),
            printer = MakePrinter(), stack = Stack()](const perf::Record& record, const Task& task,
                                                      std::string& text) mutable {
      const auto& sample = std::get<perf::Sample>(record.body);
      unwinder->Unwind(task, sample, stack, options_.joins ? &steps_ : nullptr);
      if (options_.joins) joiner_.Join(record.tid, task.arch, sample.stack, steps_, stack);
      if (stack.stop == Stop::kUnknownArchitecture) met_unknown_architecture_ = true;
      if (stack.frames.size() > options_.max_stack) {
        stack.frames.resize(options_.max_stack);
        stack.stop = Stop::kDepthLimit;
      }
      printer->Print({record, sample, task, stack}, text);
    };
  }

  const ScriptOptions& options_;
  const perf::Reader& reader_;
  const perf::Header& header_;
  const Warn& warn_;
  std::mutex warnings_mutex_;
  std::set<std::string> held_warnings_;
  SampleChooser chooser_;
  TaskTable tasks_;
  Symbolizer symbolizer_;
  StackJoiner joiner_;
  std::vector<WalkStep> steps_;  // Only for the joiner, which has one thread.
  FoldedStacks folded_;
  std::shared_ptr<PprofPrinter> pprof_;
  TextOutput output_;
  bool owes_header_ = options_.prints_header;
  std::atomic<bool> met_unknown_architecture_ = false;
  std::optional<SamplePipeline> pipeline_;
};

}  // namespace

void WarnOfUnverifiedFiles(const ModuleStore& modules, const FileSearch& search, const Warn& warn) {
  std::vector<std::string> unverified;
  for (const auto& [identity, module] : modules.all()) {
    if (module.was_searched_for() && module.found().status == FoundFile::kUnverified)
      unverified.push_back(identity.path);
  }
  if (unverified.empty()) return;
  const size_t named = search.verbose ? unverified.size() : std::min<size_t>(unverified.size(), 3);
  warn(fmt::format(
      "unverified, as the recording has no build ID for them: {}{}",
      absl::StrJoin(std::span(unverified).first(named), ", "),
      named < unverified.size() ? fmt::format(" and {} more", unverified.size() - named) : ""));
}

std::string ScriptFormatNames() {
  return absl::StrCat(absl::StrJoin(kScriptFormats.begin(), kScriptFormats.end() - 1, ", "), " or ",
                      kScriptFormats.back());
}

absl::StatusOr<ScriptFormat> ParseScriptFormat(const std::string& name) {
  const auto* const found = std::find(kScriptFormats.begin(), kScriptFormats.end(), name);
  if (found != kScriptFormats.end())
    return static_cast<ScriptFormat>(found - kScriptFormats.begin());
  return absl::InvalidArgumentError("--format " + name + ": expected " + ScriptFormatNames());
}

absl::Status RunScript(const ScriptOptions& options, std::FILE* out, const Warn& warn) {
  if (options.threads > kMaxThreads)
    return absl::InvalidArgumentError(fmt::format("--threads: at most {}", kMaxThreads));
  if (options.prints_header && options.format != ScriptFormat::kPerf)
    return absl::InvalidArgumentError("--header: only --format perf has one");
  if (options.format == ScriptFormat::kPprof && isatty(fileno(out)))
    return absl::InvalidArgumentError("--format pprof is not text; redirect it to a file");
  // Text that streams to the terminal is its own sign of progress, and the line would garble it.
  const bool streams_to_terminal = options.format != ScriptFormat::kFolded && isatty(fileno(out));
  ProgressLine progress(streams_to_terminal ? nullptr : options.progress);
  const Warn tidy_warn = progress.Around(warn);
  ASSIGN_OR_RETURN(const auto reader, perf::Reader::Open(options.input, tidy_warn));
  ASSIGN_OR_RETURN(SampleFilter filter, options.filter.For(options.input, reader->header()));
  Script script(options, std::move(filter), *reader, out, tidy_warn);
  absl::Status status = reader->ReadRecords([&](const perf::Record& record) {
    progress.Update(*reader);
    return script.Add(record);
  });
  progress.Erase();
  status.Update(script.Finish());
  script.WarnOfFiles();
  if (status.ok()) script.WarnOfDoubts();
  return IgnoreClosedPipe(status);
}

}  // namespace truestack
