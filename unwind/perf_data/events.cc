#include "unwind/perf_data/events.h"

#include <charconv>
#include <cstring>

#include "absl/strings/str_cat.h"

namespace truestack::perf {
namespace {

// A big-endian compiler fills bit fields from the top bit down. This converts in either direction.
uint64_t InBitFieldOrder(uint64_t flags, std::endian order) {
  if (order == std::endian::little) return flags;
  uint64_t reversed = 0;
  for (int bit = 0; bit < 64; ++bit) reversed |= (flags >> bit & 1) << (63 - bit);
  return reversed;
}

// The two bits of precise_ip are one number, so their reversal has to be undone.
uint64_t InPrecisionOrder(uint64_t flags, std::endian order) {
  constexpr uint64_t kPrecision = kFlagPreciseLow | kFlagPreciseHigh;
  const bool swap = order == std::endian::big && std::popcount(flags & kPrecision) == 1;
  return swap ? flags ^ kPrecision : flags;
}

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

constexpr std::string_view kTracingMagic = "\x17\x08\x44tracing";

void NameTracepoint(uint64_t number, const std::string& name, Header& header) {
  for (Event& event : header.events) {
    if (event.type != kTypeTracepoint || event.config != number) continue;
    if (event.name == DefaultEventName(event)) event.name = name;
  }
}

std::string_view RestOfLine(std::string_view text, std::string_view label) {
  const size_t start = text.find(label);
  if (start == std::string_view::npos) return {};
  text.remove_prefix(start + label.size());
  return text.substr(0, text.find('\n'));
}

// A format file opens with "name: sched_switch\nID: 316\n".
void ReadFormats(std::string_view system, ByteReader& in, Header& header) {
  for (uint32_t left = in.U32(); left > 0 && in.ok(); --left) {
    const std::string_view format = AsText(in.Take(in.U64()));
    const std::string_view id = RestOfLine(format, "\nID: ");
    uint64_t number = 0;
    if (std::from_chars(id.data(), id.data() + id.size(), number).ec != std::errc()) continue;
    NameTracepoint(number, std::string(system).append(":").append(RestOfLine(format, "name: ")),
                   header);
  }
}

}  // namespace

Event DecodeEventAttr(ByteReader attr) {
  return {.type = attr.At(0).U32(),
          .config = attr.At(8).U64(),
          .period = attr.At(16).U64(),
          .sample_fields = attr.At(24).U64(),
          .read_format = attr.At(32).U64(),
          .flags = InPrecisionOrder(InBitFieldOrder(attr.At(40).U64(), attr.order()), attr.order()),
          .branch_sample_type = attr.At(72).U64(),
          .user_registers = attr.At(80).U64(),
          .user_stack_size = attr.At(88).U32(),
          .max_stack = attr.At(108).U16(),
          .clock_id = attr.At(92).S32(),
          .breakpoint_type = attr.At(52).U32(),
          .breakpoint_address = attr.At(56).U64()};
}

void EncodeEventAttr(const Event& event, ByteWriter& out) {
  out.U32(event.type).U32(kEncodedAttrSize).U64(event.config).U64(event.period);
  out.U64(event.sample_fields)
      .U64(event.read_format)
      .U64(InBitFieldOrder(InPrecisionOrder(event.flags, out.order()), out.order()));
  out.Zeros(4).U32(event.breakpoint_type).U64(event.breakpoint_address).Zeros(8);
  out.U64(event.branch_sample_type).U64(event.user_registers).U32(event.user_stack_size);
  out.U32(event.clock_id).Zeros(12).U16(event.max_stack).Zeros(2);
}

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

bool NameTracepoints(Bytes tracing_data, Header& header) {
  ByteReader in(tracing_data);
  if (AsText(in.Take(kTracingMagic.size())) != kTracingMagic) return false;
  in.CString();  // The version.
  const std::endian order = in.U8() ? std::endian::big : std::endian::little;
  in.Skip(5);  // The sizes of a long and of a page.
  in = ByteReader(in.Rest(), order);
  for (const std::string_view section : {"header_page", "header_event"}) {
    if (in.CString() != section) return false;
    in.Skip(in.U64());
  }
  ReadFormats("ftrace", in, header);
  for (uint32_t left = in.U32(); left > 0 && in.ok(); --left) ReadFormats(in.CString(), in, header);
  return in.ok();
}

// A tracepoint that fires in user mode is a uprobe. A reproducer keeps only its name.
void MarkEntryProbes(Header& header) {
  if (strverscmp(header.os_release.c_str(), std::string(kReleaseThatAddsCallers).c_str()) < 0)
    return;
  for (Event& event : header.events) {
    event.may_add_caller = (event.type == kTypeTracepoint || event.name.starts_with("probe_")) &&
                           !event.name.ends_with("__return");
  }
}

void NameTracepointFromEventType(ByteReader entry, Header& header) {
  const uint64_t number = entry.U64();
  const std::string name(entry.PaddedString(entry.remaining()));
  // The table does not give an event's type, but only a tracepoint's name has a system before it.
  if (name.find(':') != std::string::npos) NameTracepoint(number, name, header);
}

}  // namespace truestack::perf
