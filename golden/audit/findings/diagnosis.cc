#include "golden/audit/findings/diagnosis.h"

#include <fmt/format.h>

#include <algorithm>

#include "absl/strings/str_join.h"
#include "unwind/explain/rule_text.h"

namespace truestack::audit {
namespace {

using Words = std::vector<std::string>;

constexpr int kNearby = 6;

std::string_view SigningText(Signing signing) {
  return std::array{"ra is not signed", "ra is signed with key A",
                    "ra is signed with key B"}[static_cast<int>(signing)];
}

// The words for one row.
class Wording {
 public:
  Wording(const Architecture& arch, TableRow row)
      : arch_(arch), kept_(KeptRegisters::Of(arch)), row_(std::move(row)), rule_(row_.rule) {}

  std::string Claimed(const Lapse& lapse) const {
    if (rule_.stop) return rule_.stop == Stop::kOutermost ? "no caller" : "damaged";
    if (lapse.item == kCfaItem) return "cfa = " + CfaText(rule_, arch_);
    if (lapse.item == kSignatureItem) return std::string(SigningText(row_.signing));
    return Equation(lapse.item, ClaimOf(rule_, lapse.item, kept_));
  }

  std::string Actual(const Lapse& lapse) const {
    if (lapse.item == kSignatureItem) return std::string(SigningText(lapse.signing));
    if (lapse.item != kCfaItem && lapse.actual.reg == arch_.sp && !lapse.actual.is_slot())
      return fmt::format("{} = cfa{:+}", RegisterName(arch_.sp, arch_), -arch_.register_save_area);
    if (lapse.item != kCfaItem) return Equation(lapse.item, lapse.actual);
    if (lapse.actual.kind == Location::kUndefined)
      return "cfa is at no fixed distance from a register";
    return "cfa = " +
           CfaText({.cfa_register = lapse.actual.reg, .cfa_offset = lapse.actual.operand}, arch_);
  }

  std::string Directive(const Lapse& lapse) const {
    const Location& actual = lapse.actual;
    if (lapse.item == kSignatureItem) {
      const bool is_other_key = lapse.signing != Signing::kNone && row_.signing != Signing::kNone;
      if (!is_other_key) return ".cfi_negate_ra_state";
      return lapse.signing == Signing::kKeyB ? ".cfi_b_key_frame" : "remove .cfi_b_key_frame";
    }
    if (lapse.item == kCfaItem) {
      if (NeedsFramePointer(lapse)) return ".cfi_def_cfa_register " + Operand(arch_.fp);
      const bool keeps_register =
          !rule_.stop && !rule_.cfa_is_expression && rule_.cfa_register == actual.reg;
      return keeps_register
                 ? fmt::format(".cfi_def_cfa_offset {}", actual.operand)
                 : fmt::format(".cfi_def_cfa {}, {}", Operand(actual.reg), actual.operand);
    }
    const std::string reg = Operand(actual.reg);
    if (actual.reg == arch_.sp && !actual.is_slot())
      return fmt::format(".cfi_val_offset {}, {}", reg, -arch_.register_save_area);
    if (actual.is_slot()) return fmt::format(".cfi_offset {}, {}", reg, actual.operand);
    if (actual.kind != Location::kInRegister) return fmt::format("save {}, with .cfi_offset", reg);
    if (actual.operand == actual.reg) return ".cfi_restore " + reg;
    return fmt::format(".cfi_register {}, {}", reg, Operand(actual.operand));
  }

  // EHABI lists what a prologue pushes, so the mend is the whole list.
  std::string DirectivesForCalls(const std::vector<Lapse>& origins) const {
    std::map<int32_t, int> by_slot;
    for (const Location& saved : rule_.saved) by_slot[saved.operand] = saved.reg;
    if (rule_.return_address.is_slot()) by_slot[rule_.return_address.operand] = arch_.lr;
    int64_t size = rule_.cfa_offset;
    for (const Lapse& lapse : origins) {
      if (lapse.item == kCfaItem) {
        if (lapse.actual.reg != arch_.sp)
          return fmt::format(".setfp {}, sp", Operand(lapse.actual.reg));
        size = lapse.actual.operand;
        continue;
      }
      std::erase_if(by_slot, [&](const auto& slot) { return slot.second == lapse.actual.reg; });
    }
    for (const Lapse& lapse : origins) {
      if (lapse.item != kCfaItem && lapse.actual.is_slot())
        by_slot[lapse.actual.operand] = lapse.actual.reg;
    }
    Words general;
    Words doubles;
    for (const auto& [slot, reg] : by_slot) {
      if (reg < kFirstVector) general.push_back(Operand(reg));
      if (reg >= kFirstVector && reg % 2 == 0)
        doubles.push_back(fmt::format("d{}", 8 + (reg - kFirstVector) / 2));
    }
    Words directives;
    if (!general.empty()) directives.push_back(".save {" + absl::StrJoin(general, ", ") + "}");
    if (!doubles.empty()) directives.push_back(".vsave {" + absl::StrJoin(doubles, ", ") + "}");
    const int64_t rest = size + (by_slot.empty() ? 0 : by_slot.begin()->first);
    if (rest > 0 && rule_.cfa_register == arch_.sp)
      directives.push_back(fmt::format(".pad #{}", rest));
    return absl::StrJoin(directives, "; ");
  }

  static bool NeedsFramePointer(const Lapse& lapse) {
    return lapse.item == kCfaItem &&
           (lapse.was_right_before || lapse.actual.kind == Location::kUndefined);
  }

 private:
  std::string Equation(int item, const Location& place) const {
    const std::string name = item == kReturnItem ? "ra" : RegisterName(place.reg, arch_);
    if (place.kind == Location::kUndefined) return name + " is lost";
    if (item != kReturnItem && place.kind == Location::kInRegister && place.operand == place.reg)
      return name + " is in its register";
    return fmt::format("{} = {}", name, LocationText(rule_, place, arch_));
  }

  std::string Operand(int number) const {
    if (number >= kFirstVector) return arch_.vectors[number - kFirstVector].operand;
    if (arch_.operand_of != nullptr) return arch_.operand_of(arch_.DwarfRegister(number));
    for (const auto& [column, other] : arch_.other_columns) {
      if (other == number) return std::to_string(column);
    }
    return std::to_string(number);
  }

  const Architecture& arch_;
  const KeptRegisters& kept_;
  const TableRow row_;
  const Rule& rule_;
};

class Diagnosis {
 public:
  Diagnosis(AuditedModule& module, const Observations& seen) : module_(module), seen_(seen) {}

  Finding Of(const Observations::Untabled& untabled) {
    Finding finding = At(untabled.address, {});
    if (!finding.is_named && module_.FunctionAt(untabled.address)->stubs.empty()) {
      finding.symbol = fmt::format("code from {:#x}", untabled.address);
      finding.offset = 0;
    }
    finding.is_toolchains |= !finding.is_named && module_.IsPcThunk(untabled.address);
    finding.kind = Kind::kNoTable;
    finding.at_call = untabled.calls;
    finding.instructions = untabled.instructions;
    finding.after = "";
    finding.table = "none";
    finding.actual = untabled.calls ? "it has a caller, and makes calls" : "it has a caller";
    finding.fix =
        module_.arch().has_thumb()
            ? ".fnstart and .fnend, or compile with -funwind-tables"
            : ".cfi_startproc and .cfi_endproc, or compile with -fasynchronous-unwind-tables";
    return finding;
  }

  Finding Of(const Mistake& mistake) {
    const Lapse& first = mistake.origins.front();
    Finding finding = At(first.address, mistake.addresses);
    finding.kind = std::array{Kind::kCfa, Kind::kReturnAddress, Kind::kSignature,
                              Kind::kRegister}[std::min<int>(first.item, kFirstRegisterItem)];
    finding.at_call = mistake.at_call;
    finding.instructions = mistake.addresses.size();
    finding.addresses.assign(mistake.addresses.begin(), mistake.addresses.end());
    finding.section =
        first.in_table_for_calls ? ".ARM.exidx" : module_.FunctionAt(first.address)->table->section;
    Words claimed;
    Words actual;
    Words directives;
    for (const Lapse& origin : mistake.origins) {
      const Wording wording = WordingAt(origin.address, origin);
      claimed.push_back(wording.Claimed(origin));
      actual.push_back(wording.Actual(origin));
      directives.push_back(wording.Directive(origin));
    }
    finding.table = absl::StrJoin(claimed, ", ");
    finding.actual = absl::StrJoin(actual, ", ");
    finding.fix = first.in_table_for_calls
                      ? WordingAt(first.address, first).DirectivesForCalls(mistake.origins)
                      : absl::StrJoin(directives, "; ");
    finding.note = first.in_table_for_calls
                       ? "These take the place of the function's own directives."
                       : NoteOn(mistake);
    if (first.in_table_for_calls && std::ranges::any_of(mistake.origins, &Lapse::is_guess))
      finding.note += " A value was 0, so they are a guess.";
    return finding;
  }

 private:
  Wording WordingAt(uint64_t address, const Lapse& lapse) const {
    return {module_.arch(),
            *(lapse.in_table_for_calls ? module_.RowForCallAt(address) : module_.RowAt(address))};
  }

  Finding At(uint64_t address, const std::set<uint64_t>& wrong) {
    const Function& function = *module_.FunctionAt(address);
    const FunctionSymbol* symbol = module_.module().symbols().Find(address);
    const SourcePosition source = module_.SourceAt(address);
    Finding finding = {.arch = std::string(module_.arch().name),
                       .module = module_.module().path(),
                       .symbol = module_.NameAt(address),
                       .is_toolchains = function.is_toolchains,
                       .address = address,
                       .file = source.file != nullptr ? *source.file : "",
                       .line = static_cast<uint64_t>(source.line),
                       .instruction = module_.Disassemble(address)};
    const bool is_in_symbol = symbol != nullptr && symbol->name == finding.symbol;
    finding.is_named = is_in_symbol || function.symbol != nullptr;
    finding.offset = address - (is_in_symbol ? symbol->start : function.start);
    if (const std::optional<uint64_t> before = seen_.LeadingTo(address, module_);
        before >= function.start)
      finding.after = module_.Disassemble(*before);

    const auto at = std::ranges::lower_bound(seen_.audited, address);
    const auto first = at - std::min<ptrdiff_t>(kNearby, at - seen_.audited.begin());
    for (auto one = first; one != seen_.audited.end() && one - at <= kNearby; ++one) {
      if (*one >= function.start && *one < function.end)
        finding.nearby.push_back({*one, module_.Disassemble(*one), wrong.contains(*one)});
    }
    return finding;
  }

  std::string NoteOn(const Mistake& mistake) {
    const Lapse& first = mistake.origins.front();
    if (!mistake.was_seen) return std::string(kRightByChance);
    if (first.is_in_scratch)
      return "The callee need not keep that register, so no unwinder can count on it.";
    if (first.is_guess) return "Its value was 0, so the slot that is named is a guess.";
    if (first.is_below_sp) return "The slot is below SP, where a signal may overwrite it.";
    if (Wording::NeedsFramePointer(first))
      return "No one offset holds every time. Copy SP to a frame pointer first, and count from "
             "that.";
    if (first.item != kSignatureItem && first.actual.kind == Location::kUndefined &&
        first.actual.reg != module_.arch().sp)
      return "No register holds the caller's value, and no slot of the frame.";
    const Function& function = *module_.FunctionAt(first.address);
    const TableRow row = *module_.RowAt(first.address);
    const std::string truth = WordingAt(first.address, first).Actual(first);
    const auto says_truth = [&](uint64_t address) {
      return address >= function.start && address < function.end &&
             WordingAt(address, first).Claimed(first) == truth;
    };
    if (row.start == first.address && says_truth(row.start - 1))
      return "The table was right until the directive before this instruction.";
    const auto is_before_next_row = [&](uint64_t address) {
      return mistake.addresses.contains(address);
    };
    const bool runs_to_next_row =
        std::all_of(std::ranges::lower_bound(seen_.audited, first.address),
                    std::ranges::lower_bound(seen_.audited, row.end), is_before_next_row);
    if (runs_to_next_row && says_truth(row.end) && !mistake.addresses.contains(row.end) &&
        seen_.LeadingTo(row.end, module_))
      return fmt::format("The table says so only from {:#x} on. Move that directive up.", row.end);
    return "";
  }

  AuditedModule& module_;
  const Observations& seen_;
};

}  // namespace

std::vector<Finding> Diagnose(AuditedModule& module, const Observations& seen) {
  Diagnosis diagnosis(module, seen);
  std::vector<Finding> findings;
  for (const Mistake& mistake : GroupLapses(module, seen))
    findings.push_back(diagnosis.Of(mistake));
  for (const Observations::Untabled& untabled : seen.untabled)
    findings.push_back(diagnosis.Of(untabled));
  return findings;
}

}  // namespace truestack::audit
