// `truestack script` on ten times the samples, the processes or the mappings, and `check` on
// guests with many threads, libraries or live calls.
#include <filesystem>

#include "bench/speed/contest.h"
#include "bench/speed/inputs.h"
#include "generators/recorder/guest/guest.h"
#include "unwind/io/status_macros.h"
#include "unwind/perf_data/write/writer.h"

namespace truestack::bench {
namespace {

// Each process maps the workload's files, and then more code, one piece between any two samples.
struct Shape {
  int processes = 1;
  int samples = 0;  // For each process, as are the mappings.
  int more_mappings = 0;
};

absl::Status WriteRecording(const HeldSamples& held, Shape shape, const std::string& path) {
  constexpr uint64_t kRoundSize = 1 << 20;
  const perf::Header& header = held.header();
  ASSIGN_OR_RETURN(const auto file, OutputFile::Create(path));
  RETURN_IF_ERROR(perf::BeginFile(header, *file));
  ByteWriter bytes(header.byte_order);
  absl::Status status;
  uint64_t time = 0;
  uint64_t round_start = 0;
  size_t next = 0;
  for (int32_t pid = 2; pid < shape.processes + 2; ++pid) {
    const auto add = [&](const decltype(perf::Record::body)& body) {
      perf::EncodeRecord(header.events.front(), {pid, pid, ++time, body}, bytes);
      status.Update(file->Append(bytes.bytes()));
    };
    add(perf::Fork{1, 1});
    add(perf::Comm{"workload", true});
    const auto& mappings = held.task().user.by_end();
    for (const auto& [end, code] : mappings)
      add(perf::Mmap{.start = code.start,
                     .size = end - code.start,
                     .file_offset = code.file_offset,
                     .path = code.module->path()});
    for (int index = 0; index < shape.samples; ++index) {
      constexpr uint64_t kPage = 4096;
      if (index < shape.more_mappings)
        add(perf::Mmap{.start = Bit(40) + 2 * kPage * index, .size = kPage, .path = "//anon"});
      add(held.Decode(held.records()[next++ % held.records().size()]).body);
      if (file->size() - round_start < kRoundSize) continue;
      add({});
      round_start = file->size();
    }
    add(perf::Exit{});
  }
  RETURN_IF_ERROR(status);
  RETURN_IF_ERROR(perf::EndFile(header, *file));
  RETURN_IF_ERROR(file->Finish());
  return file->Publish();
}

absl::Status CompareShapes(Contest& contest, Shape small, Shape large) {
  ASSIGN_OR_RETURN(const std::string workload, RecordWorkload(Aarch64(), {"dwarf,1024"}));
  ASSIGN_OR_RETURN(const auto held, HeldSamples::Read(workload));
  std::vector<TimedCommand> commands;
  for (const auto& [name, shape] : {std::pair("small", small), std::pair("large", large)}) {
    RETURN_IF_ERROR(WriteRecording(*held, shape, ScratchPath(name)));
    commands.emplace_back(Words{kTruestack, "script", "--no-inline", "-i", ScratchPath(name)});
  }
  ASSIGN_OR_RETURN(const auto seconds,
                   contest.TakeTurns({commands[0].AsContender(), commands[1].AsContender()}));
  contest.Report("small s", seconds[0]);
  contest.Report("large s", seconds[1]);
  contest.Report("small MiB", commands[0].peak_mib());
  // A tenth allows for the threads' timing, which decides how many batches wait.
  if (large.more_mappings == 0) {
    contest.ReportAtMost("large MiB", commands[1].peak_mib(), 1.1 * commands[0].peak_mib());
  } else {
    contest.Report("large MiB", commands[1].peak_mib());
  }
  contest.ReportAtMost("ratio", seconds[1] / seconds[0], 11);
  return absl::OkStatus();
}

constexpr char kGrowingGuest[] = "bench/speed/growing_guest";

TimedCommand CheckOf(const Words& flags, const Words& arguments) {
  return TimedCommand(
      Joined(Joined({kTruestack, "check"}, flags), Joined({"--", kGrowingGuest}, arguments)));
}

absl::Status CompareThreadsWithQemu(Contest& contest) {
  ASSIGN_OR_RETURN(const Guest guest,
                   PrepareGuest({.command = {kGrowingGuest, "threads", "1000"}}));
  TimedCommand qemu(QemuCommand(guest, {}).arguments);
  TimedCommand check = CheckOf({}, {"threads", "1000"});
  RETURN_IF_ERROR(contest.TakeTurns({check.AsContender(), qemu.AsContender()}).status());
  contest.Report("check MiB", check.peak_mib());
  contest.Report("QEMU MiB", qemu.peak_mib());
  contest.ReportAtMost("ratio", check.peak_mib() / qemu.peak_mib(), 4);
  return absl::OkStatus();
}

absl::Status CompareChecks(Contest& contest, TimedCommand small, TimedCommand large) {
  ASSIGN_OR_RETURN(const auto seconds,
                   contest.TakeTurns({small.AsContender(), large.AsContender()}));
  contest.Report("small s", seconds[0]);
  contest.Report("large s", seconds[1]);
  contest.ReportAtMost("ratio", seconds[1] / seconds[0], 15);
  return absl::OkStatus();
}

absl::Status CompareLibraries(Contest& contest) {
  const std::string directory = ScratchPath("libraries");
  std::error_code error;
  std::filesystem::create_directory(directory, error);
  for (int i = 0; i < 1000 && !error; ++i) {
    std::filesystem::copy_file(kGrowingGuest + std::string(".so"),
                               directory + "/" + std::to_string(i) + ".so", error);
  }
  if (error) return absl::UnknownError(directory + ": " + error.message());
  return CompareChecks(contest, CheckOf({}, {"libraries", "100", directory}),
                       CheckOf({}, {"libraries", "1000", directory}));
}

}  // namespace

void AddScalingContests() {
  const auto add = [](const std::string& name, Shape small, Shape large) {
    AddContest("scaling/" + name, 5,
               [=](Contest& contest) { return CompareShapes(contest, small, large); });
  };
  add("samples", {.samples = 100'000}, {.samples = 1'000'000});
  add("processes", {.processes = 10'000, .samples = 10}, {.processes = 100'000, .samples = 10});
  add("mappings", {.samples = 25'000, .more_mappings = 25'000},
      {.samples = 250'000, .more_mappings = 250'000});
  AddContest("scaling/threads", 3, CompareThreadsWithQemu);
  AddContest("scaling/libraries", 3, CompareLibraries);
  AddContest("scaling/recursion", 3, [](Contest& contest) {
    return CompareChecks(contest, CheckOf({"-c", "100"}, {"recursion", "20000"}),
                         CheckOf({"-c", "100"}, {"recursion", "200000"}));
  });
}

}  // namespace truestack::bench
