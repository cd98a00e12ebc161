#include "unwind/output/json_lines_printer.h"

#include <fmt/format.h>

#include "unwind/output/escape.h"
#include "unwind/output/text_cache.h"
#include "unwind/output/text_output.h"

namespace truestack {
namespace {

using std::string_view_literals::operator""sv;

std::string StringOrNull(std::string_view text) { return text.empty() ? "null" : JsonString(text); }

std::string SourceMembers(const SourceLine& source) {
  if (source.file.empty()) return "";
  return fmt::format(R"(,"file":{},"line":{})", JsonString(source.file), source.line);
}

// The members that are the same wherever the module is loaded, and however the frame was found.
std::string CodeMembers(const Symbolized& code) {
  std::string text = fmt::format(R"(,"symbol":{},"module":{}{})", StringOrNull(code.symbol),
                                 StringOrNull(code.module), SourceMembers(code.place.source));
  if (code.unverified) text += R"(,"unverified":true)";
  if (code.place.inlined.empty()) return text;
  text += R"(,"inlined":[)";
  for (const InlinedCall& call : code.place.inlined)
    text +=
        fmt::format(R"({{"symbol":{}{}}},)", JsonString(call.function), SourceMembers(call.source));
  text.back() = ']';
  return text;
}

class JsonLinesPrinter final : public SamplePrinter {
 public:
  explicit JsonLinesPrinter(Symbolizer& symbolizer) : symbolizer_(symbolizer) {}

  void Print(const UnwoundSample& sample, std::string& text) override {
    const perf::Record& record = sample.record;
    const perf::Event& event = *sample.sample.event;
    AppendNumber(text += R"({"time":)", record.time);
    AppendNumber(text += R"(,"pid":)", record.pid);
    AppendNumber(text += R"(,"tid":)", record.tid);
    text.append(R"(,"comm":)").append(Quoted(sample.task.name));
    if (event.sample_fields & perf::kSampleCpu)
      AppendNumber(text += R"(,"cpu":)", sample.sample.cpu);
    const perf::EventCount shown = sample.ShownCount();
    text.append(R"(,"event":)").append(Quoted(shown.event->name));
    AppendNumber(text += R"(,"period":)", shown.count);
    if (!sample.sample.counts.empty()) PrintCounts(sample.sample.counts, text);
    text += sample.stack.complete() ? R"(,"complete":true)" : R"(,"complete":false)";
    text.append(R"(,"stop":")").append(NameOf(sample.stack.stop)).append(R"(","frames":[)");
    for (const Frame& frame : sample.stack.frames) PrintFrame(sample, frame, text);
    if (text.back() == ',') text.pop_back();
    text += "]}\n";
  }

 private:
  const std::string& Quoted(std::string_view name) {
    return names_.Get(name, [&] { return JsonString(name); });
  }

  void PrintCounts(std::span<const perf::EventCount> counts, std::string& text) {
    text += R"(,"counts":[)";
    for (const auto& [event, count] : counts)
      text += fmt::format(R"({{"event":{},"period":{}}},)", Quoted(event->name), count);
    text.back() = ']';
  }

  void PrintFrame(const UnwoundSample& sample, const Frame& frame, std::string& text) {
    if (frame.has_address()) {
      AppendNumber<16>(text += R"({"address":"0x)"sv, frame.address);
      text += '"';
    } else {
      text += R"({"address":null)";
    }
    text += frames_.Get(sample, frame, 0, [&](const CodeLocation& location) {
      return CodeMembers(symbolizer_.Describe(location));
    });
    text.append(R"(,"method":")"sv).append(NameOf(frame.method));
    text += frame.after_gap ? R"(","after_gap":true},)"sv : R"("},)"sv;
  }

  Symbolizer& symbolizer_;
  FrameTexts frames_;
  NameTexts names_;
};

}  // namespace

std::unique_ptr<SamplePrinter> MakeJsonLinesPrinter(Symbolizer& symbolizer) {
  return std::make_unique<JsonLinesPrinter>(symbolizer);
}

}  // namespace truestack
