// Fuzzes the reading of a recording, through all that a command does with it.
//
// The input is a byte that picks the command and whether it reads a pipe, and then the recording.
// Its binaries are under $TRUESTACK_FUZZ_SYMFS.
#include "unwind/convert/convert.h"
#include "unwind/explain/explain.h"
#include "unwind/explain/explanation_text.h"
#include "unwind/io/fuzz_target.h"
#include "unwind/output/info.h"
#include "unwind/output/script.h"
#include "unwind/report/flame_graph.h"
#include "unwind/report/share_formats.h"

namespace truestack {
namespace {

FileSearch Search() {
  const char* root = std::getenv("TRUESTACK_FUZZ_SYMFS");
  Require(root != nullptr, "TRUESTACK_FUZZ_SYMFS is set");
  return {.symfs = {root}, .is_sealed = true};
}

void RunExplain(const std::string& path, std::optional<uint64_t> sample) {
  const auto result = Explain({{.input = path, .search = Search()}, sample}, IgnoreWarning);
  if (!result.ok()) return;
  ExplanationText(*result);
  ExplanationJson(*result);
}

void RunProfile(const std::string& path, bool is_cramped) {
  const auto profile = ReadProfile({{.input = path, .search = Search()}}, IgnoreWarning);
  if (!profile.ok()) return;
  SharesText(SharesOf(*profile), 5);
  SharesJson(SharesOf(*profile));
  FlameGraphHtml(*profile, "", is_cramped ? 600 : 1 << 20);
}

void RunConvert(const std::string& path) {
  const auto out = OutputFile::Create(ScratchPath()).value();
  Convert({.input = path, .search = Search()}, *out, IgnoreWarning).IgnoreError();
}

}  // namespace

void Fuzz(ByteReader input) {
  const uint8_t choice = input.U8();
  const bool variant = (choice & 0x40) != 0;
  const BytesAsFile file(input.Rest(), /*is_pipe=*/(choice & 0x80) != 0);
  switch (const int command = choice % 0x40 % 8) {
    case 3:
      return RunInfo({.input = file.path(), .search = Search()},
                     variant ? InfoFormat::kJson : InfoFormat::kText, Nowhere(), IgnoreWarning)
          .IgnoreError();
    case 4:
      return RunExplain(file.path(), variant ? std::optional(0) : std::nullopt);
    case 5:
      return RunConvert(file.path());
    case 6:
      return RunProfile(file.path(), variant);
    default: {
      ScriptOptions options = {{.input = file.path(), .search = Search()}};
      options.format = command == 7 ? ScriptFormat::kPprof : static_cast<ScriptFormat>(command);
      options.no_inline = options.joins = variant;
      options.threads = 1;
      return RunScript(options, Nowhere(), IgnoreWarning).IgnoreError();
    }
  }
}

}  // namespace truestack
