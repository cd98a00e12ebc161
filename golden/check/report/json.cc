// A check's findings as JSON.
#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "golden/check/report/formats.h"

namespace truestack {
namespace {

using Json = nlohmann::ordered_json;

// Only a wrong table has something new to say at each instruction.
constexpr size_t kInstructionsListed = 5;

Json JsonOf(const Tally& tally) {
  return {{"exact", tally.exact()},      {"incomplete", tally.incomplete()},
          {"silent", tally.silent()},    {"wrong", tally.wrong()},
          {"cut", tally[Verdict::kCut]}, {"gap", tally[Verdict::kGap]}};
}

Json JsonOf(const UnwinderResult& unwinder) {
  Json json = Json::object();
  if (unwinder.has_score()) {
    const Score& score = unwinder.score;
    json = JsonOf(score.samples);
    json["exact_and_complete"] = score.exact_and_complete;
    json["right_callers"] = score.right_callers;
    json["weighted"] = JsonOf(score.weighted);
    if (score.at_calls.graded() > 0) json["at_calls"] = JsonOf(score.at_calls);
    json["modules"] = Json::object();
    for (const auto& [path, tally] : unwinder.modules) json["modules"][path] = JsonOf(tally);
    json["programs"] = Json::object();
    for (const auto& [name, tally] : unwinder.programs) json["programs"][name] = JsonOf(tally);
    json["crashes"] = score.crashes;
    json["hangs"] = score.hangs;
    json["capture"] = score.capture;
    json["unanswered"] = unwinder.unanswered;
    json["version"] = unwinder.version;
  }
  json["status"] = NameOf(unwinder.status);
  if (!unwinder.message.empty()) json["message"] = unwinder.message;
  return json;
}

Json JsonOf(const Grades& grades) {
  Json json;
  json["samples"] = grades.total();
  json["incomplete"] = grades.counts[Grades::kIncomplete];
  json["silent"] = grades.counts[Grades::kSilent];
  json["wrong"] = grades.counts[Grades::kWrong];
  return json;
}

Json JsonOf(const BlamedInstruction& instruction) {
  Json json;
  json["address"] = fmt::format("{:#x}", instruction.address);
  json["disassembly"] = instruction.disassembly;
  json.update(JsonOf(instruction.samples));
  json["sample"] = instruction.sample;
  if (!instruction.note.empty()) json["note"] = instruction.note;
  if (instruction.table_rule.empty()) return json;
  json["table_rule"] = instruction.table_rule;
  json["true_rule"] = instruction.true_rule;
  return json;
}

Json JsonOf(const Culprit& culprit) {
  Json json;
  json["module"] = culprit.module;
  json["function"] = culprit.function;
  json["cause"] = NameOf(CauseOf(culprit.reason));
  json["reason"] = NameOf(culprit.reason);
  json.update(JsonOf(culprit.samples));
  if (culprit.stack_bytes != 0) json["stack_bytes"] = culprit.stack_bytes;
  json["instruction_count"] = culprit.instructions.size();
  Json& listed = json["instructions"];
  for (const BlamedInstruction& instruction : culprit.instructions) {
    if (listed.size() == kInstructionsListed && culprit.reason != Reason::kWrongTable) break;
    listed.push_back(JsonOf(instruction));
  }
  return json;
}

Json JsonOf(const FunctionChange& change) {
  Json json;
  json["change"] = NameOf(change.kind);
  json["module"] = change.key.module;
  json["function"] = change.key.function;
  if (!change.old_name.empty()) json["old_name"] = change.old_name;
  json["before"] = change.before ? JsonOf(change.before->samples) : Json();
  json["after"] = change.after ? JsonOf(change.after->samples) : Json();
  return json;
}

Json JsonOf(const GuestEnd& guest) {
  if (!guest.ending) return {};
  const Ending& ending = *guest.ending;
  return {{"end", ending.Describe()},
          {"exit_status", ending.kind == Ending::kStatus ? Json(ending.number) : Json()},
          {"signal", ending.kind == Ending::kSignal ? Json(ending.Name()) : Json()},
          {"timed_out", ending.kind == Ending::kTimeout},
          {"as_expected", !guest.WrongEnding()},
          {"unrecorded", guest.lost_exec || guest.lost_child},
          {"left_processes", guest.left_processes}};
}

void AddFindings(const UnwinderFindings& unwinder, Json& json) {
  for (const BlameCause cause : kCauses)
    json["causes"][std::string(NameOf(cause))] = unwinder.blame.SamplesOf(cause);
  Json& blame = json["blame"] = Json::array();
  for (const Culprit& culprit : unwinder.blame.culprits) blame.push_back(JsonOf(culprit));
  if (!unwinder.changes) return;
  json["worse"] = unwinder.got_worse();
  Json& changes = json["changes"] = Json::array();
  for (const FunctionChange& change : *unwinder.changes) changes.push_back(JsonOf(change));
}

Json JsonOf(const CheckResult& result, std::span<const UnwinderFindings> unwinders) {
  const Score& score = result.score;
  Json json = {{"arch", score.arch},
               {"capture", score.capture},
               {"instructions", score.instructions},
               {"samples", score.samples.graded()},
               {"ungraded", score.samples[Verdict::kUngraded]},
               {"refuted", score.refuted},
               {"runs", result.runs}};
  for (const UnwinderFindings& unwinder : unwinders) {
    Json& entry = json["unwinders"][unwinder.result.name] = JsonOf(unwinder.result);
    if (unwinder.result.has_score()) AddFindings(unwinder, entry);
  }
  return json;
}

}  // namespace

std::string FormatJson(const Findings& findings) {
  Json json = JsonOf(findings.result, findings.UnwindersOf(0));
  json["passed"] = !findings.failed();
  json["guest"] = JsonOf(findings.result.guest);
  json["problems"] = Json::array();
  for (const auto& [kind, message] : findings.problems)
    json["problems"].push_back({{"kind", NameOf(kind)}, {"message", message}});
  Json& others = json["other_architectures"] = Json::array();
  for (const CheckResult& other : findings.result.other_architectures)
    others.push_back(JsonOf(other, findings.UnwindersOf(others.size() + 1)));
  return json.dump(-1, ' ', false, Json::error_handler_t::replace) + "\n";
}

}  // namespace truestack
