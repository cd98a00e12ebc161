#include "generators/random_programs/random_program.h"

#include <fmt/format.h>

#include <algorithm>
#include <vector>

#include "generators/random_programs/snippets.h"

namespace truestack {
namespace {

// A function calls only earlier ones, and only those within these limits. With its own snippets and
// what the C library adds, its stack then stays under 65,528 bytes.
constexpr int kMaxCalleeCalls = 40;
constexpr int kMaxCalleeBytes = 26000;
constexpr int kMaxOwnBytes = 20000;
constexpr int kOrdinaryFrameBytes = 400;

struct Function {
  std::string name;
  int calls = 1;  // At most, in one run of it and its callees.
  int own_bytes = kOrdinaryFrameBytes;
  int callee_bytes = 0;

  int bytes() const { return own_bytes + callee_bytes; }
};

class ProgramWriter {
 public:
  explicit ProgramWriter(uint64_t seed) : dice_(seed), text_(Preamble()) {}

  std::string Write() {
    text_ += "\nstatic OPAQUE unsigned gen_leaf(unsigned x) { return x * 5 + 1; }\n";
    functions_.push_back({.name = "gen_leaf"});
    for (uint64_t count = 5 + dice_.Below(6); count > 0; --count) AddFunction();
    AddMain();
    return text_;
  }

 private:
  // One use of a snippet in a function.
  struct Use {
    const Snippet& snippet;
    Function& function;
    std::string id;
    uint64_t bytes;
  };

  void AddFunction() {
    Function function = {.name = fmt::format("gen_{}", functions_.size())};
    std::string body;
    for (uint64_t count = dice_.Below(4); count > 0; --count) {
      const Snippet& snippet = dice_.Pick(Statements());
      if (function.own_bytes + snippet.bytes <= kMaxOwnBytes) body += Place(snippet, function);
    }
    body += Place(dice_.Pick(Endings()), function);
    // Inlining would copy a large frame into its caller once for each call.
    const bool may_inline = function.own_bytes == kOrdinaryFrameBytes && dice_.OneIn(5);
    const std::string_view attributes = may_inline ? "inline" : dice_.Pick(Attributes());
    text_ += fmt::format("\nstatic {} unsigned {}(unsigned x) {{\n{}}}\n", attributes,
                         function.name, body);
    functions_.push_back(function);
  }

  // Eight arguments in a row take every way through a switch that opens a function.
  void AddMain() {
    text_ += "\nOPAQUE __attribute__((noreturn)) void gen_exit(void) { exit(0); }\n";
    text_ += "\nint main(void) {\n  for (volatile unsigned x = 0; x < 8; ++x) {\n";
    for (const Function& function : functions_)
      text_ += fmt::format("    sink = {}(x);\n", function.name);
    text_ += dice_.OneIn(2) ? "  }\n  gen_exit();\n}\n" : "  }\n  return 0;\n}\n";
  }

  // Writes out the snippet's helpers, and returns its statement.
  std::string Place(const Snippet& snippet, Function& function) {
    function.own_bytes += snippet.bytes;
    const Use use = {snippet, function, fmt::format("{}_{}", function.name, uses_++),
                     1 + dice_.Below(std::max(snippet.bytes, 1))};
    if (!snippet.helpers.empty()) text_ += "\n" + Expand(snippet.helpers, use) + "\n";
    return "  " + Expand(snippet.statement, use) + "\n";
  }

  std::string Expand(std::string_view pattern, const Use& use) {
    std::string text;
    for (size_t at = 0; (at = pattern.find('@')) != std::string_view::npos;) {
      const size_t end = pattern.find_first_not_of("ABCDEFGHIJKLMNOPQRSTUVWXYZ", at + 1);
      text += pattern.substr(0, at);
      text += Fill(pattern.substr(at, end - at), use);
      pattern.remove_prefix(end);
    }
    return text += pattern;
  }

  std::string Fill(std::string_view hole, const Use& use) {
    if (hole == "@CALL") return dice_.OneIn(6) ? "(x ^ sink)" : PickCallee(use) + "(x)";
    if (hole == "@TARGET") return PickCallee(use);
    if (hole == "@FN") return std::string(dice_.Pick(Attributes()));
    if (hole == "@ID") return use.id;
    if (hole == "@BYTES") return std::to_string(use.bytes);
    if (hole == "@ALIGN") return std::to_string(32 << dice_.Below(4));
    if (hole == "@K") return fmt::format("{}u", 1 + dice_.Below(dice_.OneIn(2) ? 200 : 1U << 31));
    std::abort();
  }

  std::string PickCallee(const Use& use) {
    std::vector<const Function*> affordable;
    for (const Function& callee : functions_) {
      if (callee.calls * use.snippet.repeats <= kMaxCalleeCalls &&
          callee.bytes() <= kMaxCalleeBytes)
        affordable.push_back(&callee);
    }
    const Function& callee = *dice_.Pick(affordable);
    use.function.calls += callee.calls * use.snippet.repeats;
    use.function.callee_bytes = std::max(use.function.callee_bytes, callee.bytes());
    return callee.name;
  }

  Dice dice_;
  std::string text_;
  std::vector<Function> functions_;
  int uses_ = 0;
};

}  // namespace

std::string RandomProgram(uint64_t seed) { return ProgramWriter(seed).Write(); }

}  // namespace truestack
