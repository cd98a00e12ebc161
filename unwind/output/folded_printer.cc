// `script --format folded`: one line for each distinct stack, with its count of samples.
#include <algorithm>

#include "tools/libraries/status_macros.h"
#include "unwind/arch/byte_writer.h"
#include "unwind/output/escape.h"
#include "unwind/output/sample_printer.h"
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

class FoldedPrinter final : public SamplePrinter {
 public:
  explicit FoldedPrinter(Symbolizer& symbolizer) : symbolizer_(symbolizer) {}

  void Print(const UnwoundSample& sample, std::string&) override {
    const std::string& event = sample.sample.event->name;
    stack_ = roots_.Get(event, [&] { return Intern(event); });
    has_several_events_ |= !counts_.empty() && stack_ != last_event_;
    last_event_ = stack_;
    stack_ += roots_.Get(std::string(sample.task.name), [&] { return Intern(sample.task.name); });
    for (auto frame = sample.stack.frames.rbegin(); frame != sample.stack.frames.rend(); ++frame) {
      const CodeLocation location = sample.LocationOf(*frame);
      stack_ += frames_.Get({location}, [&] { return InternAll(symbolizer_.Describe(location)); });
    }
    ++counts_[stack_];
  }

  absl::Status Finish(TextOutput& out) override {
    std::vector<std::pair<std::vector<const std::string*>, uint64_t>> stacks;
    for (const auto& [stack, count] : counts_) stacks.emplace_back(NamesIn(stack), count);
    std::sort(stacks.begin(), stacks.end(), [](const auto& a, const auto& b) {
      return std::lexicographical_compare(
          a.first.begin(), a.first.end(), b.first.begin(), b.first.end(),
          [](const auto* x, const auto* y) { return x != y && *x < *y; });
    });
    for (const auto& [names, count] : stacks) {
      for (const std::string* name : names) out.text().append(*name) += ';';
      out.text().back() = ' ';
      out.text().append(std::to_string(count)) += '\n';
      RETURN_IF_ERROR(out.FlushIfFull());
    }
    return out.Flush();
  }

 private:
  // A stack is held as the 32-bit numbers of its names, outermost first, in a string.
  std::string Intern(std::string_view name) {
    const auto [entry, is_new] = numbers_.try_emplace(FoldedName(name), names_.size());
    if (is_new) names_.push_back(&entry->first);
    return std::string(AsText(ByteWriter().U32(entry->second).bytes()));
  }

  std::string InternAll(const Symbolized& code) {
    std::string name = code.symbol;
    if (name.empty())
      name = code.module.empty() ? "unknown" : code.module.substr(code.module.rfind('/') + 1);
    if (code.symbol.empty() && !name.starts_with('[')) name = '[' + name + ']';
    std::string inlined;
    for (const InlinedCall& call : code.place.inlined) inlined.insert(0, Intern(call.function));
    return Intern(name) + inlined;
  }

  std::vector<const std::string*> NamesIn(const std::string& stack) const {
    ByteReader in(AsBytes(stack));
    // Counts of different events must not add up, so each then has a root of its own.
    if (!has_several_events_) in.U32();
    std::vector<const std::string*> names;
    while (!in.done()) names.push_back(names_[in.U32()]);
    return names;
  }

  Symbolizer& symbolizer_;
  FrameTexts frames_;
  NameTexts roots_;
  absl::node_hash_map<std::string, uint32_t> numbers_;
  std::vector<const std::string*> names_;
  std::string last_event_;
  bool has_several_events_ = false;
  absl::flat_hash_map<std::string, uint64_t> counts_;
  std::string stack_;
};

}  // namespace

std::unique_ptr<SamplePrinter> MakeFoldedPrinter(Symbolizer& symbolizer) {
  return std::make_unique<FoldedPrinter>(symbolizer);
}

}  // namespace truestack
