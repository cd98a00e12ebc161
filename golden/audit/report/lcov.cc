// What was audited, by source line.
#include <fmt/format.h>

#include <algorithm>

#include "golden/audit/report/formats.h"
#include "unwind/output/escape.h"

namespace truestack::audit {

std::map<std::string, std::map<uint64_t, bool>> AuditedLines(const Report& report) {
  std::map<std::string, std::map<uint64_t, bool>> files;
  for (const ModuleCoverage* module : report.modules) {
    for (const FunctionCoverage& function : module->functions) {
      for (auto line = function.lines.begin(); line != function.lines.end(); ++line) {
        if (line->line == 0) continue;
        const uint64_t end = line + 1 == function.lines.end() ? function.size : line[1].offset;
        const auto audited = std::ranges::lower_bound(function.audited_offsets, line->offset);
        files[module->files[line->file]][line->line] |=
            audited != function.audited_offsets.end() && *audited < end;
      }
    }
  }
  return files;
}

std::string FormatLcov(const Report& report) {
  // By file and symbol: the first line, and whether it was audited.
  std::map<std::string, std::map<std::string, std::pair<uint64_t, bool>>> functions;
  for (const ModuleCoverage* module : report.modules) {
    for (const FunctionCoverage& function : module->functions) {
      if (function.lines.empty() || function.lines[0].line == 0) continue;
      auto& [line, is_audited] =
          functions[module->files[function.lines[0].file]][Printable(function.symbol, ",")];
      line = function.lines[0].line;
      is_audited |= function.audited > 0;
    }
  }
  std::string text;
  for (const auto& [file, lines] : AuditedLines(report)) {
    text += fmt::format("TN:\nSF:{}\n", Printable(ShownPath(file)));
    size_t hit = 0;
    for (const auto& [name, function] : functions[file])
      text += fmt::format("FN:{},{}\n", function.first, name);
    for (const auto& [name, function] : functions[file]) {
      text += fmt::format("FNDA:{:d},{}\n", function.second, name);
      hit += function.second ? 1 : 0;
    }
    text += fmt::format("FNF:{}\nFNH:{}\n", functions[file].size(), std::exchange(hit, 0));
    for (const auto& [line, is_audited] : lines) {
      text += fmt::format("DA:{},{:d}\n", line, is_audited);
      hit += is_audited ? 1 : 0;
    }
    text += fmt::format("LF:{}\nLH:{}\nend_of_record\n", lines.size(), hit);
  }
  return text;
}

}  // namespace truestack::audit
