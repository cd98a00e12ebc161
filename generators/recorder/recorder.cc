#include "generators/recorder/recorder.h"

#include <algorithm>
#include <cerrno>
#include <filesystem>
#include <map>
#include <string>

#include "absl/strings/str_cat.h"
#include "generators/recorder/channel.h"
#include "generators/recorder/stub/stub_tracer.h"
#include "unwind/elf/build_identity.h"
#include "unwind/io/descriptor.h"
#include "unwind/io/embedded_file.h"
#include "unwind/io/regular_file.h"
#include "unwind/io/status_macros.h"
#include "unwind/perf_data/read/record_decoder.h"
#include "unwind/perf_data/write/writer.h"

namespace truestack {

std::vector<EmbeddedFile> EmbeddedPlugin();

namespace {

// The plugin does the tracing, inside QEMU, so there is only its end to wait for.
class PluginTracer final : public Tracer {
 public:
  explicit PluginTracer(std::unique_ptr<QemuProcess> qemu) : qemu_(std::move(qemu)) {}

  QemuProcess& qemu() override { return *qemu_; }
  absl::StatusOr<std::optional<int>> Advance() override { return qemu_->Wait(kPollMicroseconds); }

 private:
  std::unique_ptr<QemuProcess> qemu_;
};

absl::StatusOr<std::unique_ptr<Tracer>> StartPluginTracer(const Guest& guest, Channel& channel,
                                                          GuestOutput output) {
  const Descriptor plugin =
      Descriptor::InMemory("truestack-plugin", EmbeddedPlugin().front().contents);
  if (!plugin) return FileError("the QEMU plugin", errno);
  const HostCommand command = QemuCommand(
      guest,
      {guest.qemu.recorder == RecorderKind::kPluginOnInternals ? "-singlestep" : "-one-insn-per-tb",
       "-plugin", absl::StrCat(plugin.path(), ",channel=", channel.fd(), ",self=", plugin.get())});
  ASSIGN_OR_RETURN(auto qemu, QemuProcess::Start(command, {plugin.get(), channel.fd()}, output));
  return std::make_unique<PluginTracer>(std::move(qemu));
}

// Which build of each file a guest mapped, so that no reader takes another for it.
class MappedBuilds {
 public:
  // The first build of each path goes into `header`. A guest may replace a file and map it again,
  // so this returns the build ID that such a mapping must carry itself, and otherwise nothing.
  // `stamp` is StampOfFile() as of the mapping.
  std::string_view Note(std::string_view path, uint64_t stamp, perf::Header& header);

 private:
  std::map<std::pair<std::string, uint64_t>, std::string> own_ids_;
};

// A build ID that no file has.
constexpr char kUnknownBuild[] = "replaced";

std::string OwnIdOf(const std::string& path, uint64_t stamp, perf::Header& header) {
  const auto file = ElfFile::Open(path);
  if (!file.ok() && !absl::IsNotFound(file.status())) return "";
  // The guest runs ahead of us.
  if (!file.ok() || StampOfFile(path) != stamp) return kUnknownBuild;
  const std::string id((*file)->build_id());
  const std::string mark = id.empty() ? DigestOf(**file) : id;
  auto& marks = id.empty() ? header.file_digests : header.build_ids;
  if (!header.build_ids.contains(path) && !header.file_digests.contains(path))
    marks.emplace(path, mark);
  if (const auto first = marks.find(path); first != marks.end() && first->second == mark) return "";
  return id.empty() || id.size() > perf::kMmapBuildIdSize ? kUnknownBuild : id;
}

std::string_view MappedBuilds::Note(std::string_view path, uint64_t stamp, perf::Header& header) {
  if (stamp == 0 || path.ends_with(perf::kDeletedSuffix)) return "";
  const auto [entry, is_new] = own_ids_.try_emplace({std::string(path), stamp});
  if (is_new) entry->second = OwnIdOf(entry->first.first, stamp, header);
  return entry->second;
}

constexpr std::string_view kRecordingVersion = "truestack-1";

// The command that makes this recording again.
std::vector<std::string> CommandLine(const RecorderOptions& options, const Guest& guest) {
  const CaptureFlags& capture = options.capture;
  std::vector<std::string> words = {"truestack", "record", "--call-graph", capture.call_graph};
  if (capture.user_registers) words.push_back("--user-regs=" + *capture.user_registers);
  if (capture.as_64_bit_kernel) words.emplace_back("--kernel-64");
  if (capture.period != 0) words.insert(words.end(), {"-c", std::to_string(capture.period)});
  words.insert(words.end(), {"--cpu", guest.cpu});
  if (guest.seed) words.insert(words.end(), {"--seed", std::to_string(*guest.seed)});
  words.insert(words.end(), {"-L", guest.sysroot});
  const QemuOptions& qemu = options.guest.qemu;
  if (qemu.program) words.insert(words.end(), {"--qemu", *qemu.program});
  if (qemu.recorder) words.insert(words.end(), {"--recorder", *qemu.recorder});
  for (const std::string& setting : guest.environment)
    words.insert(words.end(), {"--env", setting});
  words.emplace_back("--");
  words.insert(words.end(), guest.command.begin(), guest.command.end());
  return words;
}

TraceSettings SettingsOf(const RecorderOptions& options, const Guest& guest,
                         const perf::Event& event) {
  const auto all = Architectures();
  TraceSettings settings = {
      .architecture = static_cast<uint32_t>(std::find(all.begin(), all.end(), guest.target->arch) -
                                            all.begin()),
      .sample_fields = event.sample_fields,
      .event_flags = event.flags,
      .user_registers = event.user_registers,
      .user_stack_size = event.user_stack_size,
      .period = options.capture.period,
      .seed = guest.seed,
      .skip_loader = options.skip_loader,
      .as_64_bit_kernel = options.capture.as_64_bit_kernel,
      .whole_stack = options.capture.whole_stack,
      .stack_apart = !options.keeps_stored_bytes};
  const std::string name = std::filesystem::path(guest.command.front()).filename();
  name.copy(settings.command_name.data(), settings.command_name.size() - 1);
  return settings;
}

RunSummary ReadSummary(Channel& channel, const std::vector<uint32_t>& counter_of_sample) {
  RunSummary summary;
  const uint32_t counters = std::min(channel.status().counters.load(), channel.max_counters());
  for (uint32_t index = 0; index < counters; ++index)
    summary.instructions += channel.counter(index);
  for (const uint32_t index : counter_of_sample)
    summary.runs_per_sample.push_back(channel.counter(index));
  return summary;
}

}  // namespace

Recorder::Recorder(RecorderOptions options, Guest guest, perf::Event event)
    : options_(std::move(options)), guest_(std::move(guest)) {
  header_.byte_order = arch().byte_order;
  header_.events.push_back(std::move(event));
  header_.arch = KernelOf(*guest_.target, options_.capture.as_64_bit_kernel).uname;
  header_.tool_version = kRecordingVersion;
  header_.cpu_description = absl::StrCat(guest_.qemu.version, ", CPU model ", guest_.cpu);
  header_.command_line = CommandLine(options_, guest_);
}

absl::StatusOr<Recorder> Recorder::Prepare(const RecorderOptions& options) {
  ASSIGN_OR_RETURN(Guest guest, PrepareGuest(options.guest));
  ASSIGN_OR_RETURN(
      perf::Event event,
      EventOfCapture(options.capture, KernelOf(*guest.target, options.capture.as_64_bit_kernel)));
  return Recorder(options, std::move(guest), std::move(event));
}

absl::StatusOr<GuestRun> Recorder::Run(const Sink& sink) {
  const auto channel = Channel::Create(SettingsOf(options_, guest_, header_.events.front()));
  if (channel == nullptr) return FileError("the recorder's shared memory", errno);
  if (guest_.qemu.notice && options_.announce) options_.announce(*guest_.qemu.notice);
  const auto start_tracer =
      guest_.qemu.recorder == RecorderKind::kStub ? StartStubTracer : StartPluginTracer;
  ASSIGN_OR_RETURN(const auto tracer, start_tracer(guest_, *channel, options_.output));

  const perf::RecordDecoder decoder(header_);
  std::vector<uint32_t> counter_of_sample;
  TrailerReader trailers;
  MappedBuilds builds;
  ByteWriter encoded_mmap(header_.byte_order);
  const auto deliver = [&](Bytes message) -> absl::Status {
    ByteReader in(message, header_.byte_order);
    ASSIGN_OR_RETURN(perf::Record record, decoder.Decode(in.Take(in.At(6).U16())));
    if (auto* mmap = std::get_if<perf::Mmap>(&record.body)) {
      mmap->build_id = builds.Note(mmap->path, in.U64(), header_);
      perf::EncodeRecord(header_.events.front(), record, encoded_mmap);
      record.bytes = encoded_mmap.bytes();
    }
    if (std::holds_alternative<perf::Exit>(record.body)) trailers.Forget(record.tid);
    if (!std::holds_alternative<perf::Sample>(record.body)) return sink(record, nullptr);
    const std::optional<SampleTrailer> trailer = trailers.Read(in.Rest());
    if (!trailer) return absl::DataLossError("the guest wrote over the recorder's memory");
    if (!trailer->stack.empty()) std::get<perf::Sample>(record.body).stack = trailer->stack;
    if (options_.capture.period == 0) counter_of_sample.push_back(trailer->counter);
    return sink(record, trailer->truth);
  };

  absl::Status delivered;
  const auto deliver_all = [&] {
    for (Bytes message; !(message = channel->Receive()).empty();) {
      if (delivered.ok()) delivered = deliver(message);
    }
  };
  channel->MakeRoomBy(deliver_all);

  const auto start = std::chrono::steady_clock::now();
  std::optional<int> status;
  bool timed_out = false;
  for (uint64_t turn = 0; !status && !timed_out && !channel->status().out_of_counters; ++turn) {
    const Bytes message = channel->Receive();
    if (message.empty()) {
      ASSIGN_OR_RETURN(status, tracer->Advance());
      RETURN_IF_ERROR(delivered);
    } else {
      RETURN_IF_ERROR(deliver(message));
    }
    // Reading the clock would take a twentieth of a sample's time.
    timed_out = turn % 16 == 0 && options_.timeout.count() > 0 &&
                std::chrono::steady_clock::now() - start > options_.timeout + waited_;
  }
  tracer->qemu().Kill();
  if (channel->status().out_of_counters) {
    return absl::ResourceExhaustedError(
        absl::StrCat("the guest has over ", channel->max_counters(), " sites; sample with -c"));
  }
  deliver_all();
  RETURN_IF_ERROR(delivered);

  const std::string& program = guest_.command.front();
  const Ending ending = status ? Ending::OfWaitStatus(*status) : Ending{Ending::kTimeout};
  if (status && !channel->status().started) {
    return absl::FailedPreconditionError(
        absl::StrCat(guest_.qemu.path, " could not start ", program, ": it ", ending.Describe()));
  }
  GuestRun run = {.summary = ReadSummary(*channel, counter_of_sample),
                  .repeatable = tracer->qemu().has_own_pids()};
  run.summary.end = {.ending = ending,
                     .expected = options_.expected,
                     .lost_exec = channel->status().execs_under_way > 0,
                     .lost_child = channel->status().lost_child,
                     .left_processes = tracer->qemu().left_processes()};
  for (const std::string& remark : run.summary.end.Remarks())
    run.warnings.push_back(absl::StrCat(program, " ", remark));
  for (const std::string& warning : tracer->Warnings())
    run.warnings.push_back(absl::StrCat(program, " ", warning));
  return run;
}

}  // namespace truestack
