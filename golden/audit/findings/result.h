// All that an audit found, and how much it looked at. It needs none of the audited files.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace truestack::audit {

// From the worst to the mildest. These values are stored in collected runs.
enum class Kind : uint8_t { kCfa, kReturnAddress, kSignature, kRegister, kNoTable };

inline constexpr std::array<std::string_view, 5> kKindNames = {"cfa", "return-address", "signature",
                                                               "register", "no-table"};

constexpr std::string_view NameOf(Kind kind) { return kKindNames[static_cast<size_t>(kind)]; }

inline constexpr std::string_view kRightByChance =
    "In this run both places held the same value. The code shows the mistake.";

struct ListedInstruction {
  uint64_t address = 0;
  std::string text;
  bool is_wrong = false;
};

// One mistake, at the first instruction that it spoils.
struct Finding {
  std::string arch;
  std::string module;  // Its path.
  std::string symbol;  // Mangled. It may be a description, such as "function at 0x1130".
  bool is_named = false;
  bool is_toolchains = false;
  uint64_t address = 0;
  uint64_t offset = 0;  // From the function's start.
  std::string file;     // Empty if it is not known.
  uint64_t line = 0;

  Kind kind = Kind::kCfa;
  std::string section;   // The table's.
  bool at_call = false;  // The table is wrong during a call too.
  uint64_t instructions = 0;
  std::string instruction;
  std::string after;  // The instruction that leads straight to it, if there is one.
  std::string table;
  std::string actual;
  std::string fix;
  std::string note;
  std::vector<ListedInstruction> nearby;
  std::vector<uint64_t> addresses;  // Of all that it spoils. A collected run does not keep them.

  // An exception passes a function only at a call, and reads neither of these tables.
  bool breaks_exceptions() const {
    return at_call && section != ".debug_frame" && section != ".sframe";
  }
};

struct FunctionCoverage {
  // It lasts up to the next.
  struct Line {
    uint64_t offset = 0;
    uint64_t file = 0;  // In the module's list.
    uint64_t line = 0;  // 0 if it is not known.
  };

  std::string symbol;
  uint64_t start = 0;
  uint64_t size = 0;
  bool is_bare = false;  // It may not be code at all, so it counts only if some of it ran.
  uint64_t instructions = 0;
  std::vector<Line> lines;

  uint64_t audited = 0;
  // Of those instructions, in order. A static audit lists them only if it lists lines.
  std::vector<uint64_t> audited_offsets;
};

// Without what the toolchain added.
struct ModuleCoverage {
  std::string path;
  std::string arch;
  std::vector<std::string> files;
  std::vector<FunctionCoverage> functions;  // In order.

  // Addresses that are in no function are left out.
  void AddAudited(const std::vector<uint64_t>& sorted_addresses);
};

// Why an audit cannot pass, whatever the tables are like.
struct Problem {
  std::string kind;
  std::string message;
  bool makes_unusable = false;
};

struct AuditResult {
  std::map<std::string, ModuleCoverage> modules;  // By a name for each build of a file.
  std::vector<Finding> findings;
  std::vector<Problem> problems;
  std::map<std::string, bool> patterns;  // Those of --module, and whether each matched.
  std::vector<std::string> others;       // The names of the modules that ran and were not chosen.
};

}  // namespace truestack::audit
