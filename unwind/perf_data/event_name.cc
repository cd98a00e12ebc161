#include "unwind/perf_data/event_name.h"

#include "absl/strings/str_cat.h"

namespace truestack::perf {
namespace {

constexpr const char* kHardwareEvents[] = {"cycles",
                                           "instructions",
                                           "cache-references",
                                           "cache-misses",
                                           "branches",
                                           "branch-misses",
                                           "bus-cycles",
                                           "stalled-cycles-frontend",
                                           "stalled-cycles-backend",
                                           "ref-cycles"};
constexpr const char* kSoftwareEvents[] = {
    "cpu-clock",        "task-clock",   "page-faults",  "context-switches",
    "cpu-migrations",   "minor-faults", "major-faults", "alignment-faults",
    "emulation-faults", "dummy",        "bpf-output",   "cgroup-switches"};
constexpr const char* kCaches[] = {"L1-dcache", "L1-icache", "LLC", "dTLB",
                                   "iTLB",      "branch",    "node"};
constexpr const char* kCacheAccesses[] = {"loads", "stores", "prefetches"};
constexpr const char* kCacheMisses[] = {"load-misses", "store-misses", "prefetch-misses"};

const char* Lookup(std::span<const char* const> names, uint64_t index, const char* otherwise) {
  return index < names.size() ? names[index] : otherwise;
}

std::string CacheEventName(uint64_t config) {
  const uint8_t result = config >> 16;
  const char* cache = Lookup(kCaches, config & 0xff, nullptr);
  const char* access =
      Lookup(result == 0 ? kCacheAccesses : kCacheMisses, config >> 8 & 0xff, nullptr);
  if (cache == nullptr) return "unknown-ext-hardware-cache-type";
  if (access == nullptr) return "unknown-ext-hardware-cache-op";
  if (result > 1) return "unknown-ext-hardware-cache-result";
  return absl::StrCat(cache, "-", access);
}

std::string BreakpointName(const Event& event) {
  std::string name = absl::StrCat("mem:0x", absl::Hex(event.breakpoint_address), ":");
  for (int bit = 0; bit < 3; ++bit) {
    if (event.breakpoint_type >> bit & 1) name += "rwx"[bit];
  }
  return name;
}

std::string Modifiers(uint64_t flags) {
  std::string letters;
  const auto add_unless = [&](EventFlag excluded, char letter) {
    if (!(flags & excluded)) letters += letter;
  };
  const bool restricted = flags & (kFlagExcludeKernel | kFlagExcludeUser | kFlagExcludeHypervisor);
  if (restricted) {
    add_unless(kFlagExcludeKernel, 'k');
    add_unless(kFlagExcludeUser, 'u');
    add_unless(kFlagExcludeHypervisor, 'h');
  }
  const size_t precision = flags / kFlagPreciseLow % 4;
  letters.append(precision, 'p');
  const bool excludes_guest = flags & kFlagExcludeGuest;
  if ((flags & kFlagExcludeHost) || excludes_guest == (restricted || precision > 0)) {
    add_unless(kFlagExcludeHost, 'H');
    add_unless(kFlagExcludeGuest, 'G');
  }
  return letters.empty() ? letters : ":" + letters;
}

}  // namespace

std::string DefaultEventName(const Event& event) {
  const std::string modifiers = Modifiers(event.flags);
  switch (event.type) {
    case kTypeHardware:
      // On a hybrid CPU, the upper half says which kind of core.
      return Lookup(kHardwareEvents, event.config & UINT32_MAX, "unknown-hardware") + modifiers;
    case kTypeSoftware:
      return Lookup(kSoftwareEvents, event.config, "unknown-software") + modifiers;
    case kTypeTracepoint:
      return "unknown tracepoint";
    case kTypeCache:
      return CacheEventName(event.config) + modifiers;
    case kTypeRaw:
      return absl::StrCat("raw 0x", absl::Hex(event.config), modifiers);
    case kTypeBreakpoint:
      return BreakpointName(event) + modifiers;
    default:
      return absl::StrCat("unknown attr type: ", event.type);
  }
}

}  // namespace truestack::perf
