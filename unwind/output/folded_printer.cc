// `script --format folded`: adds up the events of each distinct stack, and prints nothing itself.
#include "unwind/output/folded_stacks.h"
#include "unwind/output/sample_printer.h"
#include "unwind/output/text_cache.h"

namespace truestack {
namespace {

// In frequency mode, a sample that has no period of its own is given the frequency, which counts
// nothing. A period of 0 would hide the sample.
uint64_t WeightOf(const perf::Sample& sample) {
  const bool is_known = (sample.event->sample_fields & perf::kSamplePeriod) ||
                        !(sample.event->flags & perf::kFlagFrequency);
  return is_known ? std::max<uint64_t>(sample.period, 1) : 1;
}

class FoldedPrinter final : public SamplePrinter {
 public:
  FoldedPrinter(Symbolizer& symbolizer, FoldedStacks& stacks)
      : symbolizer_(symbolizer), stacks_(stacks), weights_(stacks.NewWeights()) {}

  void Print(const UnwoundSample& sample, std::string&) override {
    stack_ = threads_.Get(sample.task.name, [&] { return stacks_.CodeOf(sample.task.name); });
    for (auto frame = sample.stack.frames.rbegin(); frame != sample.stack.frames.rend(); ++frame) {
      stack_ += frames_.Get(sample, *frame, 0,
                            [this](const CodeLocation& location) { return CodesAt(location); });
    }
    if (sample.sample.counts.empty())
      weights_.Add(*sample.sample.event, stack_, WeightOf(sample.sample));
    for (const auto& [event, count] : sample.sample.counts) {
      if (count != 0) weights_.Add(*event, stack_, count);
    }
  }

 private:
  std::string CodesAt(const CodeLocation& location) {
    const auto describe = [&] { return CodesOf(symbolizer_.Describe(location)); };
    const FunctionSymbol* function = symbolizer_.SoleFunctionAt(location);
    return function == nullptr ? describe() : functions_.Get(function, describe);
  }

  std::string CodesOf(const Symbolized& code) {
    std::string name = code.symbol;
    if (name.empty())
      name = code.module.empty() ? "unknown" : code.module.substr(code.module.rfind('/') + 1);
    if (code.symbol.empty() && !name.starts_with('[')) name = '[' + name + ']';
    std::string inlined;
    for (const InlinedCall& call : code.place.inlined)
      inlined.insert(0, stacks_.CodeOf(call.function));
    return stacks_.CodeOf(name) + inlined;
  }

  Symbolizer& symbolizer_;
  FoldedStacks& stacks_;
  FoldedStacks::Weights& weights_;
  FrameTexts frames_;
  NameTexts threads_;
  TextCache<const FunctionSymbol*> functions_;
  std::string stack_;
};

}  // namespace

std::unique_ptr<SamplePrinter> MakeFoldedPrinter(Symbolizer& symbolizer, FoldedStacks& stacks) {
  return std::make_unique<FoldedPrinter>(symbolizer, stacks);
}

}  // namespace truestack
