#include "bench/size/trial_unwinder.h"

#include <deque>
#include <map>

#include "golden/check/grade/entrant.h"
#include "golden/check/grade/peer_recording.h"
#include "golden/check/grade/score.h"
#include "unwind/engine/walk/finished_chain.h"
#include "unwind/engine/walk/unwinder.h"
#include "unwind/engine/walk/user_state.h"
#include "unwind/io/status_macros.h"

namespace truestack {
namespace {

class TrialEngine final : public TrialUnwinder {
 public:
  explicit TrialEngine(EngineOptions options) : engine_(std::move(options)) {}

  bool knows_when_complete() const override { return true; }

  absl::Status Unwind(const perf::Record& /*record*/, const perf::Sample& capture, const Task& task,
                      const TrueStack* /*truth*/, Stack& stack) override {
    engine_.Unwind(task, capture, stack);
    stack.frames.erase(stack.frames.begin(),
                       stack.frames.end() - std::ssize(UserFrames(capture, stack)));
    return absl::OkStatus();
  }

 private:
  Unwinder engine_;
};

// A file has one mask and one call-graph mode, so each pair has a file and a process of its own.
struct Session {
  perf::Header header;
  std::unique_ptr<PeerRecording> file;
  std::unique_ptr<Peer> peer;
  // What the first pass got from the file, for the second. Most equal the one before.
  std::deque<std::shared_ptr<const PeerStack>> answers;
};

class TrialPeer final : public TrialUnwinder {
 public:
  TrialPeer(Entrant entrant, const Architecture& kernel)
      : entrant_(std::move(entrant)), kernel_(kernel), is_writing_(entrant_.needs_file) {}

  absl::Status AddSession(const perf::Header& header, uint64_t registers, bool has_dump,
                          const FileSearch& search) {
    using namespace perf;  // NOLINT(google-build-using-namespace): its constants follow.
    const auto [entry, is_new] = sessions_.try_emplace({registers, has_dump}, Session{header});
    if (!is_new || !entrant_.needs_file) return absl::OkStatus();
    Session& session = entry->second;
    Event event = {.name = "cpu-clock",
                   .type = kTypeSoftware,
                   .period = 1,
                   .sample_fields = kSampleIp | kSampleTid | kSampleTime | kSampleCallchain,
                   .flags = kFlagSampleIdAll | kFlagMmap | kFlagMmap2 | kFlagComm | kFlagCommExec,
                   .user_registers = registers,
                   .user_stack_size = has_dump ? 8U : 0U,
                   .ids = {1}};
    if (registers != 0) event.sample_fields |= kSampleRegsUser;
    if (has_dump) event.sample_fields |= kSampleStackUser;
    session.header.events = {event};
    if (header.arch.empty()) session.header.arch = kernel_.uname_prefixes.front();
    ASSIGN_OR_RETURN(session.file, PeerRecording::Create(session.header, search));
    return absl::OkStatus();
  }

  absl::Status Note(const perf::Record& record) override {
    const perf::Record timed = Timed(record);
    const auto* mmap = std::get_if<perf::Mmap>(&record.body);
    if (!is_writing_ || (mmap != nullptr && mmap->kernel)) return absl::OkStatus();
    for (auto& [key, session] : sessions_) RETURN_IF_ERROR(session.file->Add(timed).status());
    return absl::OkStatus();
  }

  absl::Status Unwind(const perf::Record& record, const perf::Sample& capture, const Task& task,
                      const TrueStack* truth, Stack& stack) override {
    const auto found =
        sessions_.find({capture.event->user_registers, capture.event->user_stack_size != 0});
    if (found == sessions_.end())
      return absl::InvalidArgumentError("a peer needs every event declared before the samples");
    PeerStack answer;
    if (const std::optional<perf::Sample> user_part = UserPart(capture, task)) {
      perf::Record trial = Timed(record);
      trial.body = *user_part;
      Session& session = found->second;
      if (is_writing_) {
        RETURN_IF_ERROR(Write(session, trial));
      } else if (!entrant_.needs_file) {
        RETURN_IF_ERROR(Ask(session, trial, task, answer));
      } else if (session.answers.empty()) {
        return absl::DataLossError("the recording changed between two passes over it");
      } else {
        answer = *session.answers.front();
        session.answers.pop_front();
      }
    }
    ResolvePeerStack(answer, task, truth != nullptr ? *truth : no_truth_, stack);
    return absl::OkStatus();
  }

  absl::Status EndPass(const Warn& warn) override {
    records_ = 0;
    for (auto& [key, session] : sessions_) {
      if (is_writing_) RETURN_IF_ERROR(AskOfPiece(session));
      if (is_writing_ || session.peer == nullptr) continue;
      RETURN_IF_ERROR(session.peer->Finish());
      if (const PeerReport& report = session.peer->report();
          report.status != UnwinderStatus::kGraded) {
        warn(entrant_.name + " " + std::string(NameOf(report.status)) + ": " + report.message);
      }
    }
    is_writing_ = false;
    return absl::OkStatus();
  }

 private:
  // A peer's text is matched to the samples by the microsecond, and one sample is tried many times.
  perf::Record Timed(perf::Record record) {
    record.time = ++records_ * 1000;
    return record;
  }

  // The sample as if it had been taken in user mode, so that the answer has no kernel frames.
  std::optional<perf::Sample> UserPart(perf::Sample sample, const Task& task) {
    if (task.arch == nullptr) return std::nullopt;
    const ChainPart user = SplitChain(sample).user;
    chain_.assign(user.size() == 0 ? 0 : 1, perf::kContextUser);
    for (size_t i = user.begin; i < user.end; ++i) chain_.push_back(sample.callchain[i]);
    sample.callchain = perf::Words(chain_);
    if (std::exchange(sample.cpu_mode, perf::kMiscUser) == perf::kMiscUser) return sample;
    Registers registers;
    ReadRegisters(sample, *task.arch, registers);
    if (chain_.empty() && !registers.Has(task.arch->pc)) return std::nullopt;
    sample.ip = chain_.empty() ? registers[task.arch->pc] : chain_[1];
    return sample;
  }

  absl::Status Write(Session& session, const perf::Record& trial) {
    RETURN_IF_ERROR(session.file->Add(trial).status());
    uint64_t on_disk = 0;
    Session* largest = &session;
    for (auto& [key, other] : sessions_) {
      on_disk += other.file->size_of_samples();
      if (other.file->size_of_samples() > largest->file->size_of_samples()) largest = &other;
    }
    return on_disk < PeerRecording::kPieceSize ? absl::OkStatus() : AskOfPiece(*largest);
  }

  absl::Status AskOfPiece(Session& session) {
    RETURN_IF_ERROR(session.file->Finish());
    const Warn quiet = [](const std::string&) {};  // The survey gives the same warnings.
    ASSIGN_OR_RETURN(const auto piece, perf::Reader::Open(session.file->path(), quiet));
    TaskTable tasks(piece->header(), {}, quiet);
    RETURN_IF_ERROR(piece->ReadRecords([&](const perf::Record& trial) -> absl::Status {
      if (!std::holds_alternative<perf::Sample>(trial.body)) return tasks.Apply(trial);
      Task task = tasks.Find(trial);
      if (task.arch == nullptr) task.arch = &kernel_;
      PeerStack answer;
      RETURN_IF_ERROR(Ask(session, trial, task, answer));
      auto& answers = session.answers;
      answers.push_back(!answers.empty() && *answers.back() == answer
                            ? answers.back()
                            : std::make_shared<const PeerStack>(std::move(answer)));
      return absl::OkStatus();
    }));
    if (session.peer != nullptr) RETURN_IF_ERROR(session.peer->EndPiece());
    return session.file->StartNextPiece();
  }

  absl::Status Ask(Session& session, const perf::Record& trial, const Task& task,
                   PeerStack& answer) {
    if (session.peer == nullptr) {
      session.peer =
          entrant_.start_peer({*task.arch, kernel_, session.file ? session.file->path() : ""});
    }
    if (session.peer->report().status == UnwinderStatus::kNotInstalled) {
      return absl::FailedPreconditionError(entrant_.name +
                                           " is not installed: " + session.peer->report().message);
    }
    return session.peer->Unwind(trial, task, answer);
  }

  Entrant entrant_;
  const Architecture& kernel_;
  bool is_writing_;
  std::map<std::pair<uint64_t, bool>, Session> sessions_;
  uint64_t records_ = 0;
  std::vector<uint64_t> chain_;
  const TrueStack no_truth_;
};

}  // namespace

std::unique_ptr<TrialUnwinder> MakeTrialEngine(const Entrant& entrant, MethodSet methods) {
  EngineOptions options = {.methods = methods};
  if (entrant.adjust_engine) entrant.adjust_engine(options);
  return std::make_unique<TrialEngine>(std::move(options));
}

absl::StatusOr<std::unique_ptr<TrialUnwinder>> MakeTrialPeer(const Entrant& entrant,
                                                             const perf::Header& header,
                                                             const Masks& masks,
                                                             const FileSearch& search) {
  if (masks.kernel == nullptr)
    return absl::InvalidArgumentError("--unwinder: no peer is run on the recording's architecture");
  auto peer = std::make_unique<TrialPeer>(entrant, *masks.kernel);
  for (const perf::Event& event : header.events) {
    if (!event.has_call_graph()) continue;
    for (const Mask& mask : masks.list) {
      const uint64_t registers = mask.For(event, event.has_dump());
      RETURN_IF_ERROR(peer->AddSession(header, registers, event.has_dump(), search));
    }
  }
  return peer;
}

}  // namespace truestack
