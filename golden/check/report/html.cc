// A check's findings as HTML.
#include <fmt/format.h>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_join.h"
#include "golden/check/report/formats.h"
#include "golden/check/report/text.h"
#include "unwind/io/embedded_file.h"
#include "unwind/output/escape.h"
#include "unwind/output/html_page.h"

namespace truestack {

std::vector<EmbeddedFile> PageFiles();

namespace {

std::string ArrayOf(const Grades& grades) { return "[" + absl::StrJoin(grades.counts, ",") + "]"; }

std::string ArrayOf(const Tally& tally) {
  return ArrayOf(Grades{{tally.exact(), tally.incomplete(), tally.silent(), tally.wrong()}});
}

// Instructions are many and repeat themselves, so each is an array, with its texts by number.
class PageData {
 public:
  std::string Json(const Findings& findings) {
    const Score& score = findings.result.score;
    const std::string unwinders = JsonArray(findings.unwinders, [&](const UnwinderFindings& one) {
      return UnwinderJson(one, findings.NameOf(one.result));
    });
    std::vector<std::string> archs;
    uint64_t instructions = 0;
    uint64_t samples = 0;
    for (const CheckResult* part : findings.result.Architectures()) {
      archs.push_back(part->score.arch);
      instructions += part->score.instructions;
      samples += part->score.samples.graded();
    }
    return fmt::format(
        R"({{"subject":{},"arch":{},"capture":{},"instructions":{},"graded":{},"unit":"{}",)"
        R"("unwinders":{},"guest":{},"problems":{},"texts":{}}})",
        PageName(findings.subject), PageName(absl::StrJoin(archs, ", ")), PageName(score.capture),
        instructions, samples, score.by_site ? "sites" : "samples", unwinders,
        PageName(DescribeGuestEnd(findings.result.guest)),
        JsonArray(findings.problems, [](const Problem& one) { return PageName(one.message); }),
        JsonArray(texts_, JsonString));
  }

 private:
  size_t Text(const std::string& text) {
    const auto [entry, is_new] = numbers_.try_emplace(text, texts_.size());
    if (is_new) texts_.push_back(text);
    return entry->second;
  }

  std::string InstructionJson(const BlamedInstruction& one) {
    return fmt::format(R"(["{:x}",{},{},{},{},{},{},{},{}])", one.address, Text(one.disassembly),
                       ArrayOf(one.samples), one.sample, Text(Printable(one.note)),
                       Text(one.table_rule), Text(one.true_rule), Text(one.first_frames),
                       Text(*one.outer_frames));
  }

  std::string CulpritJson(const Culprit& culprit) {
    return fmt::format(
        R"({{"module":{},"name":{},"cause":"{}","reason":"{}","counts":{},"missed":{},"code":{}}})",
        Text(Printable(culprit.module)), PageName(culprit.function),
        NameOf(CauseOf(culprit.reason)), NameOf(culprit.reason), ArrayOf(culprit.samples),
        JsonArray(culprit.instructions, [&](const auto& one) { return InstructionJson(one); }),
        JsonArray(culprit.nearby_code, [&](const auto& line) {
          return fmt::format(R"(["{:x}",{}])", line.first, Text(line.second));
        }));
  }

  std::string UnwinderJson(const UnwinderFindings& unwinder, const std::string& name) {
    const UnwinderResult& result = unwinder.result;
    const auto change_json = [](const FunctionChange& change) {
      return fmt::format(R"(["{}",{},{},{}])", NameOf(change.kind), PageName(change.key.module),
                         PageName(change.key.function), PageName(DescribeChange(change)));
    };
    return fmt::format(
        R"({{"name":{},"version":{},"status":"{}","message":{},"counts":{},"weighted":{},)"
        R"("programs":{},"changes":{},"culprits":{}}})",
        PageName(name), PageName(result.version), NameOf(result.status), PageName(result.message),
        ArrayOf(result.score.samples), ArrayOf(result.score.weighted),
        JsonArray(result.programs,
                  [](const auto& one) {
                    return fmt::format("[{},{}]", PageName(one.first), ArrayOf(one.second));
                  }),
        unwinder.changes ? JsonArray(*unwinder.changes, change_json) : "null",
        JsonArray(unwinder.blame.InOrderOfInterest(),
                  [&](const Culprit* one) { return CulpritJson(*one); }));
  }

  absl::flat_hash_map<std::string, size_t> numbers_;
  std::vector<std::string> texts_;
};

}  // namespace

std::string FormatHtml(const Findings& findings) {
  return HtmlPage(PageFiles(), {"charts.js", "drill_down.js", "page.js"},
                  PageData().Json(findings));
}

}  // namespace truestack
