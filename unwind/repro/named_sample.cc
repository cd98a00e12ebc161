#include "unwind/repro/named_sample.h"

#include <fmt/format.h>

#include "unwind/engine/walk/unwinder.h"
#include "unwind/io/status_macros.h"
#include "unwind/output/script.h"

namespace truestack {

std::string NamedSample::Fingerprint() const {
  const auto& [record, sample, task, stack] = unwound;
  std::string text = fmt::format("{} {} {} {} {} {} {}\n", task.name, record.pid, record.tid,
                                 record.time, sample.cpu, sample.period, NameOf(stack.stop));
  for (size_t index = 0; index < names.size(); ++index) {
    const Frame& frame = stack.frames[index];
    const Symbolized& name = names[index];
    const CodeLocation location = unwound.LocationOf(frame);
    text += fmt::format("{} {} {} {} {} {} {}\n", frame.address, location.position,
                        NameOf(frame.method), frame.after_gap, name.symbol, name.offset,
                        // A reproducer has a perf-PID.map in place of a jitdump.
                        location.jit_function == nullptr ? name.module : JitMapPath(location.pid));
    // A reproducer names the kernel's frames by a kallsyms, which has no more than that.
    if (location.kind == CodeLocation::kKernel) continue;
    text +=
        fmt::format("{} {} {}\n", name.unverified, name.place.source.file, name.place.source.line);
    for (const auto& [function, source] : name.place.inlined)
      text += fmt::format("{} {} {}\n", function, source.file, source.line);
  }
  return text;
}

absl::Status VisitSample(const SampleSource& source, const Warn& warn,
                         const std::function<absl::Status(const NamedSample&)>& visit) {
  ASSIGN_OR_RETURN(const auto reader, perf::Reader::Open(source.input, warn));
  TaskTable tasks(reader->header(), source.search, warn);
  uint64_t samples = 0;
  std::optional<absl::Status> result;
  const absl::Status reading = reader->ReadRecords([&](const perf::Record& record) {
    RETURN_IF_ERROR(tasks.Apply(record));
    const auto* sample = std::get_if<perf::Sample>(&record.body);
    if (sample != nullptr) source.pass(record.bytes);
    if (sample == nullptr || samples++ != source.number) return absl::OkStatus();
    const Task task = tasks.Find(record);
    Stack stack;
    Unwinder().Unwind(task, *sample, stack);
    const UnwoundSample unwound = {record, *sample, task, stack};
    Symbolizer symbolizer({source.kernel}, reader->header(), source.search, tasks, warn);
    NamedSample named = {reader->header(), tasks, unwound};
    for (const Frame& frame : stack.frames)
      named.names.push_back(symbolizer.Describe(unwound.LocationOf(frame)));
    result = visit(named);
    return absl::CancelledError();
  });
  if (result) return *result;
  return reading.ok() ? NoSuchSample(source.number, samples) : reading;
}

}  // namespace truestack
