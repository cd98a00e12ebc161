#include "unwind/explain/explanation_text.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "unwind/explain/remedy.h"
#include "unwind/output/escape.h"

namespace truestack {
namespace {

constexpr size_t kRemediesShown = 10;
constexpr size_t kModulesShown = 5;
constexpr size_t kWidth = 100;

// A flag stays with its value, and so does each side of an equation.
size_t EndOfPhrase(std::string_view text, size_t start) {
  const size_t end = std::min(text.find(' ', start), text.size());
  if (text.substr(end).starts_with(" = ")) return text.find(' ', end + 3);
  return text.substr(start).starts_with("--") ? text.find(' ', end + 1) : end;
}

std::string Field(std::string_view label, std::string_view raw_text) {
  const std::string text = Printable(raw_text);
  const std::string indent(13, ' ');
  std::string lines = fmt::format("    {:<9}", label);
  for (size_t start = 0, column = indent.size(); start < text.size();) {
    const size_t end = EndOfPhrase(text, start);
    const std::string_view word = std::string_view(text).substr(start, end - start);
    const bool breaks = start > 0 && column + 1 + word.size() > kWidth;
    if (start > 0) lines += breaks ? "\n" + indent : " ";
    column = (breaks ? indent.size() : column + 1) + word.size();
    lines += word;
    start += word.size() + 1;
  }
  return lines + '\n';
}

std::string MostlyText(const Finding& finding) {
  std::string functions;
  for (const auto& [name, samples] : finding.functions)
    functions += fmt::format("{}{} ({})", functions.empty() ? "" : ", ", name, samples);
  return functions.empty() ? "" : Field("mostly", "in " + functions);
}

std::string AdviceText(const Finding& finding, bool with_functions) {
  const Advice advice = AdviceFor(finding);
  return Field("problem", advice.problem) + (with_functions ? MostlyText(finding) : "") +
         Field("remedy", advice.remedy);
}

// The findings that one remedy mends.
struct Remedied {
  std::string remedy;
  uint64_t samples = 0;
  std::vector<const Finding*> findings;  // Largest first.
};

// Largest first.
std::vector<Remedied> ByRemedy(const std::vector<Finding>& findings) {
  std::vector<Remedied> groups;
  std::map<std::string, size_t> indexes;
  for (const Finding& finding : findings) {
    const auto [entry, is_new] =
        indexes.try_emplace(SharedAdviceFor(finding).remedy, groups.size());
    if (is_new) groups.push_back({entry->first});
    groups[entry->second].samples += finding.samples;
    groups[entry->second].findings.push_back(&finding);
  }
  std::ranges::stable_sort(groups, std::greater(), &Remedied::samples);
  return groups;
}

std::string RemediedText(const Remedied& group, uint64_t all_samples) {
  std::vector<std::string_view> causes;
  for (const Finding* finding : group.findings) {
    if (std::ranges::count(causes, NameOf(finding->cause)) == 0)
      causes.push_back(NameOf(finding->cause));
  }
  std::string text = fmt::format("{}: {} ({}), such as --sample {}\n", fmt::join(causes, ", "),
                                 SamplesText(group.samples), ShareText(group.samples, all_samples),
                                 group.findings[0]->first_sample);
  if (group.findings.size() == 1) return text + AdviceText(*group.findings[0], true);
  const size_t shown = std::min(group.findings.size(), kModulesShown);
  for (const Finding* finding : std::span(group.findings).first(shown)) {
    text += Field("problem", fmt::format("{} ({})", SharedAdviceFor(*finding).problem,
                                         SamplesText(finding->samples))) +
            MostlyText(*finding);
  }
  if (shown < group.findings.size())
    text += Field("problem", fmt::format("{} more like these are in the JSON.",
                                         group.findings.size() - shown));
  return text + Field("remedy", group.remedy);
}

std::string SummaryText(const Explanation& explanation) {
  std::string text =
      fmt::format("{}, {} complete ({})\n", SamplesText(explanation.samples), explanation.complete,
                  ShareText(explanation.complete, explanation.samples));
  if (explanation.deepest_complete > 0)
    text +=
        fmt::format("The deepest complete stack takes {} bytes.\n", explanation.deepest_complete);
  size_t rank = 0;
  uint64_t rest = explanation.samples - explanation.complete;
  const std::vector<Remedied> groups = ByRemedy(explanation.findings);
  for (const Remedied& group : groups) {
    if (++rank > kRemediesShown) {
      text += fmt::format("\n{} more causes cover {}; --json lists them.\n",
                          groups.size() - kRemediesShown, SamplesText(rest));
      break;
    }
    rest -= group.samples;
    text += fmt::format("\n{:>2}. {}", rank, RemediedText(group, explanation.samples));
  }
  const std::span modules = explanation.without_tables;
  if (modules.empty()) return text;
  text +=
      "\nThese modules have code with no unwind table. truestack analysed it, but other unwinders\n"
      "may stop there. Build with -fasynchronous-unwind-tables to give it one.\n";
  for (const auto& [name, samples] : modules.first(std::min(modules.size(), kModulesShown)))
    text += fmt::format("    {}: {} ({})\n", Printable(name), SamplesText(samples),
                        ShareText(samples, explanation.samples));
  return text;
}

std::string ReadText(const StackRead& read, const ExplainedSample& sample) {
  const std::string place = fmt::format("[{:#x}], dump{:+}", read.address,
                                        static_cast<int64_t>(read.address - sample.sp.value_or(0)));
  return place + (read.value ? fmt::format(": {:#x}", *read.value) : ": not in the dump");
}

std::string StepText(const ExplainedStep& step, const ExplainedSample& sample) {
  std::string text = Field("source", step.source);
  if (!step.evidence.empty())
    text += Field("using", fmt::format("{}", fmt::join(step.evidence, ", ")));
  text += Field("rule", step.rule);
  std::string registers;
  for (const auto& [name, value] : step.registers)
    registers += fmt::format("{}{} = {:#x}", registers.empty() ? "" : ", ", name, value);
  if (!registers.empty()) text += Field("given", registers);
  for (const StackRead& read : step.reads)
    text += Field(read.value ? "read" : "wanted", ReadText(read, sample));
  if (step.refused_caller)
    text += Field("refused", fmt::format("{:#x} as the caller", *step.refused_caller));
  return text;
}

std::string FrameText(size_t index, const ExplainedFrame& explained) {
  const auto& [frame, name, step] = explained;
  std::string function = name.symbol.empty() ? "[unknown]" : Printable(name.symbol);
  if (!name.symbol.empty() && frame.has_address())
    function += fmt::format("+{:#x}", name.offset + (frame.is_return_address ? 1 : 0));
  return fmt::format("#{:<2} {} {} ({}) [{}{}]\n", index,
                     frame.has_address() ? fmt::format("{:#x}", frame.address) : "?", function,
                     name.module.empty() ? "[unknown]" : Printable(name.module),
                     NameOf(frame.method), frame.after_gap ? ", after a gap" : "");
}

std::string SampleText(const ExplainedSample& sample) {
  std::string text = fmt::format("sample {}: {} {}/{}", sample.number, Printable(sample.comm),
                                 sample.pid, sample.tid);
  if (sample.sp)
    text += fmt::format(", a dump of {} bytes from {:#x}", sample.stack_bytes, *sample.sp);
  text += "\n\n";
  for (size_t index = 0; index < sample.frames.size(); ++index) {
    const ExplainedFrame& frame = sample.frames[index];
    text += FrameText(index, frame) + (frame.step ? StepText(*frame.step, sample) : "");
  }
  text += fmt::format("\nstop: {}\n", NameOf(sample.stop));
  if (!sample.finding) return text + "The stack is complete.\n";
  return text + fmt::format("cause: {}\n", NameOf(sample.finding->cause)) +
         AdviceText(*sample.finding, false);
}

}  // namespace

std::string ShareText(uint64_t part, uint64_t all) {
  if (part == 0 || part >= all) return part == 0 ? "0.0%" : "100.0%";
  const double tenths = std::floor(1000 * static_cast<double>(part) / static_cast<double>(all));
  return tenths == 0 ? "<0.1%" : fmt::format("{:.1f}%", std::min(tenths, 999.0) / 10);
}

std::string SamplesText(uint64_t count) {
  return fmt::format("{} sample{}", count, count == 1 ? "" : "s");
}

std::string ExplanationText(const Explanation& explanation) {
  return explanation.sample ? SampleText(*explanation.sample) : SummaryText(explanation);
}

}  // namespace truestack
