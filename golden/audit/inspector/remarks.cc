#include "golden/audit/inspector/remarks.h"

namespace truestack::audit {
namespace {

// Tables have none of more than a few dozen bytes. A longer one is left empty, and not judged.
constexpr uint64_t kLongestExpression = 1024;

struct RowHead {
  bool exists;
  std::optional<Stop> stop;
  Signing signing;
  bool is_signal_frame;
  bool cfa_is_expression;
  uint8_t cfa_register;
  int32_t cfa_offset;
  Location return_address;
  uint32_t saved;
  uint32_t expressions;
};

// Only the row's own expressions go with it.
void AppendRow(const std::optional<TableRow>& row, const Architecture& arch, ByteWriter& out) {
  Rule rule = row ? row->rule : Rule();
  ByteWriter expressions;
  const auto move_expression = [&](int32_t& offset) {
    ByteReader block = ByteReader(rule.expressions, arch.byte_order).At(offset);
    const uint64_t size = block.Uleb();
    const Bytes code = block.Take(size <= kLongestExpression ? size : 0);
    offset = static_cast<int32_t>(expressions.size());
    expressions.Uleb(code.size()).Append(code);
  };
  const auto move_any = [&](Location& location) {
    if (location.kind >= Location::kAtExpression) move_expression(location.operand);
  };
  if (rule.cfa_is_expression) move_expression(rule.cfa_offset);
  move_any(rule.return_address);
  std::ranges::for_each(rule.saved, move_any);
  out.Append(BytesOfPlain(RowHead{
      row.has_value(), rule.stop, row ? row->signing : Signing::kNone, rule.is_signal_frame,
      rule.cfa_is_expression, rule.cfa_register, rule.cfa_offset, rule.return_address,
      static_cast<uint32_t>(rule.saved.size()), static_cast<uint32_t>(expressions.size())}));
  for (const Location& location : rule.saved) out.Append(BytesOfPlain(location));
  out.Append(expressions.bytes());
}

std::optional<TableRow> ReadRow(ByteReader& in) {
  const auto head = ReadPlain<RowHead>(in);
  if (!head.exists) return std::nullopt;
  TableRow row = {.rule = {.stop = head.stop,
                           .is_signal_frame = head.is_signal_frame,
                           .cfa_is_expression = head.cfa_is_expression,
                           .cfa_register = head.cfa_register,
                           .cfa_offset = head.cfa_offset,
                           .return_address = head.return_address},
                  .signing = head.signing};
  for (uint32_t i = 0; i < head.saved && in.ok(); ++i)
    row.rule.saved.push_back(ReadPlain<Location>(in));
  if (head.expressions == 0) return row;
  row.rule.own_expressions = std::make_shared<const std::string>(AsText(in.Take(head.expressions)));
  row.rule.expressions = AsBytes(*row.rule.own_expressions);
  return row;
}

}  // namespace

void AppendClaim(const Claim& claim, const Architecture& arch, ByteWriter& out) {
  out.Append(BytesOfPlain(claim.head));
  AppendRow(claim.row, arch, out);
  AppendRow(claim.row_at_calls, arch, out);
}

Claim ReadClaim(ByteReader& in) { return {ReadPlain<Claim::Head>(in), ReadRow(in), ReadRow(in)}; }

}  // namespace truestack::audit
