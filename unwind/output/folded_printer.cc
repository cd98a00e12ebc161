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

using Roots = std::map<std::string, const perf::Event*>;

// Different events must not add up, so each that has samples gets a root of its own, even where
// two have one name.
Roots RootsOf(const perf::Header& header, const std::deque<FoldedStacks::Weights>& weights) {
  Roots roots;
  EventLabels labels;
  for (const perf::Event& event : header.events) {
    const auto has_event = [&](const auto& each) { return each.contains(&event); };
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
    stack_.clear();
    Push(threads_.Get(sample.task.name, [&] { return stacks_.CodeOf(sample.task.name); }));
    sample.ForEachInward(
        [&](const Frame& frame) {
          if (frame.place < sole_codes_.size() && sole_codes_[frame.place] != kNotSole) {
            stack_.push_back(sole_codes_[frame.place]);
          } else {
            PushFrame(sample, frame);
          }
        },
        [&](Seam seam, size_t) { Push(seams_[static_cast<size_t>(seam)]); });
    sample.ForEachWeight(
        [&](const perf::Event& event, uint64_t weight) { weights_[&event].Add(stack_, weight); });
  }

 private:
  static constexpr uint32_t kNotSole = UINT32_MAX;

  void Push(std::string_view codes) {
    for (ByteReader in(AsBytes(codes)); !in.done();) stack_.push_back(in.U32());
  }

  void PushFrame(const UnwoundSample& sample, const Frame& frame) {
    const size_t before = stack_.size();
    bool goes_by_place = false;
    Push(frames_.Get(sample, frame, 0, [&](const CodeLocation& location) {
      goes_by_place = frame.place != 0 && location.kind == CodeLocation::kFile;
      return CodesAt(location);
    }));
    if (!goes_by_place || stack_.size() != before + 1) return;
    if (frame.place >= sole_codes_.size()) sole_codes_.resize(2 * size_t{frame.place}, kNotSole);
    sole_codes_[frame.place] = stack_.back();
  }

  std::string CodesAt(const CodeLocation& location) {
    const auto described = [&] { return CodesOf(location, symbolizer_.Describe(location)); };
    const std::optional<const FunctionSymbol*> function = symbolizer_.SoleFunctionAt(location);
    if (function && *function != nullptr) return functions_.Get(*function, described);
    const Symbolized code = function ? Symbolized() : symbolizer_.Describe(location);
    const bool has_no_name = code.symbol.empty() && code.place.inlined.empty();
    const std::optional<uint64_t> start =
        has_no_name ? labels_.StartAround(location) : std::nullopt;
    if (start) return unnamed_.Get(std::pair(location.module, *start), described);
    return function ? described() : CodesOf(location, code);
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
  std::vector<uint32_t> sole_codes_;  // By place, for those that are one function.
  std::vector<uint32_t> stack_;
};

// Each stack is places in `names`. A line keeps the text of the frames that the last one had too.
absl::Status WriteLines(std::string line, std::span<const StackSums::Sum> sums,
                        std::span<const std::pair<std::string_view, uint32_t>> names,
                        TextOutput& out) {
  std::span<const uint32_t> last;
  std::vector<size_t> ends = {line.size()};
  for (const auto& [stack, weight] : sums) {
    const size_t shared = std::ranges::mismatch(stack, last).in1 - stack.begin();
    last = stack;
    ends.resize(shared + 1);
    line.resize(ends.back());
    for (const uint32_t place : stack.subspan(shared))
      ends.push_back((line.append(names[place].first) += ';').size());
    out.text().append(line).back() = ' ';
    AppendNumber(out.text(), weight);
    out.text() += '\n';
    RETURN_IF_ERROR(out.FlushIfFull());
  }
  return absl::OkStatus();
}

}  // namespace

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
  std::vector<uint32_t> place_of(names.size());
  for (uint32_t place = 0; place < names.size(); ++place) place_of[names[place].second] = place;

  const Roots roots = RootsOf(header, weights_);
  for (const auto& [root, event] : roots) {
    std::vector<StackSums::Sum> sums;
    for (Weights& weights : weights_) {
      for (const StackSums::Sum& sum : weights[event].sums()) {
        for (uint32_t& code : sum.stack) code = place_of[code];
        sums.push_back(sum);
      }
    }
    SortAndMerge(sums);
    RETURN_IF_ERROR(WriteLines(roots.size() > 1 ? root + ';' : "", sums, names, out));
  }
  return absl::OkStatus();
}

std::unique_ptr<SamplePrinter> MakeFoldedPrinter(Symbolizer& symbolizer, FoldedStacks& stacks) {
  return std::make_unique<FoldedPrinter>(symbolizer, stacks);
}

}  // namespace truestack
