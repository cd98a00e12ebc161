#include "unwind/engine/testing/test_program.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <cctype>
#include <deque>
#include <map>

#include "unwind/engine/walk/place_cache.h"
#include "unwind/engine/walk/stack_joiner.h"
#include "unwind/engine/walk/unwinder.h"
#include "unwind/explain/rule_text.h"
#include "unwind/io/byte_writer.h"

namespace truestack {
namespace {

constexpr std::string_view kProgramPath = "/program";
constexpr uint64_t kSampledSp = 0x70000000;
constexpr uint64_t kMappingSize = 0x800;

struct Question {
  explicit Question(std::string_view text) {
    for (std::string& word : WordsOf(text)) {
      if (word == "return") {
        is_return_address = true;
      } else if (word == "checked") {
        is_checked = true;
      } else if (word == "links") {
        wants_links = true;
      } else if (word == "why") {
        wants_evidence = true;
      } else if (word == "no-decoder") {
        options.reads_code = false;
      } else if (word.starts_with("methods=")) {
        std::ranges::replace(word, '+', ',');
        options.methods = MethodSet::Parse(word.substr(word.find('=') + 1)).value();
      } else {
        ADD_FAILURE() << "no question has the word " << word;
      }
    }
  }

  bool is_return_address = false;
  bool is_checked = false;
  bool wants_links = false;
  bool wants_evidence = false;
  EngineOptions options;
};

std::string AnswerOf(EvidenceSet evidence) {
  return evidence == EvidenceSet() ? "nothing"
                                   : fmt::format("{}", fmt::join(evidence.Names(), ", "));
}

std::string AnswerOf(const Rule& rule, const Architecture& arch) {
  if (rule.stop) return RuleText(rule, arch);
  return fmt::format("{}{}{}: {}", NameOf(rule.method), rule.is_signal_frame ? ", interrupted" : "",
                     rule.may_be_overwritten ? ", overwritten" : "", RuleText(rule, arch));
}

std::string AnswerOf(const FrameLinks& links) {
  if (links.is_outermost) return "no caller";
  const std::map<FrameLinks::FramePointer, std::string> names = {
      {FrameLinks::kUnknown, "unknown"},
      {FrameLinks::kOwnRecord, "own record"},
      {FrameLinks::kInherited, "inherited"},
      {FrameLinks::kOtherUse, "other use"}};
  std::string text = names.at(links.frame_pointer);
  if (links.has_leaf_record) text += ", leaf record";
  if (links.lacks_return_address) text += ", ra not stored";
  if (links.return_address_in_lr) text += ", ra in lr";
  if (links.cfa_from_sp) text += fmt::format(", cfa = sp{:+}", *links.cfa_from_sp);
  if (links.cfa_from_fp) text += fmt::format(", cfa = fp{:+}", *links.cfa_from_fp);
  return text;
}

}  // namespace

class TestProgram::Process : public ModuleFinder {
 public:
  Process(const Architecture& arch, Listing listing) : arch_(arch), listing_(std::move(listing)) {
    const Module& program = modules_.emplace_back(ModuleIdentity{std::string(kProgramPath)}, *this);
    for (const ElfFile::Segment& segment : program.file()->segments()) {
      const uint64_t start = segment.loaded.address;
      // A call may be the last instruction, and its return address must be mapped too.
      user_.Map({start, start + segment.memory_size + 1, segment.file_offset, &program});
    }
    for (const auto& [start, path] : listing_.other_mappings) {
      const Module& module = modules_.emplace_back(ModuleIdentity{path}, *this);
      user_.Map({start, start + kMappingSize, 0, &module});
    }
  }

  FoundFile FindFile(const Module& module) override {
    if (module.path() != kProgramPath) return {};
    return {FoundFile::kVerified, ElfFile::FromImage(module.path(), listing_.image).value()};
  }
  std::unique_ptr<ElfFile> FindDebugFile(const Module&) override { return nullptr; }
  std::unique_ptr<ElfFile> FindSharedDebugFile(const ElfFile&) override { return nullptr; }

  void CheckExpectations() const {
    for (const auto& [address, question, answer, line] : listing_.expectations) {
      EXPECT_EQ(Ask(address, Question(question)), answer)
          << fmt::format("{}=> on line {} of the listing, at {}", question, line, LabelOf(address));
    }
  }

  uint64_t ValueOf(const std::string& text) const {
    const size_t sign = std::min(text.size(), text.find_first_of("+-"));
    const std::string base = text.substr(0, sign);
    const uint64_t offset = sign == text.size() ? 0 : std::stoll(text.substr(sign), nullptr, 0);
    if (base == "sp") return kSampledSp + offset;
    if (std::isdigit(base[0]) != 0) return std::stoull(base, nullptr, 0) + offset;
    const auto label = std::ranges::find(listing_.labels, base, &Listing::Label::name);
    if (label != listing_.labels.end()) return label->address + offset;
    ADD_FAILURE() << "there is no label " << base;
    return 0;
  }

  std::string Ask(uint64_t address, const Question& question) const {
    PlaceCache places(question.options);
    Place& place = places.Find(user_, arch_, address, question.is_return_address);
    if (question.is_return_address && !place.may_be_return_address) return "follows no call";
    if (question.wants_links) {
      const FrameLinks& links = places.LinksOf(place);
      return question.wants_evidence ? AnswerOf(links.evidence) : AnswerOf(links);
    }
    const Rule& rule = question.is_checked ? places.CheckedRuleOf(place) : places.RuleOf(place);
    return question.wants_evidence ? AnswerOf(rule.evidence) : AnswerOf(rule, arch_);
  }

  std::string Walk(const TestSample& given, StackJoiner* joiner) const {
    perf::Event event = {.max_stack = static_cast<uint16_t>(given.max_stack)};
    event.may_add_caller = given.event == TestSample::kUprobe;
    if (given.event == TestSample::kBranchStack) event.branch_sample_type = perf::kBranchCallStack;
    if (given.event == TestSample::kUnwoundByPerf) event.flags = perf::kFlagMmapData;
    std::vector<uint64_t> registers;
    for (const auto& [number, value] : RegistersOf(given)) {
      event.user_registers |= Bit(number);
      registers.push_back(value);
    }
    ByteWriter dump(arch_.byte_order);
    for (const uint64_t word : ValuesOf(given.stack)) dump.Word(arch_.word_size, word);
    const std::vector<uint64_t> chain = ChainOf(given);
    const perf::Sample sample = {
        .event = &event,
        .cpu_mode = given.kernel.empty() ? perf::kMiscUser : perf::kMiscKernel,
        .ip = given.kernel.empty() ? PcOf(given) : ValuesOf(given.kernel).front(),
        .callchain = perf::Words(chain),
        .registers = perf::Words(registers),
        .stack = dump.bytes()};

    const AddressSpace kernel;
    const Task task = {"test", given.knows_architecture ? &arch_ : nullptr, user_, kernel};
    const EngineOptions options = Question(given.options).options;
    Stack stack;
    std::vector<WalkStep> steps;
    Unwinder full(options);
    full.Unwind(task, sample, stack, &steps);
    const std::string text = TextOf(stack);
    if (joiner != nullptr) joiner->Join(given.tid, task.arch, sample.stack, steps, stack);
    std::string joined = TextOf(stack);
    EvidenceSet used;
    for (const WalkStep& step : steps) used.Add(step.evidence);
    if (!given.why.empty()) {
      EXPECT_EQ(AnswerOf(used), given.why) << text;
    }
    Unwinder quick(options);
    for (const char* cache : {"cold", "warm"}) {
      quick.Unwind(task, sample, stack);
      EXPECT_EQ(TextOf(stack), text) << "the quick walk differs, with a " << cache << " cache";
    }
    return joined;
  }

 private:
  std::vector<uint64_t> ValuesOf(std::string_view text) const {
    std::vector<uint64_t> values;
    for (const std::string& word : WordsOf(text)) {
      const size_t star = word.find('*');
      values.insert(values.end(), star == std::string::npos ? 1 : std::stoul(word.substr(star + 1)),
                    ValueOf(word.substr(0, star)));
    }
    return values;
  }

  uint64_t PcOf(const TestSample& sample) const {
    return ValueOf(sample.pc) & arch_.code_address_mask;
  }

  // By perf's numbers.
  std::map<int, uint64_t> RegistersOf(const TestSample& sample) const {
    if (sample.registers.empty() && sample.stack.empty()) return {};
    std::map<int, uint64_t> values = {{arch_.DwarfRegister(arch_.pc).perf, PcOf(sample)},
                                      {arch_.DwarfRegister(arch_.sp).perf, kSampledSp}};
    for (const std::string& word : WordsOf(sample.registers)) {
      const size_t equals = word.find('=');
      values[RegisterNamed(arch_, word.substr(0, equals)).perf] = ValueOf(word.substr(equals + 1));
    }
    return values;
  }

  std::vector<uint64_t> ChainOf(const TestSample& sample) const {
    std::vector<uint64_t> chain = ValuesOf(sample.kernel);
    if (!chain.empty()) chain.insert(chain.begin(), perf::kContextKernel);
    if (sample.pc.empty() || !sample.stack.empty()) return chain;
    chain.insert(chain.end(), {perf::kContextUser, PcOf(sample)});
    for (const uint64_t link : ValuesOf(sample.chain)) chain.push_back(link);
    return chain;
  }

  // Of two labels at one address, the first ends a function and the second starts the next.
  std::string LabelOf(uint64_t address, bool is_return_address = false) const {
    const Listing::Label* nearest = nullptr;
    uint64_t least = kMappingSize;
    for (const Listing::Label& label : listing_.labels) {
      const uint64_t distance =
          (address & arch_.code_address_mask) - (label.address & arch_.code_address_mask);
      if (distance > least || (distance == least && is_return_address)) continue;
      nearest = &label;
      least = distance;
    }
    if (nearest == nullptr) return fmt::format("{:#x}", address);
    return least == 0 ? nearest->name : fmt::format("{}+{}", nearest->name, least);
  }

  std::string TextOf(const Frame& frame) const {
    std::string text = frame.after_gap ? "gap " : "";
    if (frame.method != Method::kSample) {
      const bool is_pc = !frame.is_return_address && frame.has_address();
      text += fmt::format("{} {}", NameOf(frame.method), is_pc ? "at " : "");
    }
    return text + LabelOf(frame.address, frame.is_return_address);
  }

  // A frame that repeats is shown once, with *N.
  std::string TextOf(const Stack& stack) const {
    std::vector<std::pair<std::string, int>> runs;
    for (const Frame& frame : stack.frames) {
      std::string text = TextOf(frame);
      if (runs.empty() || runs.back().first != text) runs.emplace_back(std::move(text), 0);
      ++runs.back().second;
    }
    std::string text;
    for (const auto& [frame, count] : runs) {
      text += (text.empty() ? "" : ", ") + frame;
      if (count > 1) text += fmt::format("*{}", count);
    }
    return fmt::format("{}; {}", text, NameOf(stack.stop));
  }

  const Architecture& arch_;
  const Listing listing_;
  std::deque<Module> modules_;
  AddressSpace user_;
};

TestProgram::TestProgram(std::string_view arch, std::string_view listing, Symbols symbols) {
  const Architecture& described = *ArchitectureNamed(arch);
  process_ = std::make_unique<Process>(described, ReadListing(described, listing, symbols));
  process_->CheckExpectations();
}

TestProgram::~TestProgram() = default;

std::string TestProgram::Ask(std::string_view where, std::string_view question) const {
  return process_->Ask(process_->ValueOf(std::string(where)), Question(question));
}

std::string TestProgram::Walk(const TestSample& sample, StackJoiner* joiner) const {
  return process_->Walk(sample, joiner);
}

void ExpectRules(std::string_view arch, std::string_view listing) {
  const TestProgram program(arch, listing);
}

void ExpectRulesEvenIfStripped(std::string_view arch, std::string_view listing) {
  ExpectRules(arch, listing);
  SCOPED_TRACE("stripped");
  const TestProgram program(arch, listing, Symbols::kStripped);
}

}  // namespace truestack
