#include <nlohmann/json.hpp>

#include "bench/size/advice.h"
#include "bench/size/size_output.h"

namespace truestack {
namespace {

using Json = nlohmann::ordered_json;

Json BytesJson(const RecordedBytes& bytes, const RecordedBytes& none, uint64_t samples) {
  return {{"sample_bytes", bytes.samples},
          {"file_bytes", bytes.file},
          {"bytes_per_sample", Ratio(bytes.samples, samples)},
          {"overhead", Overhead(bytes.samples, none.samples)},
          {"file_overhead", Overhead(bytes.file, none.file)}};
}

Json AccuracyJson(const SizeReport& report, const Accuracy& accuracy) {
  Json json = {{"stacks", accuracy.stacks},
               {report.has_truth ? "exact" : "agree", accuracy.exact},
               {"complete", accuracy.complete},
               {"average_depth", Ratio(accuracy.frames, accuracy.stacks)},
               {"leaf_callers", accuracy.leaf_callers},
               {"leaf_callers_recovered", accuracy.recovered ? Json(*accuracy.recovered) : Json()}};
  if (report.has_truth) {
    json["untrue"] = accuracy.untrue;
    json["weighted"] = {{"stacks", accuracy.weighted_stacks}, {"exact", accuracy.weighted_exact}};
  }
  return json;
}

Json RowsJson(const SizeReport& report, const SizeRows& rows) {
  Json masks;
  for (const std::string_view name : kStandardMasks)
    masks[std::string(name)] = {{"sample_bytes", nullptr}};
  const SizeRow& none = rows.front();
  for (const SizeRow& row : rows) {
    Json& json = masks[row.mask] = BytesJson(row.plain, none.plain, report.samples);
    json["call_graph"] = report.CallGraphOf(row);
    json["user_regs"] = report.masks.Spell(row.registers);
    json["compressed"] = row.compressed && none.compressed
                             ? BytesJson(*row.compressed, *none.compressed, report.samples)
                             : Json();
    json["accuracy"] = row.accuracy ? AccuracyJson(report, *row.accuracy) : Json();
  }
  return masks;
}

}  // namespace

std::string SizeJson(const SizeReport& report) {
  const Advice advice = Advise(report);
  Json json = {{"arch", report.arch},
               {"samples", report.samples},
               {"samples_with_user_state", report.samples_with_user_state},
               {"unwinder", report.unwinder},
               {"compared_with", report.has_truth ? "truth" : "fullest capture"},
               {"recorded_mask", report.recorded().mask},
               {"compression_is_estimated", report.is_compression_estimated},
               {"masks", RowsJson(report, report.own_rows())},
               {"dumps", Json::object()},
               {"cheapest",
                {{"mask", advice.row->mask},
                 {"call_graph", report.CallGraphOf(*advice.row)},
                 {"sample_bytes", advice.row->plain.samples},
                 {"command", advice.command},
                 {"notes", advice.notes}}}};
  for (const SizeRows& rows : report.by_dump) {
    if (rows.front().dump != 0)
      json["dumps"][std::to_string(rows.front().dump)] = RowsJson(report, rows);
  }
  return json.dump(2, ' ', false, Json::error_handler_t::replace) + '\n';
}

}  // namespace truestack
