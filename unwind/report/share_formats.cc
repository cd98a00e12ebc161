#include "unwind/report/share_formats.h"

#include <fmt/format.h>

#include <algorithm>

#include "unwind/explain/explanation_text.h"
#include "unwind/explain/remedy.h"
#include "unwind/output/escape.h"

namespace truestack {
namespace {

constexpr size_t kCausesShown = 3;

std::string TableText(const char* title, const EventShares& event,
                      std::span<const FunctionShare> functions) {
  std::string text = fmt::format("\n{}\n    self    total    whole  function\n", title);
  for (const auto& [function, self, total, whole] : functions) {
    const std::string_view where = function->is_inlined ? "inlined in " : "";
    text += fmt::format("{:7.2f}% {:7.2f}% {:>8}  {}", event.Percent(self), event.Percent(total),
                        ShareText(whole.sum, total.sum), Printable(function->name));
    // A function with no name is called after its module.
    const bool needs_module = !function->module.empty() && !function->name.starts_with('[');
    text += needs_module ? fmt::format(" ({}{})\n", where, Printable(BaseName(function->module)))
                         : "\n";
  }
  return text;
}

std::string EventText(const EventShares& event, uint64_t limit) {
  const auto share = [&](const Weight& part) { return ShareText(part.sum, event.all.sum); };
  std::string text = fmt::format(
      "{}: {}. By weight, {} of the stacks are whole, {} are cut, and {} have gaps only.\n",
      Printable(event.name), SamplesText(event.all.samples), share(event.whole), share(event.cut),
      share(event.gap));
  if (event.joined.samples != 0)
    text += fmt::format("{} have the outer frames of an earlier sample.\n", share(event.joined));
  const std::span causes = event.causes;
  for (const auto& [finding, weight] : causes.first(std::min(causes.size(), kCausesShown))) {
    text += fmt::format("{:>8}  {}: {}\n", share(weight), NameOf(finding->cause),
                        Printable(AdviceFor(*finding).problem));
  }
  if (!causes.empty()) text += "`truestack explain` gives every cause, with its remedy.\n";
  if (limit == 0) return text;

  std::vector<FunctionShare> functions = event.functions;
  const auto top = [&](size_t count) {
    return std::span(functions).first(std::min<uint64_t>(count, limit));
  };
  const auto has_self = [](const FunctionShare& each) { return each.self.samples != 0; };
  text += TableText("Most self weight:", event, top(std::ranges::count_if(functions, has_self)));
  std::ranges::stable_sort(functions, std::greater(),
                           [](const FunctionShare& each) { return each.total.sum; });
  return text + TableText("Most total weight:", event, top(functions.size()));
}

// One item on each line.
template <typename Items, typename Format>
std::string JsonLines(const Items& items, std::string_view indent, const Format& format) {
  std::string json = "[";
  for (const auto& item : items)
    json += fmt::format("{}\n{}{}", json.size() == 1 ? "" : ",", indent, format(item));
  return json + "]";
}

std::string ModuleJson(const std::string& path) { return path.empty() ? "null" : JsonString(path); }

std::string EventJson(const EventShares& event) {
  const auto part = [&](const Weight& weight) {
    return fmt::format(R"({{"samples": {}, "weight": {}, "percent": {}}})", weight.samples,
                       weight.sum, event.Percent(weight));
  };
  const auto cause = [&](const CauseShare& each) {
    const Advice advice = AdviceFor(*each.finding);
    return fmt::format(
        R"({{"cause": "{}", "module": {}, "problem": {}, "remedy": {}, "total": {}}})",
        NameOf(each.finding->cause), ModuleJson(each.finding->module), JsonString(advice.problem),
        JsonString(advice.remedy), part(each.weight));
  };
  const auto function = [&](const FunctionShare& each) {
    return fmt::format(
        R"({{"name": {}, "module": {}, "inlined": {}, "self": {}, "total": {}, "whole": {}}})",
        JsonString(each.function->name), ModuleJson(each.function->module),
        each.function->is_inlined, part(each.self), part(each.total), part(each.whole));
  };
  return fmt::format(R"({{"event": {}, "samples": {}, "weight": {},
   "whole": {},
   "cut": {},
   "gap": {},
   "joined": {},
   "causes": {},
   "functions": {}}})",
                     JsonString(event.name), event.all.samples, event.all.sum, part(event.whole),
                     part(event.cut), part(event.gap), part(event.joined),
                     JsonLines(event.causes, "    ", cause),
                     JsonLines(event.functions, "    ", function));
}

}  // namespace

std::string SharesText(const std::vector<EventShares>& events, uint64_t limit) {
  std::string text;
  for (const EventShares& event : events)
    text += (text.empty() ? "" : "\n") + EventText(event, limit);
  return text;
}

std::string SharesJson(const std::vector<EventShares>& events) {
  return R"({"events": )" + JsonLines(events, "  ", EventJson) + "}\n";
}

}  // namespace truestack
