#include "unwind/explain/explanation_text.h"

#include <fmt/format.h>

#include <cmath>

#include "unwind/explain/remedy.h"
#include "unwind/output/escape.h"

namespace truestack {
namespace {

constexpr size_t kFindingsShown = 10;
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

std::string AdviceText(const Finding& finding, bool with_functions) {
  const Advice advice = AdviceFor(finding);
  std::string functions;
  for (const auto& [name, samples] : finding.functions)
    functions += fmt::format("{}{} ({})", functions.empty() ? "" : ", ", name, samples);
  return Field("problem", advice.problem) +
         (with_functions && !functions.empty() ? Field("mostly", "in " + functions) : "") +
         Field("remedy", advice.remedy);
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
  for (const Finding& finding : explanation.findings) {
    if (++rank > kFindingsShown) {
      text += fmt::format("\n{} more causes cover {}; --json lists them.\n",
                          explanation.findings.size() - kFindingsShown, SamplesText(rest));
      break;
    }
    rest -= finding.samples;
    text +=
        fmt::format("\n{:>2}. {}: {} ({}), such as --sample {}\n{}", rank, NameOf(finding.cause),
                    SamplesText(finding.samples), ShareText(finding.samples, explanation.samples),
                    finding.first_sample, AdviceText(finding, true));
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
