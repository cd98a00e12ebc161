#include "bench/mutation/readelf_rules.h"

#include <vector>

#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "unwind/io/text_file.h"

namespace truestack::bench {
namespace {

uint64_t HexAfter(std::string_view line, std::string_view lead) {
  return std::stoull(std::string(line.substr(line.find(lead) + lead.size())), nullptr, 16);
}

bool Has(std::string_view line, std::string_view text) {
  return line.find(text) != std::string_view::npos;
}

}  // namespace

ReadelfRules::ReadelfRules(std::string_view interpreted, std::string_view raw) {
  ReadRows(interpreted);
  ReadSignatures(raw);
}

void ReadelfRules::ReadRows(std::string_view interpreted) {
  std::map<uint64_t, std::string> first_rows;  // By each CIE's offset.
  std::vector<std::string> columns;
  uint64_t cie = 0;
  uint64_t end = 0;  // 0 within a CIE.
  ForEachLine(interpreted, [&](std::string_view line) {
    // A register that is in another is shown as "r9 (r9)".
    const std::string joined = absl::StrReplaceAll(std::string(line), {{" (", "("}});
    const std::vector<std::string> words = absl::StrSplit(joined, ' ', absl::SkipEmpty());
    if (Has(line, " CIE")) {
      cie = HexAfter(line, "");
      end = 0;
    } else if (Has(line, " FDE ")) {
      end = HexAfter(line, "..");
      rows_[HexAfter(line, "pc=")] = first_rows[HexAfter(line, "cie=")];
      rows_.try_emplace(end);
    } else if (line.starts_with("LOC")) {
      columns = words;
    } else if (line.starts_with('0') && words.size() == columns.size() && !Has(line, "ZERO")) {
      std::string row;
      for (size_t i = 1; i < words.size(); ++i) {
        if (words[i] != "u") row += (row.empty() ? "" : " ") + columns[i] + "=" + words[i];
      }
      if (end == 0) first_rows[cie] = row;
      if (HexAfter(line, "") < end) rows_[HexAfter(line, "")] = row;
    }
  });
}

void ReadelfRules::ReadSignatures(std::string_view raw) {
  uint64_t address = 0;
  uint64_t end = 0;
  bool is_signed = false;
  std::vector<bool> remembered;
  ForEachLine(raw, [&](std::string_view line) {
    if (Has(line, " CIE")) end = 0;
    if (Has(line, " FDE ")) {
      address = HexAfter(line, "pc=");
      end = HexAfter(line, "..");
      is_signed = false;
      remembered.clear();
      is_signed_.try_emplace(end, false);
    }
    if (line.starts_with("DW_CFA_advance_loc")) address = HexAfter(line, " to ");
    if (Has(line, "window_save") || Has(line, "negate_ra_state")) is_signed = !is_signed;
    if (line == "DW_CFA_remember_state") remembered.push_back(is_signed);
    if (line == "DW_CFA_restore_state" && !remembered.empty()) {
      is_signed = remembered.back();
      remembered.pop_back();
    }
    if (address < end) is_signed_[address] = is_signed;
  });
}

std::string ReadelfRules::At(uint64_t address) const {
  return std::prev(rows_.upper_bound(address))->second +
         (std::prev(is_signed_.upper_bound(address))->second ? " signed" : "");
}

}  // namespace truestack::bench
