#include "unwind/output/sample_printer.h"

namespace truestack {

CodeLocation UnwoundSample::LocationOf(const Frame& frame) const {
  const Module* module = frame.module;
  const uint64_t address = frame.address - (frame.is_return_address ? 1 : 0);
  if (module == nullptr) {
    const bool in_kernel = sample.cpu_mode == perf::kMiscKernel &&
                           (frame.method == Method::kKernel || &frame == stack.frames.data());
    if (in_kernel) return {.position = address, .kind = CodeLocation::kKernel};
    if (perf::IsGuest(sample.cpu_mode)) return {.position = address};
  } else if (module->identity().in_kernel) {
    return {.module = module, .position = address, .kind = CodeLocation::kKernel};
  } else if (module->names_file()) {
    return {.module = module,
            .position = frame.instruction_offset(),
            .kind = frame.has_address() ? CodeLocation::kFile : CodeLocation::kWholeFunction};
  }
  // A recording may lack the MMAP of generated code.
  const Mapping* mapping = task.user.Find(frame.address);
  CodeLocation location = {module, address, record.pid,
                           mapping == nullptr ? record.pid : mapping->mapped_by,
                           CodeLocation::kGenerated};
  const Module* listing = task.user.jit_dump();
  if (const JitDump* dump = listing == nullptr ? nullptr : listing->jit_dump())
    location.jit_function = dump->Find(address, record.time);
  if (location.jit_function != nullptr) location.module = listing;
  return location;
}

// The kernel wrote its own chain, and had no user stack to give although it was asked for one.
bool UnwoundSample::IsAllInKernel() const {
  const perf::Event& event = *sample.event;
  return stack.stop == Stop::kNoUserState && sample.cpu_mode == perf::kMiscKernel &&
         sample.callchain.size() != 0 &&
         (event.has_dump() || !(event.flags & perf::kFlagExcludeUserCallchain));
}

bool HasPeriods(const perf::Event& event) {
  return (event.sample_fields & perf::kSamplePeriod) || !(event.flags & perf::kFlagFrequency);
}

// A period of 0 would hide the sample.
uint64_t UnwoundSample::OwnWeight() const {
  return HasPeriods(*sample.event) ? std::max<uint64_t>(sample.period, 1) : 1;
}

}  // namespace truestack
