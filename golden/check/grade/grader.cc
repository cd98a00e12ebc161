#include "golden/check/grade/grader.h"

#include <algorithm>

#include "generators/kernel_model/capture.h"
#include "golden/check/grade/entrant.h"
#include "unwind/io/status_macros.h"

namespace truestack {
namespace {

// A recording with more samples has a period, and so no weights to wait for.
constexpr size_t kMaxSites = 1 << 25;

bool HasRightCaller(const TrueStack& truth, const Stack& stack) {
  if (truth.frames.size() < 2 || stack.frames.size() < 2)
    return truth.frames.size() == stack.frames.size();
  return Matches(stack.frames[1], truth.frames[1]);
}

}  // namespace

// One unwinder, and its verdicts so far.
struct Grader::Lane {
  Entrant entrant;
  std::optional<Unwinder> engine;
  std::unique_ptr<Peer> peer;
  Score score;
  std::vector<Verdict> verdicts;
  std::map<const Module*, Tally> by_module;
  std::map<const Program*, Tally> by_program;
};

Grader::Grader(const perf::Header& header, GraderOptions options, Warn warn, std::string recording)
    : header_(header),
      recording_(std::move(recording)),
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
    lane.peer = lane.entrant.start_peer({*arch_, kernel != nullptr ? *kernel : *arch_, recording_});
  }
}

bool Grader::Unwind(Lane& lane, const perf::Record& record, const Task& task,
                    const TrueStack& truth) {
  if (lane.engine) {
    lane.engine->Unwind(task, std::get<perf::Sample>(record.body), stack_);
    return true;
  }
  if (!status_.ok() || lane.peer->report().status == UnwinderStatus::kNotInstalled) return false;
  peer_stack_.frames.clear();
  peer_stack_.minus_one = false;
  peer_stack_.ending = PeerEnding::kUnsaid;
  status_ = lane.peer->Unwind(record, task, peer_stack_);
  ResolvePeerStack(peer_stack_, task, truth, stack_);
  return status_.ok();
}

// The innermost one, of the sampled mapping and `stack_`.
bool Grader::NoteUnusableFile(const Mapping* sampled) {
  const auto note = [&](const Module* module, bool was_missing = false) {
    if (module == nullptr || !module->names_file() || (module->file() != nullptr && !was_missing))
      return false;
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
  return note(sampled == nullptr ? nullptr : sampled->module) ||
         std::ranges::any_of(stack_.frames, note, &Frame::module) ||
         // A converted stack keeps the stop that it had then.
         (stack_.stop == Stop::kMissingFile && note(stack_.frames.back().module, true));
}

void Grader::Add(const perf::Record& record, const TrueStack* truth) {
  status_.Update(tasks_.Apply(record));
  if (truth == nullptr) return programs_.Apply(record);
  const Task task = tasks_.Find(record);
  const RunningProgram process = programs_.Find(record.pid);
  if (samples_ == 0) StartPeers(task.arch);
  const Mapping* mapping = task.user.Find(truth->frames.front().address);
  bool lacks_file = false;
  for (size_t index = 0; index < lanes_.size(); ++index) {
    Lane& lane = lanes_[index];
    if (!Unwind(lane, record, task, *truth)) continue;
    const Verdict verdict = Grade(*truth, stack_);
    lacks_file = lacks_file || NoteUnusableFile(mapping);
    lane.score.samples.Add(verdict);
    lane.score.exact_and_complete += verdict == Verdict::kExact && stack_.complete() ? 1 : 0;
    lane.score.right_callers += truth->sure && HasRightCaller(*truth, stack_) ? 1 : 0;
    lane.by_module[mapping == nullptr ? nullptr : mapping->module].Add(verdict);
    lane.by_program[process.program].Add(verdict);
    if (lane.verdicts.size() < kMaxSites) lane.verdicts.push_back(verdict);
    if (observe_) {
      observe_({samples_, task, std::get<perf::Sample>(record.body), *truth, stack_, verdict,
                lane.entrant.name, index, !lane.engine, process});
    }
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
                           lane.entrant.name, lane.score};
  Score& score = result.score;
  if (arch_ != nullptr) score.arch = arch_->name;
  if (const Architecture* kernel = ArchitectureOfUname(header_.arch))
    score.capture = CaptureName(header_.events.front(), *kernel);
  score.instructions = summary.instructions;
  score.by_site = !summary.runs_per_sample.empty();
  if (!score.by_site) score.weighted = score.samples;
  for (size_t i = 0; i < lane.verdicts.size() && i < summary.runs_per_sample.size(); ++i) {
    score.weighted.Add(lane.verdicts[i], summary.runs_per_sample[i]);
  }
  for (const auto& [module, tally] : lane.by_module)
    result.modules[module == nullptr ? "[unknown]" : module->path()].Add(tally);
  for (const auto& [program, tally] : lane.by_program) result.programs[program->name].Add(tally);
  return result;
}

absl::StatusOr<CheckResult> Grader::Finish(const RunSummary& summary) {
  if (samples_ == 0) StartPeers(nullptr);
  if (!status_.ok()) return status_;
  CheckResult result = {.guest = summary.end, .runs = programs_.runs()};
  for (const auto& [file, samples] : unusable_files_)
    result.unusable_files.push_back({file.first, file.second, samples});
  for (const Lane& lane : lanes_) {
    if (lane.peer) RETURN_IF_ERROR(lane.peer->Finish());
    result.unwinders.push_back(ResultOf(lane, summary));
  }
  auto first = std::ranges::find_if(result.unwinders, &UnwinderResult::has_score);
  if (first == result.unwinders.end()) first = result.unwinders.begin();
  result.score = first->score;
  result.modules = first->modules;
  return result;
}

}  // namespace truestack
