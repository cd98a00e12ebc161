// `explain --json`. docs/explain.md lists the keys.
#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "unwind/explain/explanation_text.h"
#include "unwind/explain/remedy.h"

namespace truestack {
namespace {

using Json = nlohmann::ordered_json;

Json Hex(std::optional<uint64_t> value) {
  return value ? Json(fmt::format("{:#x}", *value)) : Json();
}
Json OrNull(const std::string& text) { return text.empty() ? Json() : Json(text); }

Json CountsJson(const std::vector<NamedCount>& counts) {
  Json list = Json::array();
  for (const auto& [name, samples] : counts) list.push_back({{"name", name}, {"samples", samples}});
  return list;
}

Json FindingJson(const Finding& finding) {
  const Advice advice = AdviceFor(finding);
  Json json = {{"cause", NameOf(finding.cause)},
               {"samples", finding.samples},
               {"first_sample", finding.first_sample},
               {"module", OrNull(finding.module)},
               {"build_id", OrNull(finding.build_id)},
               {"register", OrNull(finding.register_name)},
               {"functions", CountsJson(finding.functions)},
               {"problem", advice.problem},
               {"remedy", advice.remedy}};
  if (const std::optional<DumpNeed>& need = finding.need) {
    constexpr const char* kBases[] = {"measured", "upper-bound", "lower-bound"};
    const bool helps = need->bytes != 0;
    json["dump_bytes"] = finding.dump_size;
    json["needed_bytes"] = helps ? Json(need->bytes) : Json();
    json["estimate"] = helps ? Json(kBases[need->basis]) : Json();
    json["recommended_bytes"] = helps ? Json(need->Recommended()) : Json();
    json["beyond_limit"] = need->beyond_limit;
  }
  return json;
}

Json FrameJson(const ExplainedFrame& explained) {
  const auto& [frame, name, step] = explained;
  Json json = {{"address", frame.has_address() ? Hex(frame.address) : Json()},
               {"symbol", OrNull(name.symbol)},
               {"module", OrNull(name.module)},
               {"method", NameOf(frame.method)}};
  if (frame.after_gap) json["after_gap"] = true;
  if (!step) return json;
  json["source"] = step->source;
  json["rule"] = step->rule;
  json["evidence"] = step->evidence;
  json["registers"] = Json::object();
  for (const auto& [reg, value] : step->registers) json["registers"][reg] = Hex(value);
  json["reads"] = Json::array();
  for (const StackRead& read : step->reads)
    json["reads"].push_back({{"address", Hex(read.address)}, {"value", Hex(read.value)}});
  if (step->refused_caller) json["refused_caller"] = Hex(step->refused_caller);
  return json;
}

Json SampleJson(const ExplainedSample& sample) {
  Json frames = Json::array();
  for (const ExplainedFrame& frame : sample.frames) frames.push_back(FrameJson(frame));
  return {{"sample", sample.number},
          {"time", sample.time},
          {"pid", sample.pid},
          {"tid", sample.tid},
          {"comm", sample.comm},
          {"sp", Hex(sample.sp)},
          {"stack_bytes", sample.stack_bytes},
          {"complete", !sample.finding},
          {"stop", NameOf(sample.stop)},
          {"frames", frames},
          {"cause", sample.finding ? FindingJson(*sample.finding) : Json()}};
}

Json SummaryJson(const Explanation& explanation) {
  Json causes = Json::array();
  for (const Finding& finding : explanation.findings) causes.push_back(FindingJson(finding));
  return {{"samples", explanation.samples},
          {"complete", explanation.complete},
          {"complete_percent", explanation.Percent(explanation.complete)},
          {"deepest_complete_bytes", explanation.deepest_complete},
          {"causes", causes},
          {"modules_without_tables", CountsJson(explanation.without_tables)}};
}

}  // namespace

std::string ExplanationJson(const Explanation& explanation) {
  const Json json = explanation.sample ? SampleJson(*explanation.sample) : SummaryJson(explanation);
  return json.dump(2, ' ', false, Json::error_handler_t::replace) + '\n';
}

}  // namespace truestack
