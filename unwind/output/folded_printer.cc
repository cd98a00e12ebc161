#include "unwind/output/folded_printer.h"

#include <algorithm>
#include <map>

#include "unwind/io/byte_writer.h"
#include "unwind/io/status_macros.h"
#include "unwind/output/escape.h"
#include "unwind/output/stack_labels.h"
#include "unwind/output/text_cache.h"

namespace truestack {
namespace {

std::string FoldedName(std::string_view name) {
  std::string text = Printable(name);
  std::replace(text.begin(), text.end(), ';', ':');
  // flamegraph.pl would read a number at the end of a stack as a second count.
  const size_t last = text.find_last_not_of("0123456789.");
  if (last != std::string::npos && text[last] == ' ') text[last] = '_';
  return text;
}

struct Line {
  std::string_view ranks;  // Of its names, big-endian, so that lines compare as bytes.
  uint64_t weight;
};

using Roots = std::map<std::string, const perf::Event*>;

// Different events must not add up, so each that has samples gets a root of its own, even where
// two have one name.
Roots RootsOf(const perf::Header& header, const std::deque<FoldedStacks::Weights>& weights) {
  Roots roots;
  EventLabels labels;
  for (const perf::Event& event : header.events) {
    const auto has_event = [&](const auto& each) { return each.by_event.contains(&event); };
    if (std::ranges::none_of(weights, has_event)) continue;
    roots.emplace(labels.Next(FoldedName(event.name)), &event);
  }
  return roots;
}

class FoldedPrinter final : public SamplePrinter {
 public:
  FoldedPrinter(Symbolizer& symbolizer, FoldedStacks& stacks)
      : symbolizer_(symbolizer), stacks_(stacks), weights_(stacks.NewWeights()) {}

  void Print(const UnwoundSample& sample, std::string&) override {
    stack_ = threads_.Get(sample.task.name, [&] { return stacks_.CodeOf(sample.task.name); });
    sample.ForEachInward(
        [&](const Frame& frame) {
          stack_ += frames_.Get(sample, frame, 0,
                                [this](const CodeLocation& location) { return CodesAt(location); });
        },
        [&](Seam seam, size_t) { stack_ += seams_[static_cast<size_t>(seam)]; });
    sample.ForEachWeight(
        [&](const perf::Event& event, uint64_t weight) { weights_.Add(event, stack_, weight); });
  }

 private:
  std::string CodesAt(const CodeLocation& location) {
    if (const FunctionSymbol* function = symbolizer_.SoleFunctionAt(location))
      return functions_.Get(function,
                            [&] { return CodesOf(location, symbolizer_.Describe(location)); });
    const Symbolized code = symbolizer_.Describe(location);
    const bool has_no_name = code.symbol.empty() && code.place.inlined.empty();
    const std::optional<uint64_t> start =
        has_no_name ? labels_.StartAround(location) : std::nullopt;
    if (!start) return CodesOf(location, code);
    return unnamed_.Get(std::pair(location.module, *start),
                        [&] { return CodesOf(location, code); });
  }

  std::string CodesOf(const CodeLocation& location, const Symbolized& code) {
    const std::string name = labels_.Of(location, code);
    std::string inlined;
    for (const InlinedCall& call : code.place.inlined)
      inlined.insert(0, stacks_.CodeOf(call.function));
    return stacks_.CodeOf(name) + inlined;
  }

  Symbolizer& symbolizer_;
  FoldedStacks& stacks_;
  FoldedStacks::Weights& weights_;
  const std::array<std::string, 3> seams_ = {stacks_.CodeOf(LabelOf(Seam::kCut)),
                                             stacks_.CodeOf(LabelOf(Seam::kGap)),
                                             stacks_.CodeOf(LabelOf(Seam::kJoin))};
  FunctionLabels labels_;
  FrameTexts frames_;
  NameTexts threads_;
  TextCache<const FunctionSymbol*> functions_;
  TextCache<std::pair<const Module*, uint64_t>> unnamed_;  // By their start.
  std::string stack_;
};

}  // namespace

void FoldedStacks::Weights::Add(const perf::Event& event, const std::string& stack,
                                uint64_t weight) {
  AddWeight(by_event[&event][stack], weight);
}

std::string FoldedStacks::CodeOf(std::string_view name) {
  std::string text = FoldedName(name);
  const std::lock_guard lock(mutex_);
  const uint32_t number = numbers_.try_emplace(std::move(text), numbers_.size()).first->second;
  return std::string(AsText(ByteWriter().U32(number).bytes()));
}

FoldedStacks::Weights& FoldedStacks::NewWeights() {
  const std::lock_guard lock(mutex_);
  return weights_.emplace_back();
}

absl::Status FoldedStacks::Write(const perf::Header& header, TextOutput& out) {
  std::vector<std::pair<std::string_view, uint32_t>> names(numbers_.begin(), numbers_.end());
  std::ranges::sort(names);
  std::vector<uint32_t> rank_of(names.size());
  for (uint32_t rank = 0; rank < names.size(); ++rank)
    rank_of[names[rank].second] = InByteOrder(rank, std::endian::big);

  const Roots roots = RootsOf(header, weights_);
  for (const auto& [root, event] : roots) {
    std::deque<std::string> stacks;
    std::vector<Line> lines;
    for (Weights& weights : weights_) {
      auto& of_event = weights.by_event[event];
      for (auto next = of_event.begin(); next != of_event.end();) {
        auto entry = of_event.extract(next++);
        std::string& stack = stacks.emplace_back(std::move(entry.key()));
        for (ByteReader in(AsBytes(stack)); !in.done();) {
          char* code = &stack[in.position()];
          std::memcpy(code, &rank_of[in.U32()], sizeof(uint32_t));
        }
        lines.push_back({stack, entry.mapped()});
      }
    }
    std::ranges::sort(lines, {}, &Line::ranks);

    for (auto line = lines.begin(); line != lines.end();) {
      const std::string_view ranks = line->ranks;
      uint64_t weight = 0;
      for (; line != lines.end() && line->ranks == ranks; ++line) AddWeight(weight, line->weight);
      if (roots.size() > 1) out.text().append(root) += ';';
      for (ByteReader in(AsBytes(ranks), std::endian::big); !in.done();)
        out.text().append(names[in.U32()].first) += ';';
      out.text().back() = ' ';
      out.text().append(std::to_string(weight)) += '\n';
      RETURN_IF_ERROR(out.FlushIfFull());
    }
  }
  return absl::OkStatus();
}

std::unique_ptr<SamplePrinter> MakeFoldedPrinter(Symbolizer& symbolizer, FoldedStacks& stacks) {
  return std::make_unique<FoldedPrinter>(symbolizer, stacks);
}

}  // namespace truestack
