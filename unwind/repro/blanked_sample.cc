#include "unwind/repro/blanked_sample.h"

#include <algorithm>
#include <span>

#include "unwind/engine/walk/user_state.h"

// Words are chosen by what they hold, and not by whether the engine reads them. It reads saved
// registers, which hold data, and a mended unwinder will read slots that this one never reached.
namespace truestack {
namespace {

// A frame pointer may have been popped, or lead to a frame that the dump does not reach.
constexpr uint64_t kBelowDump = 4096;
constexpr uint64_t kAboveDump = 1 << 20;

// Unwinders take a zero for the end of the stack, so it would turn one that reads data and goes
// wrong into one that stops or claims to be complete. Where one may look, data becomes one of
// these. Neither is in any mapping, and each is on the same side of SP as the word that it
// replaces.
constexpr uint64_t kLowStandIn = 0x5a8;
constexpr uint64_t kHighStandIn32 = 0xffffe5a8;
constexpr uint64_t kHighStandIn64 = 0x5a5a5a5a5a5ae5a8;
// An unwinder with no table looks this many words around where SP or a frame pointer points.
constexpr uint64_t kGuessedWords = 4;

// A register, an entry of the callchain, or a slot of the stack.
struct Word {
  size_t offset;  // In BlankedSample::storage.
  size_t size;
  uint64_t value;
  std::optional<uint64_t> slot;  // Its address, if it is on the stack.
  uint64_t blank = 0;
};

struct Walk {
  Stop stop;
  std::vector<std::tuple<uint64_t, Method, bool>> frames;

  bool operator==(const Walk&) const = default;
};

bool HaveSameVerdict(const Walk& a, const Walk& b) {
  return a.frames == b.frames && (a.stop == Stop::kOutermost) == (b.stop == Stop::kOutermost);
}

class Blanking {
 public:
  Blanking(std::deque<Unwinder>& engines, PlaceCache& places, const Task& task,
           const perf::Sample& sample, std::endian order)
      : engines_(engines),
        places_(places),
        task_(task),
        sample_(sample),
        order_(order),
        word_size_(task.arch != nullptr                  ? task.arch->word_size
                   : sample.register_abi == perf::kAbi32 ? 4
                                                         : 8) {
    if (task.arch != nullptr) ReadRegisters(sample, *task.arch, registers_);
    if (task.arch != nullptr && registers_.Has(task.arch->sp)) sp_ = registers_[task.arch->sp];
    CopySample();
  }

  BlankedSample Run(const std::set<uint64_t>& true_addresses) && {
    walks_ = WalkAndNoteReads();
    CutDumpAtFile();
    std::vector<Word> data;
    for (const Word& word : SplitIntoWords()) {
      if (IsCode(word, true_addresses) || MayPointAtFrame(word.value)) {
        Keep(word);
      } else if (word.value != 0) {
        data.push_back(word);
      }
    }
    for (Word& word : data) word.blank = MayBeRead(word) ? StandInFor(word) : 0;
    BlankAllThatCanBe(data);
    return std::move(result_);
  }

 private:
  void CopySample() {
    result_.storage = std::make_unique<std::string>();
    std::string& storage = *result_.storage;
    for (const Bytes part : {sample_.registers.bytes(), sample_.callchain.bytes(), sample_.stack})
      storage.append(AsText(part));
    ByteReader in(AsBytes(storage));
    result_.sample = sample_;
    result_.sample.registers = {in.Take(sample_.registers.bytes().size()), order_};
    result_.sample.callchain = {in.Take(sample_.callchain.bytes().size()), order_};
    result_.sample.stack = in.Rest();
    result_.sample.later_fields = {};
  }

  // A dump may run off the top of the stack into a file that is mapped just above it. Peers then
  // read that file's tables from the dump, and would find them blank.
  void CutDumpAtFile() {
    if (!sp_) return;
    const auto above = task_.user.by_end().upper_bound(*sp_);
    if (above == task_.user.by_end().end() || !above->second.module->names_file()) return;
    const uint64_t size = above->second.start - above->second.file_offset - *sp_;
    const Bytes whole = result_.sample.stack;
    if (size == 0 || size >= whole.size()) return;
    result_.sample.stack = whole.first(size);
    if (WalkAll() != walks_) result_.sample.stack = whole;
  }

  std::vector<Word> SplitIntoWords() const {
    std::vector<Word> words;
    for (size_t index = 0; index < sample_.registers.size(); ++index)
      words.push_back({index * 8, 8, sample_.registers[index]});
    // A kernel that follows a false frame pointer copies data into its chain.
    const size_t chain = sample_.registers.bytes().size();
    const ChainPart user = sample_.converted != 0 ? ChainPart() : SplitChain(sample_).user;
    for (size_t index = user.begin; index < user.end; ++index)
      words.push_back({chain + index * 8, 8, sample_.callchain[index]});
    // SP need not be aligned, though the callers' frames are.
    const size_t stack = chain + sample_.callchain.bytes().size();
    for (ByteReader in(result_.sample.stack, order_); !in.done();) {
      const size_t at = in.position();
      const uint64_t slot = sp_.value_or(0) + at;
      const size_t size = std::min<size_t>(word_size_ - slot % word_size_, in.remaining());
      words.push_back({stack + at, size, TakeValue(in, size), slot});
    }
    return words;
  }

  uint64_t TakeValue(ByteReader& in, size_t size) const {
    uint64_t value = 0;
    for (size_t index = 0; index < size; ++index)
      value |= uint64_t{in.U8()} << ShiftOf(index, size);
    return value;
  }

  void Put(const Word& word, uint64_t value) {
    for (size_t index = 0; index < word.size; ++index)
      (*result_.storage)[word.offset + index] =
          static_cast<char>(value >> ShiftOf(index, word.size));
  }

  size_t ShiftOf(size_t index, size_t size) const {
    return 8 * (order_ == std::endian::little ? index : size - 1 - index);
  }

  uint64_t AsCode(uint64_t value) const {
    return task_.arch == nullptr ? value : value & task_.user.ReturnAddressMask(*task_.arch);
  }

  bool IsInMapping(uint64_t value) const {
    return (word_size_ == 8 || value <= UINT32_MAX) && task_.user.Find(AsCode(value)) != nullptr;
  }

  // Not every number that lies in a mapping will do: in a 32-bit process, text and counts may.
  bool IsCode(const Word& word, const std::set<uint64_t>& true_addresses) {
    if (!IsInMapping(word.value)) return false;
    if (task_.arch == nullptr) return true;
    const Architecture& arch = *task_.arch;
    const Place& place = places_.Find(task_.user, arch, word.value, /*is_return_address=*/true);
    // Above a signal's trampoline is the PC that it interrupted, which follows no call.
    has_met_trampoline_ |= place.is_trampoline;
    const auto is_in = [&](int reg) {
      return registers_.Has(reg) && registers_[reg] == word.value;
    };
    return place.may_be_return_address || has_met_trampoline_ || is_in(arch.pc) ||
           (arch.has_lr() && is_in(arch.lr)) || true_addresses.contains(AsCode(word.value));
  }

  bool IsNearDump(uint64_t value) const {
    return sp_ && value - (*sp_ - kBelowDump) < kBelowDump + sample_.stack.size() + kAboveDump;
  }

  bool MayPointAtFrame(uint64_t value) const {
    return value == sp_ || (value % word_size_ == 0 && IsNearDump(value));
  }

  void Keep(const Word& word) {
    if (word.slot) result_.stack_bytes += word.size;
    if (IsInMapping(word.value)) {
      result_.code_addresses.push_back(AsCode(word.value));
    } else if (IsNearDump(word.value)) {
      targets_.insert(word.value);
    } else {
      ++result_.other_words;
    }
  }

  // The rest becomes zeros, as even which words are zero can tell a secret.
  bool MayBeRead(const Word& word) const {
    if (!word.slot) return true;
    const auto has_within = [&](const std::set<uint64_t>& addresses, uint64_t distance) {
      const auto next = addresses.lower_bound(*word.slot - std::min(*word.slot, distance));
      return next != addresses.end() && *next <= *word.slot + distance;
    };
    return has_within(reads_, word_size_ - 1) || has_within(targets_, kGuessedWords * word_size_);
  }

  uint64_t StandInFor(const Word& word) const {
    if (word.value < sp_.value_or(0)) return kLowStandIn;
    return word_size_ == 8 ? kHighStandIn64 : kHighStandIn32;
  }

  // Nearly always the first try takes them all.
  void BlankAllThatCanBe(std::span<const Word> words) {
    for (const Word& word : words) Put(word, word.blank);
    if (WalkAll() == walks_) return;
    if (words.size() == 1) return BlankOrKeep(words.front());
    for (const Word& word : words) Put(word, word.value);
    BlankAllThatCanBe(words.first(words.size() / 2));
    BlankAllThatCanBe(words.subspan(words.size() / 2));
  }

  void BlankOrKeep(const Word& word) {
    Put(word, StandInFor(word));
    std::vector<Walk> walks = WalkAll();
    // Data is not worth giving away for the reason why a walk with fewer methods goes no further.
    const bool may_be_data = !IsInMapping(word.value) && !IsNearDump(word.value);
    if (walks == walks_ || (may_be_data && walks.front() == walks_.front() &&
                            std::ranges::equal(walks, walks_, HaveSameVerdict))) {
      walks_ = std::move(walks);
    } else {
      Put(word, word.value);
      Keep(word);
    }
  }

  Walk WalkWith(Unwinder& engine, std::vector<WalkStep>* steps) {
    engine.Unwind(task_, result_.sample, stack_, steps);
    Walk walk = {stack_.stop};
    for (const Frame& frame : stack_.frames)
      walk.frames.emplace_back(frame.address, frame.method, frame.after_gap);
    return walk;
  }

  std::vector<Walk> WalkAndNoteReads() {
    std::vector<Walk> walks;
    std::vector<WalkStep> steps;
    for (Unwinder& engine : engines_) {
      walks.push_back(WalkWith(engine, &steps));
      for (const Frame& frame : stack_.frames) {
        if (IsInMapping(frame.address)) result_.walked.insert(frame.address);
      }
      for (const WalkStep& step : steps) {
        for (const StackRead& read : step.reads) reads_.insert(read.address);
      }
    }
    return walks;
  }

  std::vector<Walk> WalkAll() {
    std::vector<Walk> walks;
    for (Unwinder& engine : engines_) walks.push_back(WalkWith(engine, nullptr));
    return walks;
  }

  std::deque<Unwinder>& engines_;
  PlaceCache& places_;
  const Task& task_;
  const perf::Sample& sample_;
  const std::endian order_;
  const uint64_t word_size_;
  Registers registers_{};
  std::optional<uint64_t> sp_;

  BlankedSample result_;
  std::vector<Walk> walks_;     // To be kept the same. The first has all methods.
  std::set<uint64_t> reads_;    // The slots that they read.
  std::set<uint64_t> targets_;  // Of the pointers into the stack.
  bool has_met_trampoline_ = false;
  Stack stack_;
};

}  // namespace

Blanker::Blanker() {
  using enum Method;
  for (const MethodSet methods :
       {MethodSet::All(), MethodSet{kCfi}, MethodSet::Tables(), MethodSet{kCode, kSignal},
        MethodSet{kFramePointer}, MethodSet{kFramePointer, kLinkRegister, kInferred}}) {
    engines_.emplace_back(EngineOptions{.methods = methods});
  }
  // These believe the tables, as most peers do, and so read the same slots where a table is wrong.
  for (const MethodSet methods : {MethodSet::Tables(), MethodSet{kExidx, kSignal},
                                  MethodSet{kCfi, kExidx, kSignal, kFramePointer, kLinkRegister}}) {
    engines_.emplace_back(EngineOptions{.methods = methods, .reads_code = false});
  }
}

BlankedSample Blanker::Blank(const Task& task, const perf::Sample& sample, std::endian order,
                             const std::set<uint64_t>& true_addresses) {
  return Blanking(engines_, places_, task, sample, order).Run(true_addresses);
}

}  // namespace truestack
