#include "unwind/output/perf_text_printer.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "unwind/output/escape.h"
#include "unwind/output/text_cache.h"
#include "unwind/output/text_output.h"

namespace truestack {
namespace {

// In the order of Field's bits.
constexpr std::array kFieldNames = {"comm", "pid", "tid",    "cpu", "time",    "period", "event",
                                    "ip",   "sym", "symoff", "dso", "srcline", "addr"};
static_assert(kFieldAddr == 1 << (kFieldNames.size() - 1));

// With the fields, these decide a frame's text.
enum Style : uint32_t {
  kPlusOne = 1U << 28,  // Show the return address itself, not the call before it.
  kInChain = 1U << 30,
};
constexpr uint32_t kFrameFields = kFieldSym | kFieldSymoff | kFieldDso | kFieldSrcline;

// Parsers take a line that opens with a space for a frame, and with '#' for a comment.
std::string CommText(std::string_view name) {
  const size_t lead = name.starts_with(' ') || name.starts_with('#') ? 1 : 0;
  return Printable(name.substr(0, lead), " #") + Printable(name.substr(lead));
}

std::string FrameText(const CodeLocation& location, const Symbolized& code, uint32_t style) {
  const uint64_t plus = (style & kPlusOne) ? 1 : 0;
  // Parsers take a module to be one word.
  const std::string module = code.module.empty() ? "[unknown]" : Printable(code.module, " ");
  std::string text;
  const auto add_line = [&](std::string_view name, const SourceLine& source, bool is_inlined) {
    if (style & kInChain) AppendNumber<16>(text += '\t', location.position + plus, 16);
    if (style & kFieldSym) {
      text += name.empty() ? " [unknown]" : ' ' + Printable(name);
      if ((style & kFieldSymoff) && location.kind != CodeLocation::kWholeFunction &&
          !code.symbol.empty())
        AppendNumber<16>(text += "+0x", code.offset + plus);
    }
    if ((style & kFieldDso) && !is_inlined) text.append(" (").append(module) += ')';
    if ((style & kFieldSrcline) && !source.file.empty()) {
      text += fmt::format("\n  {}:{}", Printable(BaseName(source.file)), source.line);
    } else if ((style & kFieldSrcline) && !code.module.empty()) {
      text += fmt::format("\n  {}[{:x}]", BaseName(module), location.position + plus);
    }
    text += is_inlined ? " (inlined)\n" : "\n";
  };
  const std::vector<InlinedCall>& inlined = code.place.inlined;
  if (style & kInChain) {
    for (const InlinedCall& call : inlined) add_line(call.function, call.source, true);
  }
  add_line(code.symbol,
           (style & kInChain) || inlined.empty() ? code.place.source : inlined[0].source, false);
  return text;
}

class PerfTextPrinter final : public SamplePrinter {
 public:
  PerfTextPrinter(Symbolizer& symbolizer, PerfTextOptions options)
      : symbolizer_(symbolizer), options_(options) {}

  void Print(const UnwoundSample& sample, std::string& out) override {
    const perf::Event& event = *sample.sample.event;
    const uint32_t fields = options_.fields.For(event);
    const bool has_chain = (fields & kFieldIp) && event.has_call_graph();
    PrintHeading(sample, fields, has_chain, out);
    const std::vector<Frame>& frames = sample.stack.frames;
    if (has_chain) {
      out += '\n';
      const uint32_t style = (fields & kFrameFields) | kInChain;
      bool has_joined = false;
      for (const Frame& frame : frames) {
        if (frame.method == Method::kJoined && !std::exchange(has_joined, true)) {
          out += FrameText({.kind = CodeLocation::kWholeFunction},
                           {.symbol = std::string(LabelOf(Seam::kJoin))}, style);
        }
        PrintFrame(sample, frame, style, out);
      }
    } else if ((fields & kFieldIp) && !frames.empty()) {
      AppendNumber<16>(out += ' ', frames[0].address, 16);
      return PrintFrame(sample, frames[0], fields & kFrameFields, out);
    }
    out += '\n';
  }

 private:
  void PrintHeading(const UnwoundSample& sample, uint32_t fields, bool has_chain,
                    std::string& text) {
    const perf::Record& record = sample.record;
    if (fields & kFieldComm) {
      const std::string& comm =
          comms_.Get(sample.task.name, [&] { return CommText(sample.task.name); });
      constexpr size_t kWidth = 16;
      if (!has_chain && comm.size() < kWidth) text.append(kWidth - comm.size(), ' ');
      text.append(comm) += ' ';
    }
    constexpr size_t kIdWidth = 5;
    if (fields & (kFieldPid | kFieldTid)) {
      AppendNumber(text, (fields & kFieldPid) ? record.pid : record.tid, kIdWidth);
      if ((fields & kFieldPid) && (fields & kFieldTid)) {
        const size_t end = (text += '/').size() + kIdWidth;
        AppendNumber(text, record.tid);
        text.resize(std::max(text.size(), end), ' ');
      }
      text += ' ';
    }
    if (fields & kFieldCpu) {
      AppendNumber(text += '[', sample.sample.cpu, 3, '0');
      text += "] ";
    }
    if (fields & kFieldTime) {
      constexpr uint64_t kSecond = 1'000'000'000;
      const uint64_t fraction = record.time % kSecond;
      AppendNumber(text, record.time / kSecond, 5);
      AppendNumber(text += '.', options_.nanoseconds ? fraction : fraction / 1000,
                   options_.nanoseconds ? 9 : 6, '0');
      text += ": ";
    }
    const perf::EventCount shown = sample.ShownCount();
    if (fields & kFieldPeriod) {
      AppendNumber(text, shown.count, 10);
      text += ' ';
    }
    if (fields & kFieldEvent) {
      const std::string& name = shown.event->name;
      text += events_.Get(name, [&] { return Printable(name, " ") + ": "; });
    }
    if (fields & kFieldAddr) AppendNumber<16>(text, sample.sample.data_address, 16);
  }

  void PrintFrame(const UnwoundSample& sample, const Frame& frame, uint32_t style,
                  std::string& out) {
    if (frame.is_return_address &&
        (frame.method == Method::kKernel || !sample.sample.is_shown_minus_one()))
      style |= kPlusOne;
    out += frames_.Get(sample, frame, style, [&](const CodeLocation& location) {
      return FrameText(location, symbolizer_.Describe(location), style);
    });
  }

  Symbolizer& symbolizer_;
  PerfTextOptions options_;
  FrameTexts frames_;
  NameTexts comms_;
  NameTexts events_;
};

}  // namespace

std::string FieldChoice::AllNames() { return absl::StrJoin(kFieldNames, ","); }

absl::StatusOr<FieldChoice> FieldChoice::Parse(const std::string& list) {
  FieldChoice choice;
  bool is_whole_list = false;
  for (absl::string_view name : absl::StrSplit(list, ',')) {
    name = absl::StripAsciiWhitespace(name);
    const bool removes = absl::ConsumePrefix(&name, "-");
    is_whole_list |= !removes && !absl::ConsumePrefix(&name, "+");
    const auto* const found = std::find(kFieldNames.begin(), kFieldNames.end(), name);
    if (found == kFieldNames.end()) {
      return absl::InvalidArgumentError(
          absl::StrCat("-F: no field '", name, "'; use some of ", AllNames()));
    }
    (removes ? choice.removed_ : choice.added_) |= 1U << (found - kFieldNames.begin());
  }
  choice.added_ &= ~choice.removed_;
  if (is_whole_list) choice.removed_ = ~choice.added_;
  return choice;
}

uint32_t FieldChoice::For(const perf::Event& event) const {
  uint32_t usual = ~(kFieldPid | kFieldSrcline | kFieldAddr);
  if (event.type == perf::kTypeTracepoint) usual &= ~kFieldPeriod;
  uint32_t fields = (usual | added_) & ~removed_;
  if (!(event.sample_fields & perf::kSampleCpu)) fields &= ~kFieldCpu;
  if (!(event.sample_fields & perf::kSampleTime)) fields &= ~kFieldTime;
  if (!(event.sample_fields & perf::kSampleAddr)) fields &= ~kFieldAddr;
  return fields;
}

std::string PerfHeaderText(const perf::Header& header) {
  std::string text = "# ========\n";
  const auto add = [&](std::string_view title, const std::string& value) {
    if (!value.empty()) text += fmt::format("# {} : {}\n", title, Printable(value));
  };
  add("hostname", header.hostname);
  add("os release", header.os_release);
  add("perf version", header.tool_version);
  add("arch", header.arch);
  add("cpudesc", header.cpu_description);
  add("cmdline", absl::StrJoin(header.command_line, " "));
  for (const perf::Event& event : header.events) {
    add("event",
        fmt::format("name = {}, type = {}, config = {:#x}, {{ sample_period, sample_freq }} = {}{}",
                    event.name, event.type, event.config, event.period,
                    (event.flags & perf::kFlagFrequency) ? ", freq = 1" : ""));
  }
  return text + "# ========\n#\n";
}

std::unique_ptr<SamplePrinter> MakePerfTextPrinter(Symbolizer& symbolizer,
                                                   PerfTextOptions options) {
  return std::make_unique<PerfTextPrinter>(symbolizer, options);
}

}  // namespace truestack
