#include "golden/check/grade/grader.h"

#include <algorithm>
#include <deque>

#include "absl/strings/numbers.h"
#include "generators/kernel_model/capture.h"
#include "golden/check/grade/entrant.h"
#include "golden/check/grade/live_thread.h"
#include "unwind/io/status_macros.h"

namespace truestack {
namespace {

// One unwinder's result for one sample.
struct Mark {
  Verdict verdict : 3;
  bool is_complete : 1;
  bool has_right_caller : 1;
  Accident::Kind accident : 2;
};

bool HasRightCaller(const TrueStack& truth, const Stack& stack) {
  if (stack.frames.size() < 2) return truth.frames.size() == stack.frames.size();
  return truth.frames.all().size() >= 2 && Matches(stack.frames[1], truth.frames.all()[1]);
}

std::optional<uint64_t> SeedOf(const perf::Header& header) {
  const auto& words = header.command_line;
  const auto end = std::ranges::find(words, "--");
  const auto flag = std::find(words.begin(), end, "--seed");
  uint64_t seed = 0;
  return end - flag >= 2 && absl::SimpleAtoi(flag[1], &seed) ? std::optional(seed) : std::nullopt;
}

}  // namespace

// One unwinder, and its verdicts so far.
struct Grader::Lane {
  Entrant entrant;
  std::optional<Unwinder> engine;
  std::unique_ptr<Peer> peer;
  // They are added up at the end, since until then a sample's truth may be refuted.
  std::deque<Mark> marks;
  bool had_threads = false;
};

Grader::Grader(const perf::Header& header, GraderOptions options, Warn warn, std::string recording)
    : header_(header),
      recording_(std::move(recording)),
      qemu_seed_(options.key_seed ? options.key_seed : SeedOf(header)),
      tasks_(header, std::move(options.search), std::move(warn)),
      observe_(std::move(options.observe)),
      lanes_(options.unwinders.size()) {
  for (size_t index = 0; index < lanes_.size(); ++index) {
    Lane& lane = lanes_[index];
    lane.entrant = std::move(options.unwinders[index]);
    if (lane.entrant.start_peer) continue;
    EngineOptions engine = options.engine;
    if (lane.entrant.adjust_engine) lane.entrant.adjust_engine(engine);
    lane.engine.emplace(std::move(engine));
  }
}

Grader::~Grader() = default;

// Only a sample tells a 32-bit task from its 64-bit kernel.
void Grader::StartPeers(const Architecture* task_arch) {
  const Architecture* kernel = ArchitectureOfUname(header_.arch);
  arch_ = task_arch != nullptr ? task_arch : kernel;
  for (Lane& lane : lanes_) {
    if (lane.engine) continue;
    if (arch_ == nullptr) {
      status_ = absl::InvalidArgumentError("the recording's architecture is not supported");
      return;
    }
    has_peer_ = true;
    lane.peer = lane.entrant.start_peer(
        {*arch_, kernel != nullptr ? *kernel : *arch_, recording_, qemu_seed_});
  }
}

bool Grader::Unwind(Lane& lane, const perf::Record& record, const Task& task,
                    const TrueStack& truth, const Machine* thread) {
  peer_stack_.accident = {};
  if (lane.engine) {
    lane.engine->Unwind(task, std::get<perf::Sample>(record.body), stack_);
    return true;
  }
  if (!status_.ok() || lane.peer->report().status == UnwinderStatus::kNotInstalled) return false;
  peer_stack_.frames.clear();
  peer_stack_.minus_one = false;
  peer_stack_.ending = PeerEnding::kUnsaid;
  lane.had_threads = lane.entrant.runs_in_process && thread != nullptr;
  status_ = lane.had_threads ? lane.peer->UnwindLive(
                                   record, task, LiveThreadOf(*thread, task, truth), peer_stack_)
                             : lane.peer->Unwind(record, task, peer_stack_);
  ResolvePeerStack(peer_stack_, task, truth, stack_);
  return status_.ok();
}

// When every site is sampled, a callee's first instruction has been before its return.
bool Grader::IsAtCall(const Program* program, const TrueStack& truth) {
  if (truth.frames.size() > 1 && truth.frames[1].kind == TrueFrameKind::kReturn)
    return_addresses_.emplace(program, truth.frames[1].address);
  return return_addresses_.contains({program, truth.frames.front().address});
}

// The innermost one, of the sampled mapping and `stack_`.
bool Grader::NoteUnusableFile(const Mapping* sampled) {
  const auto is_lacking = [](const Module* module) {
    return module != nullptr && module->names_file() && module->file() == nullptr;
  };
  const auto note = [&](const Module* module) {
    if (module == nullptr || !module->names_file()) return false;
    // Generated code may be in a file that never had a name, or never was an ELF file.
    const FoundFile& found = module->found();
    const bool is_refused = found.status == FoundFile::kRefused;
    if (module->path().ends_with(perf::kDeletedSuffix) ||
        (is_refused && !found.is_other_build && !tasks_.modules().finder().CanVerify(*module))) {
      return false;
    }
    ++unusable_files_[{module->path(), !is_refused}];
    return true;
  };
  const Module* last = sampled == nullptr ? nullptr : sampled->module;
  if (is_lacking(last) && note(last)) return true;
  for (const Frame& frame : stack_.frames) {
    if (frame.module != last && is_lacking(last = frame.module) && note(last)) return true;
  }
  // A converted stack keeps the stop that it had then.
  return stack_.stop == Stop::kMissingFile && note(stack_.frames.back().module);
}

void Grader::Add(const perf::Record& record, const TrueStack* truth, const Machine* thread) {
  if (truth == nullptr) {
    status_.Update(tasks_.Apply(record));
    return programs_.Apply(record);
  }
  const Task task = tasks_.Find(record);
  const RunningProgram process = programs_.Find(record.pid);
  if (samples_ == 0) StartPeers(task.arch);
  const Mapping* mapping = task.user.Find(truth->frames.front().address);
  const Origin origin = {mapping == nullptr ? nullptr : mapping->module, process.program};
  if (origins_.empty() || origins_.back().origin != origin) origins_.push_back({origin, samples_});
  origins_.back().end = samples_ + 1;
  if (has_peer_) is_at_call_.push_back(IsAtCall(process.program, *truth));
  bool lacks_file = false;
  for (size_t index = 0; index < lanes_.size(); ++index) {
    Lane& lane = lanes_[index];
    if (!Unwind(lane, record, task, *truth, thread)) continue;
    const Accident& accident = peer_stack_.accident;
    Verdict verdict = Grade(*truth, stack_);
    if (accident.kind != Accident::kNone && verdict != Verdict::kUngraded)
      verdict = Verdict::kWrong;
    lacks_file = lacks_file || NoteUnusableFile(mapping);
    lane.marks.push_back(
        Mark{verdict, stack_.complete(), HasRightCaller(*truth, stack_), accident.kind});
    if (!observe_) continue;
    // A miss is judged by what the unwinder had.
    const auto& sample = std::get<perf::Sample>(record.body);
    std::optional<WholeCapture> whole;
    if (lane.had_threads && verdict != Verdict::kExact) whole.emplace(*thread, sample, *truth);
    observe_({samples_, task, whole ? whole->sample() : sample, *truth, stack_, verdict,
              lane.entrant.name, index, !lane.engine, process, accident.text});
  }
  ++samples_;
}

absl::Status Grader::EndPiece() {
  for (const Lane& lane : lanes_) {
    if (lane.peer) RETURN_IF_ERROR(lane.peer->EndPiece());
  }
  return absl::OkStatus();
}

UnwinderResult Grader::ResultOf(const Lane& lane, const RunSummary& summary) const {
  UnwinderResult result = {lane.peer ? lane.peer->report() : PeerReport{.version = "truestack"},
                           lane.entrant.name};
  Score& score = result.score;
  if (arch_ != nullptr) score.arch = arch_->name;
  if (const Architecture* kernel = ArchitectureOfUname(header_.arch))
    score.capture = CaptureName(header_.events.front(), *kernel);
  if (lane.had_threads) score.capture = kWholeProcess;
  score.instructions = summary.instructions;
  score.by_site = !summary.runs_per_sample.empty();
  std::map<Origin, Tally> by_origin;
  uint64_t sample = 0;
  for (const auto& [origin, end] : origins_) {
    for (Tally& tally = by_origin[origin]; sample < std::min(end, lane.marks.size()); ++sample) {
      const Mark mark = lane.marks[sample];
      const bool is_refuted = IsRefuted(summary.refuted, sample);
      const Verdict verdict = is_refuted ? Verdict::kUngraded : mark.verdict;
      tally.Add(verdict);
      if (has_peer_ && score.by_site && is_at_call_[sample]) score.at_calls.Add(verdict);
      score.refuted += is_refuted ? 1 : 0;
      score.exact_and_complete += verdict == Verdict::kExact && mark.is_complete ? 1 : 0;
      score.right_callers += verdict != Verdict::kUngraded && mark.has_right_caller ? 1 : 0;
      if (verdict == Verdict::kWrong && mark.accident != Accident::kNone) {
        ++(mark.accident == Accident::kCrash ? score.crashes : score.hangs);
        if (!score.first_accident) score.first_accident = sample;
      }
      const auto& runs = summary.runs_per_sample;
      score.weighted.Add(verdict, !score.by_site ? 1 : sample < runs.size() ? runs[sample] : 0);
    }
  }
  for (const auto& [origin, tally] : by_origin) {
    if (lane.marks.empty()) break;
    const auto& [module, program] = origin;
    score.samples.Add(tally);
    result.modules[module == nullptr ? "[unknown]" : module->path()].Add(tally);
    result.programs[program->name].Add(tally);
  }
  return result;
}

absl::StatusOr<CheckResult> Grader::Finish(const RunSummary& summary) {
  if (samples_ == 0) StartPeers(nullptr);
  if (!status_.ok()) return status_;
  CheckResult result = {.guest = summary.end, .runs = programs_.runs(), .refuted = summary.refuted};
  for (const auto& [file, samples] : unusable_files_)
    result.unusable_files.push_back({file.first, file.second, samples});
  for (const Lane& lane : lanes_) {
    if (lane.peer) RETURN_IF_ERROR(lane.peer->Finish());
    result.unwinders.push_back(ResultOf(lane, summary));
  }
  result.TakeFirstScore();
  return result;
}

}  // namespace truestack
