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

// Writes a line for each stack of the trees, in the order of their names.
class LineWriter {
 public:
  explicit LineWriter(const absl::node_hash_map<std::string, uint32_t>& numbers)
      : names_(numbers.begin(), numbers.end()), rank_of_(names_.size()) {
    std::ranges::sort(names_);
    for (uint32_t rank = 0; rank < names_.size(); ++rank) rank_of_[names_[rank].second] = rank;
  }

  absl::Status Write(std::string line, std::span<const StackTree* const> trees, TextOutput& out) {
    std::vector<Branch> alike;
    for (const StackTree* tree : trees) alike.push_back({0, 0, tree, &(*tree)[StackTree::kRoot]});
    for (QueueChildren(alike, line.size()); !pending_.empty(); QueueChildren(alike, line.size())) {
      const Branch next = pending_.back();
      uint64_t weight = 0;
      for (alike.clear(); !pending_.empty() && pending_.back().rank == next.rank &&
                          pending_.back().line_size == next.line_size;
           pending_.pop_back()) {
        const Branch& branch = alike.emplace_back(pending_.back());
        AddWeight(weight, branch.tree->WeightOf(*branch.node));
      }
      line.resize(next.line_size);
      line.append(names_[next.rank].first) += ';';
      if (weight == 0) continue;
      out.text().append(line).back() = ' ';
      AppendNumber(out.text(), weight);
      out.text() += '\n';
      RETURN_IF_ERROR(out.FlushIfFull());
    }
    return absl::OkStatus();
  }

 private:
  struct Branch {
    uint32_t rank;
    size_t line_size;  // Before its name. Of those that wait, only siblings have the same.
    const StackTree* tree;
    const StackTree::Node* node;
  };

  void QueueChildren(std::span<const Branch> parents, size_t line_size) {
    const size_t first = pending_.size();
    for (const Branch& parent : parents) {
      for (uint32_t index = parent.node->first_child; index != StackTree::kNone;) {
        const StackTree::Node& child = (*parent.tree)[index];
        pending_.push_back({rank_of_[child.label], line_size, parent.tree, &child});
        index = child.next_sibling;
      }
    }
    if (pending_.size() > first + 1)
      std::ranges::sort(std::span(pending_).subspan(first), std::greater(), &Branch::rank);
  }

  std::vector<std::pair<std::string_view, uint32_t>> names_;  // By rank, with their codes.
  std::vector<uint32_t> rank_of_;
  std::vector<Branch> pending_;  // The next is last.
};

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
  LineWriter writer(numbers_);
  const Roots roots = RootsOf(header, weights_);
  for (const auto& [root, event] : roots) {
    std::vector<const StackTree*> trees;
    for (Weights& weights : weights_) trees.push_back(&weights[event]);
    RETURN_IF_ERROR(writer.Write(roots.size() > 1 ? root + ';' : "", trees, out));
  }
  return absl::OkStatus();
}

std::unique_ptr<SamplePrinter> MakeFoldedPrinter(Symbolizer& symbolizer, FoldedStacks& stacks) {
  return std::make_unique<FoldedPrinter>(symbolizer, stacks);
}

}  // namespace truestack
