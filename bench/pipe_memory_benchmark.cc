// Shows that the reader's memory is flat, by sending it 5 GB through a pipe.
#include <benchmark/benchmark.h>
#include <malloc.h>
#include <sys/wait.h>
#include <unistd.h>

#include <fstream>

#include "tools/libraries/status_macros.h"
#include "unwind/perf_data/reader.h"
#include "unwind/perf_data/test_recording.h"

namespace truestack::perf {
namespace {

constexpr uint64_t kTotalBytes = 5'000'000'000;
constexpr uint64_t kCpus = 8;
constexpr uint64_t kBytesPerCpu = 256 << 10;  // perf wakes up when a buffer is half full.

// Rounds as perf writes them: one CPU's samples after another's, all from the same span of time.
class Traffic {
 public:
  Traffic(size_t stack_size, bool ends_rounds) {
    const TestEvent event = {.fields = kSampleIp | kSampleTid | kSampleTime | kSampleStackUser};
    TestRecording recording({.pipe = true}, {event});
    const TestSample sample = {.stack = std::string(stack_size, 's')};
    recording.AddSample(sample);
    sample_size_ = recording.Data().size();
    per_cpu_ = kBytesPerCpu / sample_size_;
    for (uint64_t i = 1; i < kCpus * per_cpu_; ++i) recording.AddSample(sample);
    if (ends_rounds) recording.EndRound();
    start_ = recording.Start();
    round_ = recording.Data();
  }

  bool Send(int fd) {
    if (!Write(fd, start_)) return false;
    for (uint64_t round = 0; round * round_.size() < kTotalBytes; ++round) {
      for (uint64_t i = 0; i < kCpus * per_cpu_; ++i) {
        const uint64_t time = (round * per_cpu_ + i % per_cpu_) * kCpus + i / per_cpu_;
        const uint64_t stored = InByteOrder(time, std::endian::little);
        std::memcpy(&round_[i * sample_size_ + kTimeOffset], &stored, sizeof(stored));
      }
      if (!Write(fd, round_)) return false;
    }
    return true;
  }

 private:
  static constexpr size_t kTimeOffset = 24;  // After the header, the IP and the task.

  static bool Write(int fd, std::string_view bytes) {
    while (!bytes.empty()) {
      const ssize_t written = write(fd, bytes.data(), bytes.size());
      if (written < 0) return false;
      bytes.remove_prefix(written);
    }
    return true;
  }

  std::string start_;
  std::string round_;
  uint64_t sample_size_;
  uint64_t per_cpu_;
};

void ResetPeakMemory() {
  malloc_trim(0);
  std::ofstream("/proc/self/clear_refs") << "5";
}

double PeakMemoryInMib() {
  std::ifstream status("/proc/self/status");
  std::string word;
  while (status >> word && word != "VmHWM:") continue;
  double kib = 0;
  status >> kib;
  return kib / 1024;
}

// The times count up from 0, so each sample shows that none is missing or out of order.
absl::StatusOr<uint64_t> Receive(int fd) {
  ASSIGN_OR_RETURN(const auto reader,
                   Reader::Open("/dev/fd/" + std::to_string(fd), [](const std::string&) {}));
  uint64_t samples = 0;
  RETURN_IF_ERROR(reader->ReadRecords([&](const Record& record) {
    return record.time == samples++ ? absl::OkStatus() : absl::InternalError("out of order");
  }));
  if (reader->progress().consumed < kTotalBytes) return absl::InternalError("too few bytes");
  return reader->progress().consumed;
}

void PipeMemory(benchmark::State& state) {
  int ends[2];
  if (pipe(ends) != 0) return state.SkipWithError("no pipe");
  // The sender is another process, so that its memory does not count.
  const pid_t sender = fork();
  if (sender < 0) return state.SkipWithError("no process");
  if (sender == 0) {
    close(ends[0]);
    _exit(Traffic(state.range(0), state.range(1) != 0).Send(ends[1]) ? 0 : 1);
  }
  close(ends[1]);
  ResetPeakMemory();
  absl::StatusOr<uint64_t> received;
  while (state.KeepRunning()) received = Receive(ends[0]);
  close(ends[0]);
  waitpid(sender, nullptr, 0);
  if (!received.ok()) return state.SkipWithError(received.status().ToString().c_str());
  state.SetBytesProcessed(static_cast<int64_t>(*received));
  state.counters["peak_rss_mib"] = PeakMemoryInMib();
}

// With 48 bytes of stack and no rounds, both of the reader's limits are reached together.
BENCHMARK(PipeMemory)
    ->ArgNames({"stack", "rounds"})
    ->ArgsProduct({{8192, 48}, {1, 0}})
    ->Iterations(1)
    ->UseRealTime()
    ->Unit(benchmark::kSecond);

}  // namespace
}  // namespace truestack::perf

BENCHMARK_MAIN();
