#include "unwind/explain/rule_text.h"

#include <dwarf.h>
#include <fmt/format.h>

#include <vector>

namespace truestack {
namespace {

std::string Sum(const std::string& base, int64_t offset) {
  return offset == 0 ? base : fmt::format("{}{:+}", base, offset);
}

std::string_view OperatorOf(uint8_t op) {
  // clang-format off
  switch (op) {
    case DW_OP_plus:  return "+";
    case DW_OP_minus: return "-";
    case DW_OP_mul:   return "*";
    case DW_OP_and:   return "&";
    case DW_OP_or:    return "|";
    case DW_OP_shl:   return "<<";
    case DW_OP_shr:   return ">>";
    case DW_OP_ne:    return "!=";
    case DW_OP_ge:    return ">=";
    case DW_OP_lt:    return "<";
    default:          return "";
  }
  // clang-format on
}

// Knows the operations that compilers and linkers write, and returns false for the rest.
bool Translate(ByteReader& code, const Architecture& arch, std::vector<std::string>& terms) {
  const uint8_t op = code.U8();
  if (op >= DW_OP_lit0 && op <= DW_OP_lit31) {
    terms.push_back(std::to_string(op - DW_OP_lit0));
  } else if (op == DW_OP_const1s) {
    terms.push_back(std::to_string(static_cast<int8_t>(code.U8())));
  } else if (op == DW_OP_consts) {
    terms.push_back(std::to_string(code.Sleb()));
  } else if ((op >= DW_OP_breg0 && op <= DW_OP_breg31) || op == DW_OP_bregx) {
    const std::string name = RegisterName(
        op == DW_OP_bregx ? arch.RegisterOfColumn(code.Uleb()) : op - DW_OP_breg0, arch);
    terms.push_back(Sum(name, code.Sleb()));
  } else if (op == DW_OP_deref && !terms.empty()) {
    terms.back() = fmt::format("[{}]", terms.back());
  } else if (op == DW_OP_plus_uconst && !terms.empty()) {
    terms.back() += fmt::format("+{}", code.Uleb());
  } else if (!OperatorOf(op).empty() && terms.size() >= 2) {
    const std::string right = terms.back();
    terms.pop_back();
    terms.back() = fmt::format("({} {} {})", terms.back(), OperatorOf(op), right);
  } else {
    return false;
  }
  return code.ok();
}

std::string ExpressionText(const Rule& rule, int32_t offset, const Architecture& arch) {
  constexpr size_t kMaxBytes = 64;
  ByteReader block = ByteReader(rule.expressions, arch.byte_order).At(offset);
  const uint64_t size = block.Uleb();
  ByteReader code = block.Slice(size);
  std::vector<std::string> terms = {"cfa"};
  bool is_known = size <= kMaxBytes;
  while (is_known && !code.done()) is_known = Translate(code, arch, terms);
  return is_known ? terms.back() : fmt::format("(a DWARF expression of {} bytes)", size);
}

}  // namespace

std::string CfaText(const Rule& rule, const Architecture& arch) {
  return rule.cfa_is_expression ? ExpressionText(rule, rule.cfa_offset, arch)
                                : Sum(RegisterName(rule.cfa_register, arch), rule.cfa_offset);
}

std::string LocationText(const Rule& rule, const Location& location, const Architecture& arch) {
  switch (location.kind) {
    case Location::kInRegister:
      return RegisterName(location.operand, arch);
    case Location::kPushed:
    case Location::kAtCfa:
      return fmt::format("[{}]", Sum("cfa", location.operand));
    case Location::kCfaPlus:
      return Sum("cfa", location.operand);
    case Location::kAtExpression:
      return fmt::format("[{}]", ExpressionText(rule, location.operand, arch));
    case Location::kExpression:
      return ExpressionText(rule, location.operand, arch);
    case Location::kUndefined:
      break;
  }
  return "undefined";
}

std::string RuleText(const Rule& rule, const Architecture& arch) {
  if (rule.candidates != nullptr) {
    std::string text;
    for (const Rule& candidate : *rule.candidates)
      text += (text.empty() ? "either " : "; or ") + RuleText(candidate, arch);
    return text;
  }
  if (rule.stop == Stop::kOutermost) return "no caller";
  if (rule.stop) return fmt::format("none ({})", NameOf(*rule.stop));
  std::string text = fmt::format("cfa = {}, ra = {}", CfaText(rule, arch),
                                 LocationText(rule, rule.return_address, arch));
  for (const Location& location : rule.saved)
    text += fmt::format(", {} = {}", RegisterName(location.reg, arch),
                        LocationText(rule, location, arch));
  return text;
}

std::string RegisterName(uint64_t dwarf, const Architecture& arch) {
  for (const Register& reg : arch.registers) {
    if (reg.dwarf != kNoRegister && static_cast<uint64_t>(reg.dwarf) == dwarf) return reg.name;
  }
  if (dwarf - kFirstVector < arch.vectors.size()) return arch.vectors[dwarf - kFirstVector].name;
  return fmt::format("dwarf{}", dwarf);
}

}  // namespace truestack
