// Shows that the memory of `truestack script` is flat, by sending it 5 GB through a pipe.
#include <benchmark/benchmark.h>
#include <malloc.h>

#include <filesystem>
#include <fstream>

#include "unwind/io/child_process.h"
#include "unwind/io/descriptor.h"
#include "unwind/output/script.h"
#include "unwind/perf_data/testing/test_recording.h"
#include "unwind/perf_data/write/writer.h"

namespace truestack::perf {
namespace {

constexpr uint64_t kTotalBytes = 5'000'000'000;
constexpr uint64_t kCpus = 8;
constexpr uint64_t kBytesPerCpu = 256 << 10;  // perf wakes up when a buffer is half full.
constexpr uint64_t kSamplesPerProcess = 32;
constexpr uint64_t kLoadAddress = 0x7f0000000000;

// Rounds as perf writes them: one CPU's records after another's, all from the same span of time.
// Each process forks, execs this benchmark's own binary, is sampled all over its code, and exits.
class Traffic {
 public:
  Traffic(size_t stack_size, bool ends_rounds)
      : stack_(stack_size, '\0'), ends_rounds_(ends_rounds) {
    const Architecture& arch = *program_->arch();
    event_.user_registers =
        Bit(arch.DwarfRegister(arch.sp).perf) | Bit(arch.DwarfRegister(arch.pc).perf);
    event_.user_stack_size = stack_size;
  }

  uint64_t samples() const { return Rounds() * kCpus * ProcessesPerCpu() * kSamplesPerProcess; }

  bool Send(std::FILE* out) {
    out_ = out;
    std::string buffer(64 << 10, 0);
    std::setvbuf(out, buffer.data(), _IOFBF, buffer.size());
    const TestEvent event = {.fields = event_.sample_fields,
                             .user_registers = event_.user_registers};
    Write(AsBytes(TestRecording({.pipe = true}, {event}).Start()));
    for (uint64_t round = 0; round < Rounds(); ++round) {
      for (uint64_t cpu = 0; cpu < kCpus; ++cpu) {
        time_ = (round << 20) + cpu;
        for (uint64_t i = 0; i < ProcessesPerCpu(); ++i) SendProcess();
      }
      if (ends_rounds_) SendRecord({});
    }
    return std::fclose(out) == 0;
  }

 private:
  uint64_t SampleBytesPerProcess() const { return kSamplesPerProcess * (72 + stack_.size()); }
  uint64_t ProcessesPerCpu() const { return kBytesPerCpu / SampleBytesPerProcess() + 1; }
  uint64_t Rounds() const {
    return kTotalBytes / (kCpus * ProcessesPerCpu() * SampleBytesPerProcess()) + 1;
  }

  void SendProcess() {
    ++pid_;
    SendRecord(Fork{1, 1});
    SendRecord(Comm{"child", true});
    SendRecord(
        Mmap{.start = kLoadAddress, .size = program_->image().size(), .path = program_->path()});
    for (uint64_t i = 0; i < kSamplesPerProcess; ++i) {
      const uint64_t ip = kLoadAddress + functions_[sent_++ % functions_.size()].start;
      const uint64_t registers[] = {kLoadAddress * 2, ip};
      SendRecord(Sample{.ip = ip,
                        .register_abi = kAbi64,
                        .registers = Words(registers),
                        .stack = AsBytes(stack_)});
    }
    SendRecord(Exit{});
  }

  void SendRecord(const decltype(Record::body)& body) {
    EncodeRecord(event_, {pid_, pid_, time_ += kCpus, body}, record_);
    Write(record_.bytes());
  }

  void Write(Bytes bytes) { std::fwrite(bytes.data(), 1, bytes.size(), out_); }

  std::unique_ptr<ElfFile> program_ =
      ElfFile::Open(std::filesystem::canonical("/proc/self/exe")).value();
  std::vector<FunctionSymbol> functions_ = SymbolTable(*program_).functions();
  Event event_ = {.sample_fields =
                      kSampleIp | kSampleTid | kSampleTime | kSampleRegsUser | kSampleStackUser};
  std::string stack_;
  bool ends_rounds_;
  std::FILE* out_ = nullptr;
  ByteWriter record_;
  int32_t pid_ = 1;
  uint64_t time_ = 0;
  uint64_t sent_ = 0;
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

// An empty line ends each sample.
ssize_t CountSamples(void* count, const char* data, size_t size) {
  const std::string_view text(data, size);
  for (size_t at = 0; (at = text.find("\n\n", at)) != std::string_view::npos; ++at)
    ++*static_cast<uint64_t*>(count);
  return static_cast<ssize_t>(size);
}

absl::Status Receive(int fd, uint64_t expected_samples) {
  uint64_t samples = 0;
  std::FILE* out = fopencookie(&samples, "w", {.write = CountSamples});
  std::setbuf(out, nullptr);  // So that no sample is split between two calls.
  absl::Status status;
  status.Update(
      RunScript({{.input = "/dev/fd/" + std::to_string(fd)}}, out, [&](const std::string& warning) {
        // A pipe lists no build IDs. Any other warning, such as of samples out of order, is a
        // failure.
        if (!warning.starts_with("unverified")) status.Update(absl::InternalError(warning));
      }));
  std::fclose(out);
  if (samples != expected_samples) status.Update(absl::InternalError("samples are missing"));
  return status;
}

void PipeMemory(benchmark::State& state) {
  Pipe pipe = Pipe::Open();
  if (!pipe) return state.SkipWithError("no pipe");
  Traffic traffic(state.range(0), state.range(1) != 0);
  // The sender is another process, so that its memory does not count.
  const ChildProcess sender = ChildProcess::Fork([&] {
    pipe.reader.Close();
    return traffic.Send(fdopen(pipe.writer.Release(), "w")) ? 0 : 1;
  });
  if (!sender) return state.SkipWithError("no process");
  pipe.writer.Close();
  ResetPeakMemory();
  absl::Status received;
  while (state.KeepRunning()) received = Receive(pipe.reader.get(), traffic.samples());
  if (!received.ok()) return state.SkipWithError(received.ToString().c_str());
  state.SetBytesProcessed(kTotalBytes);
  state.counters["processes"] = static_cast<double>(traffic.samples()) / kSamplesPerProcess;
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
