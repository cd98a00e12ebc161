#include "unwind/engine/testing/listing.h"

#include <dwarf.h>
#include <gtest/gtest.h>

#include <deque>
#include <optional>
#include <span>

#include "unwind/elf/go_functions.h"
#include "unwind/elf/test_elf.h"

namespace truestack {
namespace {

int ColumnOf(const Architecture& arch, int reg) {
  for (const auto& [column, number] : arch.other_columns) {
    if (number == reg) return column;
  }
  return reg;
}

constexpr uint64_t kPltAddress = 0x800;
constexpr uint64_t kTextAddress = 0x1000;
constexpr uint64_t kGotAddress = 0x3000;
constexpr uint64_t kExidxAddress = 0x4000;
constexpr uint64_t kOtherMappingsApart = 0x100000;

enum SectionNumber { kText = 1, kPlt, kSymbols, kNames };

struct CfiDirective {
  std::string_view name;
  uint8_t opcode;
  std::string_view operands;  // r for a register, n for a number.
};

// The CIE's factors are 1, so offsets are written as they are.
constexpr CfiDirective kCfiDirectives[] = {
    {".cfi_def_cfa", DW_CFA_def_cfa_sf, "rn"},
    {".cfi_def_cfa_offset", DW_CFA_def_cfa_offset_sf, "n"},
    {".cfi_def_cfa_register", DW_CFA_def_cfa_register, "r"},
    {".cfi_offset", DW_CFA_offset_extended_sf, "rn"},
    {".cfi_register", DW_CFA_register, "rr"},
    {".cfi_restore", DW_CFA_restore_extended, "r"},
    {".cfi_undefined", DW_CFA_undefined, "r"},
    {".cfi_remember_state", DW_CFA_remember_state, ""},
    {".cfi_restore_state", DW_CFA_restore_state, ""},
};

std::string StringOf(const ByteWriter& writer) { return std::string(AsText(writer.bytes())); }

class ListingReader {
 public:
  ListingReader(const Architecture& arch, Symbols symbols)
      : arch_(arch), word_(arch.word_size), keeps_symbols_(symbols == Symbols::kKept) {
    AddSymbol("", STT_NOTYPE, SHN_UNDEF, 0, 0);
  }

  Listing Read(std::string_view text) && {
    for (int number = 0; !text.empty(); ++number) {
      std::string_view line = text.substr(0, text.find('\n'));
      text.remove_prefix(std::min(text.size(), line.size() + 1));
      line.remove_prefix(std::min(line.size(), line.find_first_not_of(' ')));
      if (!line.empty() && !line.starts_with("//")) {
        EXPECT_TRUE(ReadLine(line, number)) << "cannot read the line: " << line;
      }
    }
    End();
    listing_.image = TestElf(arch_, Sections(), entry_);
    return std::move(listing_);
  }

 private:
  using Words = std::span<const std::string>;

  struct OpenFde {
    uint64_t start;
    uint64_t location;
    bool is_signal_frame;
    ByteWriter program;
    std::optional<int> return_register;
  };

  struct GoListing {
    std::string name;
    uint64_t run_start;
    GoFunction function;
    ByteWriter sizes = ByteWriter();
    int size = 0;
    int last_size = -1;
  };

  ByteWriter& code() { return section_ == kText ? text_ : plt_; }
  uint64_t Here() { return (section_ == kText ? kTextAddress : kPltAddress) + code().size(); }
  uint64_t HereWithState() { return Here() | (thumb_ ? 1 : 0); }

  bool ReadLine(std::string_view line, int number) {
    if (const size_t arrow = line.find("=> "); arrow != std::string_view::npos) {
      listing_.expectations.push_back({HereWithState(), std::string(line.substr(0, arrow)),
                                       std::string(line.substr(arrow + 3)), number});
      return true;
    }
    const std::vector<std::string> words = WordsOf(line.substr(0, line.find("  ")));
    const std::string& first = words.at(0);
    const Words rest = Words(words).subspan(1);
    if (first.starts_with(".cfi_")) return ReadCfi(first, rest);
    if (first.starts_with('.')) return ReadDirective(first, rest);
    if (!first.ends_with(':')) return ReadCode(words);
    AddLabel(first.substr(0, first.size() - 1));
    return rest.empty();
  }

  bool ReadCode(Words units) {
    for (const std::string& unit : units) {
      if (unit.find_first_not_of("0123456789abcdef") != std::string::npos) return false;
      const uint64_t value = std::stoull(unit, nullptr, 16);
      if (unit.size() == 2) {
        code().U8(value);
      } else if (unit.size() == 4) {
        code().U16(value);
      } else if (unit.size() == 8) {
        code().U32(value);
      } else {
        return false;
      }
    }
    return true;
  }

  bool ReadDirective(const std::string& name, Words operands) {
    const auto is = [&](std::string_view wanted, size_t count) {
      return name == wanted && operands.size() == count;
    };
    if (is(".function", 1)) {
      End();
      function_ = AddLabel(operands[0]);
    } else if (name == ".go" && !operands.empty()) {
      StartGoFunction(operands);
    } else if (is(".go_frame", 1)) {
      EndGoRun(std::stoi(operands[0]));
    } else if (is(".symbol", 1)) {
      AddLabel(operands[0]);
      if (keeps_symbols_) AddSymbol(operands[0], STT_NOTYPE, section_, Here(), 0);
    } else if (is(".end", 0)) {
      End();
    } else if (is(".exidx", 1)) {
      exidx_.U32((Here() - kExidxAddress - exidx_.size()) & INT32_MAX);
      exidx_.U32(std::stoul(operands[0], nullptr, 16));
    } else if (is(".attribute", 1)) {
      constexpr int kTagFile = 1;
      constexpr int kTagArch = 5;
      const size_t size = 7 + operands[0].size();
      attributes_.U8('A').U32(10 + size).CString("riscv").U8(kTagFile).U32(size);
      attributes_.U8(kTagArch).CString(operands[0]);
    } else if (is(".entry", 0)) {
      entry_ = HereWithState();
    } else if (is(".thumb", 0) || is(".arm", 0)) {
      thumb_ = name == ".thumb";
    } else if (is(".text", 0) || is(".plt", 0)) {
      End();
      section_ = name == ".text" ? kText : kPlt;
    } else if (is(".import", 1)) {
      AddImport(operands[0]);
    } else if (is(".map", 2)) {
      const uint64_t address = kOtherMappingsApart * (listing_.other_mappings.size() + 1);
      listing_.labels.push_back({operands[0], address});
      listing_.other_mappings.push_back({address, operands[1]});
    } else if (name == ".fill" && operands.size() > 1) {
      for (int left = std::stoi(operands[0]); left > 0; --left) {
        if (!ReadCode(operands.subspan(1))) return false;
      }
    } else {
      return false;
    }
    return true;
  }

  bool ReadCfi(const std::string& name, Words operands) {
    if (name == ".cfi_startproc") {
      EndFde();
      fde_ = {Here(), Here(), !operands.empty(), ByteWriter(arch_.byte_order)};
      return operands.empty() || operands[0] == "signal";
    }
    if (!fde_) return false;
    if (name == ".cfi_return_column" && operands.size() == 1) {
      fde_->return_register = RegisterNamed(arch_, operands[0]).dwarf;
      return true;
    }
    ByteWriter& program = fde_->program;
    if (Here() != fde_->location) program.U8(DW_CFA_advance_loc4).U32(Here() - fde_->location);
    fde_->location = Here();
    if (name == ".cfi_escape") {
      for (const std::string& byte : operands) program.U8(std::stoul(byte, nullptr, 0));
      return true;
    }
    for (const CfiDirective& directive : kCfiDirectives) {
      if (directive.name != name || directive.operands.size() != operands.size()) continue;
      program.U8(directive.opcode);
      for (size_t i = 0; i < operands.size(); ++i) {
        if (directive.operands[i] == 'r') {
          program.Uleb(ColumnOf(arch_, RegisterNamed(arch_, operands[i]).dwarf));
        } else {
          program.Sleb(std::stoll(operands[i]));
        }
      }
      return true;
    }
    return false;
  }

  const Listing::Label& AddLabel(const std::string& name) {
    return listing_.labels.emplace_back(Listing::Label{name, HereWithState()});
  }

  void AddSymbol(const std::string& name, int type, int section, uint64_t value, uint64_t size) {
    symbols_.U32(names_.size());
    names_.CString(name);
    if (word_ == 4) symbols_.U32(value).U32(size);
    symbols_.U8(ELF64_ST_INFO(STB_GLOBAL, type)).U8(0).U16(section);
    if (word_ == 8) symbols_.U64(value).U64(size);
    ++symbol_count_;
  }

  void AddImport(const std::string& name) {
    const uint64_t slot = kGotAddress + got_.size();
    got_.Zeros(word_);
    listing_.labels.push_back({name + "_slot", slot});
    relocations_.Word(word_, slot).Word(word_, symbol_count_ << (word_ == 8 ? 32 : 8)).Zeros(word_);
    AddSymbol(name, STT_FUNC, SHN_UNDEF, 0, 0);
  }

  void StartGoFunction(Words operands) {
    End();
    const auto flag = [&](const char* word, uint8_t value) {
      return std::ranges::count(operands, word) > 0 ? value : 0;
    };
    go_.push_back({.name = AddLabel(operands[0]).name, .run_start = Here()});
    go_.back().function = {.start = Here(), .name = go_.back().name};
    go_.back().function.flags =
        flag("asm", GoFunction::kIsAssembly) | flag("spwrite", GoFunction::kWritesSp);
  }

  void EndGoRun(int next_size) {
    GoListing& go = go_.back();
    const int change = go.size - std::exchange(go.last_size, go.size);
    go.sizes.Uleb(change < 0 ? -2 * change - 1 : 2 * change);
    go.sizes.Uleb((Here() - std::exchange(go.run_start, Here())) / arch_.instruction_alignment);
    go.size = next_size;
  }

  std::string GoTable() const {
    std::vector<GoFunction> functions;
    for (const GoListing& go : go_)
      functions.emplace_back(go.function).frame_sizes = go.sizes.bytes();
    return go_.empty() ? "" : EncodeGoFunctions(arch_, arch_.instruction_alignment, functions);
  }

  void End() {
    if (!go_.empty() && go_.back().function.end == 0) {
      EndGoRun(0);
      go_.back().function.end = Here();
    }
    EndFde();
    if (function_ && keeps_symbols_) {
      AddSymbol(function_->name, STT_FUNC, section_, function_->address,
                Here() - (function_->address & arch_.code_address_mask));
    }
    function_.reset();
  }

  // Each FDE has a CIE of its own, which describes a function's entry.
  void EndFde() {
    if (!fde_) return;
    ByteWriter cie(arch_.byte_order);
    cie.U32(0).U8(1).CString(fde_->is_signal_frame ? "zS" : "z").Uleb(1).Sleb(1);
    cie.U8(ColumnOf(arch_, fde_->return_register.value_or(arch_.return_register()))).Uleb(0);
    cie.U8(DW_CFA_def_cfa).Uleb(arch_.sp).Uleb(arch_.has_lr() ? arch_.register_save_area : word_);
    if (!arch_.has_lr()) cie.U8(DW_CFA_offset_extended_sf).Uleb(arch_.pc).Sleb(-word_);
    ByteWriter fde(arch_.byte_order);
    fde.U32(cie.size() + 8).Word(word_, fde_->start).Word(word_, Here() - fde_->start).Uleb(0);
    fde.Append(fde_->program.bytes());
    eh_frame_.U32(cie.size()).Append(cie.bytes()).U32(fde.size()).Append(fde.bytes());
    fde_.reset();
  }

  std::vector<TestSection> Sections() const {
    const auto loaded = [](const char* name, const ByteWriter& contents, uint64_t address) {
      return TestSection{name, StringOf(contents), contents.size() == 0 ? 0 : address};
    };
    return {loaded(".text", text_, kTextAddress),
            loaded(".plt", plt_, kPltAddress),
            {.name = ".symtab", .bytes = StringOf(symbols_), .type = SHT_SYMTAB, .link = kNames},
            {.name = ".strtab", .bytes = StringOf(names_), .type = SHT_STRTAB},
            {".rela.plt", StringOf(relocations_), 0, SHT_RELA, SHF_ALLOC, kSymbols},
            {".eh_frame", StringOf(eh_frame_)},
            loaded(".got.plt", got_, kGotAddress),
            loaded(".ARM.exidx", exidx_, kExidxAddress),
            {".gopclntab", GoTable()},
            {".riscv.attributes", StringOf(attributes_)}};
  }

  const Architecture& arch_;
  const int word_;
  const bool keeps_symbols_;
  Listing listing_;

  SectionNumber section_ = kText;
  bool thumb_ = false;
  std::optional<Listing::Label> function_;
  std::optional<OpenFde> fde_;
  std::deque<GoListing> go_;
  uint64_t entry_ = 0;
  uint64_t symbol_count_ = 0;

  ByteWriter text_{arch_.byte_order};
  ByteWriter plt_{arch_.byte_order};
  ByteWriter symbols_{arch_.byte_order};
  ByteWriter relocations_{arch_.byte_order};
  ByteWriter eh_frame_{arch_.byte_order};
  ByteWriter exidx_{arch_.byte_order};
  ByteWriter attributes_;
  ByteWriter names_;
  ByteWriter got_;
};

}  // namespace

Listing ReadListing(const Architecture& arch, std::string_view text, Symbols symbols) {
  return ListingReader(arch, symbols).Read(text);
}

std::vector<std::string> WordsOf(std::string_view text) {
  std::vector<std::string> words;
  for (size_t start = 0; (start = text.find_first_not_of(" ,", start)) != std::string_view::npos;) {
    words.emplace_back(text.substr(start, text.find_first_of(" ,", start) - start));
    start += words.back().size();
  }
  return words;
}

const Register& RegisterNamed(const Architecture& arch, std::string_view name) {
  for (const Register& reg : arch.registers) {
    if (reg.name == name || reg.alias == name) return reg;
  }
  ADD_FAILURE() << arch.name << " has no register " << name;
  return arch.registers.front();
}

}  // namespace truestack
