#include "golden/check/blame/mismatch.h"

#include <fmt/format.h>

#include <algorithm>

#include "golden/check/blame/code_index.h"
#include "unwind/output/escape.h"
#include "unwind/symbols/frame_name.h"

namespace truestack {
namespace {

constexpr size_t kMaxRows = 24;

// With neither frame, it stands for rows that are left out.
struct Pair {
  const TrueFrame* truth = nullptr;
  const Frame* unwound = nullptr;
  bool agrees = false;
  bool is_unadmitted = false;  // The true frame is missing, and the unwinder did not say so.
};

// The alignment that the verdict rests on, as far as the frames are true.
Alignment AlignmentOf(const GradedSample& sample) {
  Alignment whole =
      AlignInOrder(sample.truth, sample.stack, AlignAsAdmitted(sample.truth, sample.stack));
  if (whole.size() == sample.stack.frames.size()) return whole;
  return AlignInOrder(sample.truth, sample.stack);
}

std::vector<Pair> Align(const GradedSample& sample) {
  const TrueFrames& truth = sample.truth.frames;
  const std::vector<Frame>& frames = sample.stack.frames;
  const Alignment alignment = AlignmentOf(sample);
  std::vector<Pair> pairs;
  auto next = truth.begin();
  // The truth may be far deeper than the stack, so a long run of missing frames is cut here.
  const auto skip_to = [&](auto end, bool is_admitted) {
    const bool is_unadmitted = !is_admitted && sample.verdict == Verdict::kSilent;
    for (size_t rows = 0; next != end; ++next, ++rows) {
      if (rows == kMaxRows && end - next > 1) {
        pairs.emplace_back();
        next = end - 1;
      }
      pairs.push_back({.truth = &*next, .is_unadmitted = is_unadmitted});
    }
  };
  for (size_t index = 0; index < frames.size(); ++index) {
    const Frame& frame = frames[index];
    const auto found = index < alignment.size()
                           ? truth.begin() + alignment[index]
                           : std::find_if(next, truth.end(), [&](const TrueFrame& candidate) {
                               return Matches(frame, candidate);
                             });
    if (found != truth.end()) skip_to(found, AdmitsGap(frame));
    pairs.push_back({next == truth.end() ? nullptr : &*next++, &frame, found != truth.end()});
  }
  skip_to(truth.end(), sample.stack.stop != Stop::kOutermost);
  return pairs;
}

// Such as "main+0x1c" or, with no symbol, "libc.so.6@0x27249".
std::string DescribeAddress(const AddressSpace& space, uint64_t address, bool is_return_address) {
  const Mapping* mapping = space.Find(address);
  if (mapping == nullptr) return fmt::format("{:#x}", address);
  const uint64_t before = is_return_address ? 1 : 0;
  const uint64_t offset = mapping->OffsetOf(address);
  if (const std::optional<FrameName> name = NameAt(mapping->module, offset - before))
    return fmt::format("{}+{:#x}", Printable(Demangle(name->symbol)), name->offset + before);
  // As objdump shows it.
  const ElfFile* file = mapping->module->file();
  const std::string_view path = mapping->module->path();
  return fmt::format("{}@{:#x}", Printable(path.substr(path.rfind('/') + 1)),
                     file == nullptr ? offset : file->AddressOfOffset(offset).value_or(offset));
}

ChainRow Describe(const GradedSample& sample, const Pair& pair) {
  if (pair.truth == nullptr && pair.unwound == nullptr) return {"...", "  ..."};
  const AddressSpace& space = sample.task.user;
  ChainRow row = {"", pair.is_unadmitted ? "- (missing) without saying so" : "- (missing)"};
  if (const TrueFrame* frame = pair.truth)
    row.truth = DescribeAddress(space, frame->address, frame->kind == TrueFrameKind::kReturn);
  if (const Frame* frame = pair.unwound) {
    row.unwound = fmt::format("{} {}", pair.agrees ? ' ' : '!',
                              DescribeAddress(space, frame->address, frame->is_return_address));
    if (!sample.from_peer) row.unwound += fmt::format(" [{}]", NameOf(frame->method));
  }
  return row;
}

std::string Disassemble(const AddressSpace& space, uint64_t pc) {
  const Mapping* mapping = space.Find(pc);
  const ElfFile* file = mapping == nullptr ? nullptr : mapping->module->file();
  const std::optional<uint64_t> address =
      file == nullptr ? std::nullopt : file->AddressOfOffset(mapping->OffsetOf(pc));
  if (!address) return std::string(kNoCode);
  const FunctionSymbol* function = mapping->module->symbols().Find(*address);
  return Disassembler().Text(*file, *address,
                             function == nullptr ? std::nullopt : std::optional(function->thumb));
}

}  // namespace

std::vector<ChainRow> SideBySide(const GradedSample& sample) {
  std::vector<Pair> pairs = Align(sample);
  auto differs = std::ranges::find_if(pairs, &Pair::is_unadmitted);
  if (differs == pairs.end()) differs = std::ranges::find(pairs, false, &Pair::agrees);
  if (pairs.size() > kMaxRows && differs - pairs.begin() > 12)
    *pairs.erase(pairs.begin() + 4, differs - 5) = {};
  if (pairs.size() > kMaxRows) *pairs.erase(pairs.begin() + kMaxRows, pairs.end() - 1) = {};
  std::vector<ChainRow> rows;
  rows.reserve(pairs.size());
  for (const Pair& pair : pairs) rows.push_back(Describe(sample, pair));
  return rows;
}

std::string DescribeMismatch(const GradedSample& sample) {
  const uint64_t pc = sample.truth.frames.front().address;
  std::string text =
      fmt::format("sample {} is {} at {}: {}\n", sample.number, NameOf(sample.verdict),
                  DescribeAddress(sample.task.user, pc, false), Disassemble(sample.task.user, pc));
  std::vector<ChainRow> rows = SideBySide(sample);
  rows.insert(rows.begin(), {"truth", "  " + Printable(sample.unwinder)});
  size_t width = 0;
  for (const ChainRow& row : rows) width = std::max(width, row.truth.size());
  for (const auto& [left, right] : rows) text += fmt::format("    {:{}}  {}\n", left, width, right);
  if (!sample.accident.empty()) return text + fmt::format("    {}\n", sample.accident);
  if (sample.from_peer) return text;
  return text + fmt::format("    the engine stopped: {}\n", NameOf(sample.stack.stop));
}

}  // namespace truestack
