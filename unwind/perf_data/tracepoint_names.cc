#include "unwind/perf_data/tracepoint_names.h"

#include <charconv>

#include "unwind/perf_data/event_name.h"

namespace truestack::perf {
namespace {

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

void NameTracepointFromEventType(ByteReader entry, Header& header) {
  const uint64_t number = entry.U64();
  const std::string name(entry.PaddedString(entry.remaining()));
  // The table does not give an event's type, but only a tracepoint's name has a system before it.
  if (name.find(':') != std::string::npos) NameTracepoint(number, name, header);
}

}  // namespace truestack::perf
