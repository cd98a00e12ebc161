#include "generators/recorder/recorder.h"

#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <string>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "generators/recorder/channel.h"
#include "generators/recorder/plugin_tracer.h"
#include "generators/recorder/stub/stub_tracer.h"
#include "unwind/io/child_process.h"
#include "unwind/io/regular_file.h"
#include "unwind/io/status_macros.h"

namespace truestack {

namespace {

constexpr std::string_view kRecordingVersion = "truestack-1";

// The command that makes this recording again. An inherited environment may hold secrets.
std::vector<std::string> CommandLine(const RecorderOptions& options, const Guest& command) {
  std::vector<std::string> words = {"truestack", "record"};
  const auto add = [&](const char* flag, const std::vector<std::string>& values) {
    for (const std::string& value : values) words.insert(words.end(), {flag, value});
  };
  const CaptureFlags& capture = options.capture;
  const GuestOptions& guest = options.guest;
  add("--call-graph", {capture.call_graph});
  if (capture.user_registers) words.push_back("--user-regs=" + *capture.user_registers);
  if (capture.as_64_bit_kernel) words.emplace_back("--kernel-64");
  if (capture.period != 0) add("-c", {std::to_string(capture.period)});
  add("--cpu", {guest.cpu.value_or(command.cpu)});
  if (guest.seed) add("--seed", {std::to_string(*guest.seed)});
  add("-L", guest.sysroots.empty() ? std::vector{command.sysroot} : guest.sysroots);
  if (guest.qemu.program) add("--qemu", {*guest.qemu.program});
  if (guest.qemu.recorder) add("--recorder", {*guest.qemu.recorder});
  add("--trace", options.programs.traced);
  add("--no-trace", options.programs.untraced);
  if (guest.inherits_environment) words.emplace_back("--inherit-env");
  add("--env", guest.inherits_environment ? guest.environment : command.environment);
  words.emplace_back("--");
  words.insert(words.end(), guest.command.begin(), guest.command.end());
  return words;
}

FileIdentity IdentityOf(int fd) {
  struct stat file = {};
  fstat(fd, &file);
  return {file.st_dev, file.st_ino};
}

TraceSettings SettingsOf(const RecorderOptions& options, const Target& target,
                         const perf::Event& event, bool is_traced) {
  const auto all = Architectures();
  return {.architecture = static_cast<uint32_t>(std::ranges::find(all, target.arch) - all.begin()),
          .sample_fields = event.sample_fields,
          .event_flags = event.flags,
          .user_registers = event.user_registers,
          .user_stack_size = event.user_stack_size,
          .period = options.capture.period,
          .seed = options.guest.seed,
          .skip_loader = options.skip_loader,
          .as_64_bit_kernel = options.capture.as_64_bit_kernel,
          .whole_stack = options.capture.whole_stack,
          .lends_threads = options.lends_threads,
          .stack_apart = !options.keeps_stored_bytes,
          .streams = {IdentityOf(STDOUT_FILENO), IdentityOf(STDERR_FILENO)},
          .is_traced = is_traced};
}

// Such as "cc1, ld, make and 12 more".
std::string SomeOf(const std::set<std::string>& names) {
  constexpr size_t kShown = 12;
  const size_t shown = std::min(names.size(), kShown);
  return absl::StrJoin(names.begin(), std::next(names.begin(), static_cast<int>(shown)), ", ") +
         (shown < names.size() ? absl::StrCat(" and ", names.size() - shown, " more") : "");
}

}  // namespace

Recorder::Recorder(RecorderOptions options, GuestSetup setup, ProgramFile command, Guest guest)
    : options_(std::move(options)),
      setup_(std::move(setup)),
      command_(std::move(command)),
      guest_(std::move(guest)),
      filter_(options_.programs, command_) {}

const perf::Header& Recorder::header() const { return streams_.at(0)->header(); }

const Machine* Recorder::sampled_thread() const {
  for (const auto& stream : streams_) {
    if (stream->sampled_thread() != nullptr) return stream->sampled_thread();
  }
  return nullptr;
}

absl::StatusOr<Recorder> Recorder::Prepare(const RecorderOptions& options) {
  GuestSetup setup(options.guest);
  ASSIGN_OR_RETURN(ProgramFile command, setup.FindCommand());
  ASSIGN_OR_RETURN(Guest guest, setup.PrepareCommand(command));
  Recorder recorder(options, std::move(setup), std::move(command), std::move(guest));
  if (recorder.filter_.traces_command()) {
    RETURN_IF_ERROR(recorder.StreamOf(recorder.guest_, /*is_traced=*/true).status());
  } else if (recorder.qemu().recorder == RecorderKind::kStub) {
    return absl::FailedPreconditionError(
        "the GDB stub records only the command itself, and that is not among the traced programs");
  }
  return recorder;
}

absl::StatusOr<RecordStream*> Recorder::StreamOf(const Guest& guest, bool is_traced) {
  for (const auto& stream : streams_) {
    if (&stream->target() == guest.target && stream->is_traced() == is_traced) return stream.get();
  }
  const Target& kernel = KernelOf(*guest.target, options_.capture.as_64_bit_kernel);
  const absl::StatusOr<perf::Event> event =
      EventOfCapture(is_traced ? options_.capture : CaptureFlags(), kernel);
  RETURN_IF_ERROR(event.status());
  perf::Header header;
  header.byte_order = guest.target->arch->byte_order;
  header.events.push_back(*event);
  header.arch = kernel.uname;
  header.tool_version = kRecordingVersion;
  header.cpu_description = absl::StrCat(guest.qemu.version, ", CPU model ", guest.cpu);
  header.command_line = CommandLine(options_, guest_);
  auto channel = Channel::Create(SettingsOf(options_, *guest.target, *event, is_traced));
  if (channel == nullptr) return FileError("the recorder's shared memory", errno);
  streams_.push_back(
      std::make_unique<RecordStream>(*guest.target, std::move(header), std::move(channel)));
  return streams_.back().get();
}

absl::StatusOr<std::optional<int>> Recorder::Watch(Tracer& tracer) {
  // Looking at the clock, or for a process that waits, would take a twentieth of a sample's time.
  constexpr size_t kBatch = 64;
  const auto start = std::chrono::steady_clock::now();
  std::optional<int> status;
  while (!status && (options_.timeout.count() <= 0 ||
                     std::chrono::steady_clock::now() - start <= options_.timeout + waited_)) {
    size_t delivered = 0;
    for (const auto& stream : streams_) {
      delivered += stream->Deliver(kBatch);
      RETURN_IF_ERROR(stream->status());
      if (!stream->channel().status().out_of_counters) continue;
      return absl::ResourceExhaustedError(
          absl::StrCat("the guest has over ", stream->channel().max_counters(),
                       " sites; sample with -c, or choose fewer programs with --trace"));
    }
    if (delivered > 0) {
      RETURN_IF_ERROR(tracer.Attend());
    } else {
      ASSIGN_OR_RETURN(status, tracer.Advance());
    }
  }
  tracer.qemu().Kill();
  for (const auto& stream : streams_) {
    stream->Deliver(SIZE_MAX);
    RETURN_IF_ERROR(stream->status());
  }
  return status;
}

absl::Status Recorder::ExpectQemuRanAll(const Ending& ending) const {
  for (const auto& stream : streams_) {
    if (ending.kind == Ending::kTimeout || stream->channel().status().started) continue;
    if (stream == streams_.front() && filter_.traces_command()) {
      return absl::FailedPreconditionError(absl::StrCat(
          guest_.qemu.path, " could not start ", guest_.program, ": it ", ending.Describe()));
    }
    return absl::FailedPreconditionError(
        absl::StrCat(std::string(stream->target().qemu), " could not start any of the ",
                     std::string(stream->target().arch->name), " programs"));
  }
  if (ending == Ending{Ending::kSignal, SIGILL} && options_.expected.ending == ending)
    return absl::OkStatus();
  for (const auto& stream : streams_) {
    const Channel::Status& status = stream->channel().status();
    if (!status.has_obstacle) continue;
    const std::string_view obstacle(status.obstacle.data(), status.obstacle.size());
    return absl::UnimplementedError(absl::StrCat(
        "QEMU cannot run a program: ", std::string(obstacle.substr(0, obstacle.find('\0'))),
        ". Nothing is known to be wrong with the program. Build it for an older CPU, choose "
        "another --cpu or --qemu, or leave it out with --no-trace"));
  }
  return absl::OkStatus();
}

absl::StatusOr<GuestRun> Recorder::RunAll(const SinkMaker& make_sink) {
  const auto find_channel = [&](const Guest& guest, bool is_traced) -> absl::StatusOr<Channel*> {
    ASSIGN_OR_RETURN(RecordStream * stream, StreamOf(guest, is_traced));
    if (is_traced && !stream->has_sink()) {
      ASSIGN_OR_RETURN(Sink sink, make_sink(stream->header(), *guest.target->arch));
      stream->SendTo(std::move(sink), options_.listener);
    }
    return &stream->channel();
  };
  if (guest_.qemu.notice && options_.announce) options_.announce(*guest_.qemu.notice);
  Unrecorded unrecorded;
  std::unique_ptr<Tracer> tracer;
  if (guest_.qemu.recorder == RecorderKind::kStub) {
    RETURN_IF_ERROR(setup_.ExpectEachSettingUsed());
    ASSIGN_OR_RETURN(Channel * channel, find_channel(guest_, /*is_traced=*/true));
    ASSIGN_OR_RETURN(tracer,
                     StartStubTracer(guest_, command_.task_name, *channel, options_.output));
  } else {
    ASSIGN_OR_RETURN(
        tracer, StartPluginTracer(command_, guest_, setup_, filter_, find_channel, options_.output,
                                  options_.inspecting_plugin, unrecorded));
  }
  ASSIGN_OR_RETURN(const std::optional<int> status, Watch(*tracer));
  GuestRun run = {.repeatable = tracer->qemu().has_own_pids()};
  GuestEnd end = {.ending = status ? Ending::OfWaitStatus(*status) : Ending{Ending::kTimeout},
                  .expected = options_.expected,
                  .left_processes = tracer->qemu().left_processes()};
  std::vector<std::string> remarks = tracer->Warnings();
  tracer.reset();
  RETURN_IF_ERROR(ExpectQemuRanAll(*end.ending));
  RETURN_IF_ERROR(setup_.ExpectEachSettingUsed());

  end.lost_exec = unrecorded.lost_one;
  int not_started = 0;
  for (const auto& stream : streams_) {
    end.lost_exec |= stream->channel().status().execs_under_way > 0;
    end.lost_child |= stream->channel().status().lost_child;
    not_started += stream->channel().status().starting;
    if (stream->is_traced()) run.summaries.push_back(stream->Summary());
  }
  if (run.summaries.empty() && options_.may_trace_nothing) run.summaries.emplace_back();
  if (run.summaries.empty()) {
    return absl::NotFoundError(
        absl::StrCat("no program was traced. These ran: ", SomeOf(unrecorded.untraced),
                     ". The command ", end.ending->Describe()));
  }
  if (!unrecorded.untraced.empty() && options_.announce)
    options_.announce("not traced: " + SomeOf(unrecorded.untraced));
  if (not_started > 0 && status)
    remarks.push_back(
        absl::StrCat("ran ", not_started, " programs that ended before QEMU had loaded them"));
  for (RunSummary& summary : run.summaries) summary.end = end;
  const std::string name =
      command_.leading_arguments.empty() ? guest_.program : options_.guest.command.front();
  for (const std::string& remark : Joined(end.Remarks(), remarks))
    run.warnings.push_back(absl::StrCat(name, " ", remark));
  return run;
}

absl::StatusOr<GuestRun> Recorder::Run(const Sink& sink) {
  bool is_first = true;
  return RunAll(
      [&](const perf::Header& /*header*/, const Architecture& arch) -> absl::StatusOr<Sink> {
        if (std::exchange(is_first, false)) return sink;
        return absl::UnimplementedError("the command also runs a program for " +
                                        std::string(arch.name));
      });
}

}  // namespace truestack
