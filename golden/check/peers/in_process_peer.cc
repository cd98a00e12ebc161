#include "golden/check/peers/in_process_peer.h"

#include <fmt/format.h>

#include <algorithm>
#include <csignal>
#include <cstring>

#include "golden/check/grade/peer_recording.h"
#include "golden/check/peers/in_process/captured_thread.h"
#include "golden/check/peers/in_process/mirror.h"
#include "golden/check/peers/in_process/protocol.h"
#include "golden/check/peers/in_process/signal_context.h"
#include "golden/check/peers/in_process/truestack_unwinder.h"
#include "unwind/engine/walk/user_state.h"
#include "unwind/io/status_macros.h"

namespace truestack {
namespace {

// Once an unwinder has hung it gets no longer than this, and after so many hangs it is left out.
constexpr Seconds kPatienceAfterHang{1};
constexpr int kMostHangsInProcess = 100;
// For the runner itself to say that time is up.
constexpr Seconds kGrace{5};

struct RunnersAnswer {
  RunnerAnswer kind;
  uint64_t detail = 0;
  uint64_t address = 0;
  std::vector<uint64_t> frames;

  bool operator==(const RunnersAnswer&) const = default;
};

// What a replay starts from.
struct Replayed {
  const Machine& thread;
  uint64_t pc;
  std::span<const AddressRange> in_use;
  uint64_t most_frames;
  bool is_live;
};

// A table with no index is given to libgcc by the start-up files, which also end it with a zero.
uint64_t RegisteredTableOf(const ElfFile& elf) {
  const auto table = elf.FindSection(".eh_frame");
  const bool is_ended = AsText(table.bytes).ends_with(std::string_view("\0\0\0\0", 4));
  return is_ended && elf.eh_frame_header().bytes.empty() ? table.address : 0;
}

class InProcessPeer final : public Peer {
 public:
  InProcessPeer(const Architecture& arch, PeerCommand command, std::string version,
                const std::string& remedy, Seconds patience)
      : arch_(arch), command_(std::move(command)), patience_(patience) {
    report_.version = std::move(version);
    if (const std::optional<std::string> obstacle = StartRunner(); !obstacle) {
      GiveUp(UnwinderStatus::kCrashed, "as it was loaded: " + runner_->End().message);
    } else if (!obstacle->empty()) {
      GiveUp(UnwinderStatus::kNotInstalled, fmt::format("{}; {}", *obstacle, remedy));
    }
  }

  absl::Status UnwindLive(const perf::Record& record, const Task& task, const LiveThread& live,
                          PeerStack& stack) override {
    const uint64_t pc = std::get<perf::Sample>(record.body).ip;
    // An unwinder that goes in circles is wrong long before this.
    const uint64_t most_frames = 2 * live.depth + 256;
    ASSIGN_OR_RETURN(std::optional<RunnersAnswer> answer,
                     Replay(task, {live.machine, pc, live.in_use, most_frames, /*is_live=*/true}));
    // Another thread may have ended the process meanwhile.
    if (answer && answer->kind != kUnwound && !live.machine.ReadWord(pc & -kReplayPageSize))
      answer.reset();
    Report(answer, pc, stack);
    return absl::OkStatus();
  }

  // What a stored sample lacks is filled in two ways, and only what the results share is the
  // unwinder's. Nor is a fault, since the process may have had that page.
  absl::Status Unwind(const perf::Record& record, const Task& task, PeerStack& stack) override {
    const auto& sample = std::get<perf::Sample>(record.body);
    Registers registers;
    if (task.arch == &arch_) ReadRegisters(sample, arch_, registers);
    if (!registers.Has(arch_.pc) || !registers.Has(arch_.sp)) {
      ++report_.unanswered;
      return absl::OkStatus();
    }
    const uint64_t pc = registers[arch_.pc];
    const AddressRange dump = {registers[arch_.sp], registers[arch_.sp] + sample.stack.size()};
    const auto replay = [&](uint64_t filler) {
      return Replay(task, {CapturedThread(task, registers, sample.stack, filler), pc,
                           std::span(&dump, 1), sample.stack.size() / 4 + 256, /*is_live=*/false});
    };
    // Nothing is mapped so low, and a fault there tells its address.
    ASSIGN_OR_RETURN(std::optional<RunnersAnswer> answer, replay(0x5a50));
    ASSIGN_OR_RETURN(const std::optional<RunnersAnswer> other, replay(0xa5a0));
    const bool lacks_page = answer && answer->kind == kCrashedBySignal &&
                            answer->detail == SIGSEGV && answer->address >= kReplayPageSize;
    if (answer && other && (answer != other || lacks_page)) {
      std::vector<uint64_t>& frames = answer->frames;
      frames.erase(std::ranges::mismatch(frames, other->frames).in1, frames.end());
      answer->kind = kUnwound;
      answer->detail = answer->detail == TRUESTACK_UNSAID ? TRUESTACK_UNSAID : TRUESTACK_CUT;
    }
    Report(other ? answer : std::nullopt, pc, stack);
    return absl::OkStatus();
  }

 private:
  void GiveUp(UnwinderStatus status, std::string message) {
    report_.status = status;
    report_.message = std::move(message);
    runner_ = nullptr;
  }

  // Its greeting.
  std::optional<std::string> StartRunner() {
    runner_ = std::make_unique<PeerProcess>(command_, patience_ + kGrace, /*takes_input=*/true);
    has_process_ = false;
    const auto greeting = Receive();
    return greeting ? std::optional(std::string(AsText(greeting->second))) : std::nullopt;
  }

  bool Send(RunnerRequest kind, Bytes body) {
    runner_->RestartClock();
    ByteWriter message(arch_.byte_order);
    return runner_->Send(AsText(message.U64(kind).U64(body.size()).Append(body).bytes()));
  }

  std::optional<std::pair<uint64_t, Bytes>> Receive() {
    const std::optional<std::string_view> head = runner_->Read(2 * sizeof(uint64_t));
    if (!head) return std::nullopt;
    ByteReader in(AsBytes(*head), arch_.byte_order);
    const uint64_t kind = in.U64();
    const uint64_t size = in.U64();
    const auto body =
        kind <= kRunnerIsInTheWay && size <= sizeof(uint64_t) * (2 + kMostReplayedFrames)
            ? runner_->Read(size)
            : std::nullopt;
    return body ? std::optional(std::pair(kind, AsBytes(*body))) : std::nullopt;
  }

  // Serves pages until there is another answer. If the runner itself fails, it is started again.
  RunnersAnswer Await(const Machine& thread) {
    while (const auto message = Receive()) {
      ByteReader in(message->second, arch_.byte_order);
      RunnersAnswer answer = {static_cast<RunnerAnswer>(message->first), in.U64(), in.U64()};
      while (!in.done()) answer.frames.push_back(in.U64());
      has_process_ = answer.kind <= kWantsPage;
      if (answer.kind != kWantsPage) return answer;
      if (!Send(kGivePage, mirror_.Fetch(thread, answer.address))) break;
    }
    const bool has_hung = runner_->End().status == UnwinderStatus::kHung;
    if (StartRunner() != "") GiveUp(UnwinderStatus::kCrashed, runner_->End().message);
    return has_hung ? RunnersAnswer{kTimedOut} : RunnersAnswer{kCrashedBySignal, SIGKILL};
  }

  // As kStartProcess has them. It also sets `from_files_`.
  absl::StatusOr<std::string> FilesOf(const AddressSpace& space) {
    ByteWriter files(arch_.byte_order);
    std::pair<const Module*, uint64_t> last;
    from_files_.clear();
    for (const auto& [end, mapping] : space.by_end()) {
      const std::optional<uint64_t> bias = BiasOf(mapping);
      if (!bias || mapping.module->file()->arch() != &arch_) continue;
      const std::pair file(mapping.module, *bias);
      if (std::exchange(last, file) == file) continue;
      ASSIGN_OR_RETURN(std::string path, files_.PathOf(*mapping.module));
      path.resize(path.size() / 8 * 8 + 8);
      const ElfFile& elf = *mapping.module->file();
      for (const ElfFile::Segment& segment : elf.segments()) {
        const uint64_t start = *bias + segment.loaded.address;
        if (!segment.writable) from_files_.push_back({start, start + segment.loaded.bytes.size()});
      }
      const uint64_t table = RegisteredTableOf(elf);
      files.U64(*bias).U64(table == 0 ? 0 : *bias + table).U64(path.size()).Append(AsBytes(path));
    }
    std::ranges::sort(from_files_);
    return std::string(AsText(files.bytes()));
  }

  // To set the runner's timer takes a system call, so one setting serves many samples.
  std::chrono::microseconds NextTimeLimit() {
    const Seconds limit = hangs_ > 0 ? std::min(patience_, kPatienceAfterHang) : patience_;
    const Seconds slack = std::min(limit / 16, kGrace / 2);
    const auto now = std::chrono::steady_clock::now();
    if (timer_set_ && now - *timer_set_ < slack) return {};
    timer_set_ = now;
    return std::chrono::ceil<std::chrono::microseconds>(limit + slack);
  }

  // Nothing if the peer has been left out, or the runner cannot hold this sample.
  absl::StatusOr<std::optional<RunnersAnswer>> Replay(const Task& task, const Replayed& sample) {
    if (runner_ == nullptr || task.arch != &arch_) return std::nullopt;
    if (version_ != task.user.version()) {
      version_ = task.user.version();
      ASSIGN_OR_RETURN(const std::string files, FilesOf(task.user));
      if (std::exchange(mapped_, files) != files && has_process_) {
        Send(kEndProcess, {});
        Await(sample.thread);
        has_process_ = false;
        if (runner_ == nullptr) return std::nullopt;
      }
    }
    RunnersAnswer answer = {kReady};
    if (!has_process_) {
      mirror_ = PageMirror(from_files_);
      timer_set_.reset();
      Send(kStartProcess, AsBytes(mapped_));
      answer = Await(sample.thread);
    }
    if (answer.kind == kReady) {
      ByteWriter request(arch_.byte_order);
      request.U64(sample.pc).U64(std::min<uint64_t>(sample.most_frames, kMostReplayedFrames));
      request.U64(NextTimeLimit().count());
      AppendSignalContext(sample.thread, sample.pc, sample.is_live, request);
      mirror_.Update(sample.thread, sample.in_use, request);
      Send(kUnwindSample, request.bytes());
      answer = Await(sample.thread);
    }
    if (answer.kind == kTimedOut && ++hangs_ == kMostHangsInProcess)
      GiveUp(UnwinderStatus::kHung, fmt::format("{} times, and was then left out", hangs_));
    if (answer.kind != kRunnerIsInTheWay) return answer;
    report_.status = UnwinderStatus::kCrashed;
    report_.message = fmt::format("truestack's runner is in the way at {:#x}", answer.address);
    return std::nullopt;
  }

  void Report(const std::optional<RunnersAnswer>& answer, uint64_t pc, PeerStack& stack) {
    if (!answer) {
      ++report_.unanswered;
      return;
    }
    // Every profiler has the PC from the context.
    if (answer->frames.empty() || (answer->frames.front() & arch_.code_address_mask) != pc)
      stack.frames.push_back({pc});
    for (const uint64_t address : answer->frames) stack.frames.push_back({address});
    if (answer->kind == kUnwound) {
      stack.ending = answer->detail == TRUESTACK_COMPLETE ? PeerEnding::kOutermost
                     : answer->detail == TRUESTACK_CUT    ? PeerEnding::kCut
                                                          : PeerEnding::kUnsaid;
    } else if (answer->kind == kTimedOut) {
      stack.accident = {Accident::kHang, "it hung"};
    } else if (answer->kind == kExited) {
      stack.accident = {Accident::kCrash, fmt::format("it exited with status {}", answer->detail)};
    } else {
      const int signal = static_cast<int>(answer->detail);
      stack.accident = {
          Accident::kCrash,
          fmt::format("it crashed with signal {} ({}){}", signal, strsignal(signal),
                      signal == SIGSEGV ? fmt::format(" at {:#x}", answer->address) : "")};
    }
  }

  const Architecture& arch_;
  PeerCommand command_;
  Seconds patience_;
  PeerFiles files_;
  std::unique_ptr<PeerProcess> runner_;  // Null once the peer is left out.
  bool has_process_ = false;
  std::optional<uint64_t> version_;  // Of the address space that `mapped_` is from.
  std::string mapped_;
  std::vector<AddressRange> from_files_;
  PageMirror mirror_;
  std::optional<std::chrono::steady_clock::time_point> timer_set_;
  int hangs_ = 0;
};

}  // namespace

std::unique_ptr<Peer> StartInProcessPeer(const Architecture& arch, PeerCommand command,
                                         std::string version, const std::string& remedy,
                                         Seconds patience) {
  return std::make_unique<InProcessPeer>(arch, std::move(command), std::move(version), remedy,
                                         patience);
}

}  // namespace truestack
