// What each capture costs to store and to unwind, and the engine's speed beside libdw's.
#include <benchmark/benchmark.h>

#include <algorithm>
#include <ctime>
#include <map>

#include "bench/recorded_workload.h"
#include "golden/peers/replay/libdw_session.h"
#include "golden/peers/replay_input.h"
#include "unwind/engine/unwinder.h"
#include "unwind/perf_data/record_decoder.h"

namespace truestack {
namespace {

// The library calls a benchmark several times, and one recording serves them all.
RecordedWorkload* Recorded(benchmark::State& state, const std::string& arch,
                           const CaptureFlags& capture) {
  static std::map<std::string, absl::StatusOr<std::unique_ptr<RecordedWorkload>>> recordings;
  const auto [entry, is_new] =
      recordings.try_emplace(arch + capture.call_graph + capture.user_registers.value_or(""));
  auto& workload = entry->second;
  if (is_new) workload = RecordedWorkload::Record(arch, capture);
  if (workload.ok()) return workload->get();
  state.SkipWithError(workload.status().ToString().c_str());
  return nullptr;
}

perf::Sample Decode(const perf::RecordDecoder& decoder, const std::string& record) {
  return std::get<perf::Sample>(decoder.Decode(AsBytes(record)).value().body);
}

void Capture(benchmark::State& state, const std::string& arch, const std::string& call_graph,
             const std::string& registers) {
  RecordedWorkload* workload = Recorded(state, arch, {call_graph, registers});
  if (workload == nullptr) return;
  const perf::RecordDecoder decoder(workload->header());
  const Task task = workload->task();
  Unwinder unwinder;
  Stack stack;
  double bytes = 0;
  double frames = 0;
  for (const std::string& record : workload->samples()) {
    unwinder.Unwind(task, Decode(decoder, record), stack);
    bytes += record.size();
    frames += stack.frames.size();
  }
  while (state.KeepRunning()) {
    for (const std::string& record : workload->samples())
      unwinder.Unwind(task, Decode(decoder, record), stack);
  }
  const double samples = workload->samples().size();
  state.counters["bytes/sample"] = bytes / samples;
  state.counters["frames/sample"] = frames / samples;
  state.counters["samples"] = {samples, benchmark::Counter::kIsIterationInvariantRate};
}

template <typename Unwind>
double CpuNanoseconds(const std::vector<perf::Sample>& samples, Unwind unwind) {
  const std::clock_t start = std::clock();
  for (const perf::Sample& sample : samples) unwind(sample);
  return static_cast<double>(std::clock() - start) * 1e9 / CLOCKS_PER_SEC;
}

void BesideLibdw(benchmark::State& state, const std::string& arch) {
  RecordedWorkload* workload = Recorded(state, arch, {"dwarf", "all"});
  if (workload == nullptr) return;
  const perf::RecordDecoder decoder(workload->header());
  const Task task = workload->task();
  Unwinder engine;
  PeerFiles files;
  const auto libdw =
      replay::MakeLibdwSession(DescribeProcess(*task.arch, task.user, files).value());
  Stack stack;
  std::vector<uint64_t> addresses;
  const auto with_engine = [&](const perf::Sample& sample) { engine.Unwind(task, sample, stack); };
  const auto with_libdw = [&](const perf::Sample& sample) {
    addresses.clear();
    libdw->Unwind(CaptureOf(*task.arch, sample).value(), addresses);
    for (uint64_t& address : addresses) address &= task.arch->code_address_mask;
  };

  // Only the same work can be compared. This pass also warms the caches of both.
  std::vector<perf::Sample> agreed;
  double frames = 0;
  for (const std::string& record : workload->samples()) {
    const perf::Sample sample = Decode(decoder, record);
    with_engine(sample);
    with_libdw(sample);
    if (!std::ranges::equal(stack.frames, addresses, {}, &Frame::address)) continue;
    agreed.push_back(sample);
    frames += addresses.size();
  }
  const double share = static_cast<double>(agreed.size()) / workload->samples().size();
  if (share < 0.5) return state.SkipWithError("the two disagree on most samples");

  // They take turns, so a busy machine slows both alike.
  double engine_time = 0;
  double libdw_time = 0;
  while (state.KeepRunning()) {
    engine_time += CpuNanoseconds(agreed, with_engine);
    libdw_time += CpuNanoseconds(agreed, with_libdw);
  }
  state.counters["agreed%"] = 100 * share;
  state.counters["engine_ns/frame"] = {engine_time / frames, benchmark::Counter::kAvgIterations};
  state.counters["libdw_ns/frame"] = {libdw_time / frames, benchmark::Counter::kAvgIterations};
  state.counters["ratio"] = libdw_time / engine_time;
}

BENCHMARK_CAPTURE(Capture, aarch64_fp_no_registers, "aarch64", "fp", "none");
BENCHMARK_CAPTURE(Capture, aarch64_fp_lr, "aarch64", "fp", "lr");
BENCHMARK_CAPTURE(Capture, aarch64_fp_all_registers, "aarch64", "fp", "all");
BENCHMARK_CAPTURE(Capture, aarch64_dwarf, "aarch64", "dwarf", "all");
BENCHMARK_CAPTURE(Capture, armv7_dwarf, "armv7", "dwarf", "all");
BENCHMARK_CAPTURE(Capture, i686_dwarf, "i686", "dwarf", "all");
BENCHMARK_CAPTURE(Capture, x86_64_dwarf, "x86_64", "dwarf", "all");

// libdw does not read armv7's unwind tables.
BENCHMARK_CAPTURE(BesideLibdw, aarch64, "aarch64");
BENCHMARK_CAPTURE(BesideLibdw, i686, "i686");
BENCHMARK_CAPTURE(BesideLibdw, x86_64, "x86_64");

}  // namespace
}  // namespace truestack

BENCHMARK_MAIN();
