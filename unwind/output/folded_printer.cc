// `script --format folded`: counts the samples of each distinct stack, and prints nothing itself.
#include "unwind/output/folded_stacks.h"
#include "unwind/output/sample_printer.h"
#include "unwind/output/text_cache.h"

namespace truestack {
namespace {

class FoldedPrinter final : public SamplePrinter {
 public:
  FoldedPrinter(Symbolizer& symbolizer, FoldedStacks& stacks)
      : symbolizer_(symbolizer), stacks_(stacks), counts_(stacks.NewCounts()) {}

  void Print(const UnwoundSample& sample, std::string&) override {
    stack_.clear();
    for (const std::string_view root :
         {std::string_view(sample.sample.event->name), sample.task.name})
      stack_ += roots_.Get(root, [&] { return stacks_.CodeOf(root); });
    for (auto frame = sample.stack.frames.rbegin(); frame != sample.stack.frames.rend(); ++frame) {
      stack_ += frames_.Get(sample, *frame, 0,
                            [this](const CodeLocation& location) { return CodesAt(location); });
    }
    ++counts_[stack_];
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
  FoldedStacks::Counts& counts_;
  FrameTexts frames_;
  NameTexts roots_;
  TextCache<const FunctionSymbol*> functions_;
  std::string stack_;
};

}  // namespace

std::unique_ptr<SamplePrinter> MakeFoldedPrinter(Symbolizer& symbolizer, FoldedStacks& stacks) {
  return std::make_unique<FoldedPrinter>(symbolizer, stacks);
}

}  // namespace truestack
