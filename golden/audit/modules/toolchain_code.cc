#include "golden/audit/modules/toolchain_code.h"

#include <fnmatch.h>

#include <algorithm>

#include "unwind/symbols/frame_name.h"

namespace truestack::audit {
namespace {

// crt1.o and crtbegin.o, libc_nonshared.a, linkers' stubs, and libgcc.a or compiler-rt.
constexpr const char* kNames[] = {"_start",
                                  "_init",
                                  "_fini",
                                  "call_weak_fn",
                                  "load_gp",
                                  "_dl_relocate_static_pie",
                                  "__wrap_main",
                                  "deregister_tm_clones",
                                  "register_tm_clones",
                                  "__do_global_?tors_aux",
                                  "frame_dummy",
                                  "__do_init",
                                  "__do_fini",
                                  "__libc_csu_*",
                                  "__stack_chk_fail_local",
                                  "atexit",
                                  "__*_veneer",
                                  "*$thunk",
                                  "*$plt*",
                                  "__*_from_thumb",
                                  "__*_from_arm",
                                  "__*Thunk_*",
                                  "__glink*",
                                  "__plt_*",
                                  "__long_branch_*",
                                  "????????.plt_*",
                                  "????????.long_branch*",
                                  "_save[gfv]*r*_[0-9]*",
                                  "_rest[gfv]*r*_[0-9]*",
                                  "__aeabi_*",
                                  "__gnu_*",
                                  "___Unwind_*",
                                  "_Unwind_*",
                                  "__aarch64_*",
                                  "__riscv_*",
                                  "__x86.*",
                                  "__x86_*_thunk*",
                                  "__llvm_retpoline*",
                                  "__s390_indirect_*",
                                  "__morestack*",
                                  "__generic_*stack*",
                                  "__stack_split_*",
                                  "__splitstack_*",
                                  "__rust_*",
                                  "__rdl_*",
                                  "__rg_*",
                                  "rust_panic",
                                  "rust_begin_unwind",
                                  "rust_eh_personality",
                                  "__restore_core_regs",
                                  "__[a-z]*[sdtxk][ifc][2-4]",
                                  "__fix*[sdt]i",
                                  "__float*[sdtxk]f"};

// rustc links these crates into every program, or into every test.
bool IsOfRustsLibrary(std::string_view symbol) {
  constexpr std::array<std::string_view, 19> kCrates = {
      "__rustc", "addr2line",   "adler",        "adler2",         "alloc",  "compiler_builtins",
      "core",    "getopts",     "gimli",        "hashbrown",      "memchr", "miniz_oxide",
      "object",  "panic_abort", "panic_unwind", "rustc_demangle", "std",    "std_detect",
      "test"};
  constexpr size_t kHashSize = 20;  // "17h", 16 digits and "E".
  symbol = symbol.substr(0, symbol.find(".llvm."));
  if (symbol.starts_with("_Z") &&
      (symbol.size() < kHashSize || !symbol.substr(symbol.size() - kHashSize).starts_with("17h")))
    return false;
  // In `<a::Type as b::Trait>::f` too, the first crate is the one that has the code.
  const std::string name = Demangle(symbol);
  const std::string_view head =
      std::string_view(name).substr(0, std::min(name.find("::"), name.find('[', 2)));
  return std::ranges::count(kCrates, head.substr(head.find_last_of("<& *[(") + 1)) > 0;
}

// The words of .init_array or .fini_array, as the loader will fill them in.
std::vector<uint64_t> PointersIn(const ElfFile& file, const char* name) {
  const Section section = file.FindSection(name);
  std::vector<uint64_t> pointers;
  for (ByteReader in =
           ByteReader(file.BytesAt(section.address), file.byte_order()).Slice(section.bytes.size());
       !in.done();)
    pointers.push_back(in.Word(file.word_size()));
  if (std::ranges::count(pointers, 0) == 0) return pointers;
  for (const ImportSlot& slot : file.ImportSlots()) {
    if (section.Contains(slot.address) && slot.addend)
      pointers[(slot.address - section.address) / file.word_size()] = *slot.addend;
  }
  return pointers;
}

}  // namespace

ToolchainCode::ToolchainCode(const Module& module, const CodeReader& code)
    : module_(module),
      code_(code),
      entry_(code.file().entry() & code.arch().code_address_mask),
      is_library_(module.path().find(".so", module.path().rfind('/') + 1) != std::string::npos) {
  if (!code.file().HasSection(".symtab")) FindStartUpFunctions();
  if (!is_library_ && code.file().interpreter().empty()) FindStaticLibc();
}

// Two small functions, then the one in .fini_array, and right after it the one in .init_array,
// which ends in a jump or a return.
void ToolchainCode::FindStartUpFunctions() {
  constexpr uint64_t kLongestFunction = 160;
  const uint64_t mask = code_.arch().code_address_mask;
  std::vector<uint64_t> constructors = PointersIn(code_.file(), ".init_array");
  std::ranges::sort(constructors);
  for (const uint64_t destructor : PointersIn(code_.file(), ".fini_array")) {
    const auto last = std::ranges::upper_bound(constructors, destructor);
    if (last == constructors.end() || *last - destructor > kLongestFunction) continue;
    CodeAddress at = {*last & mask, (*last & ~mask & 1) != 0};
    for (bool goes_on = true; goes_on && at.address - *last + 1 < kLongestFunction;) {
      const std::optional<DecodedInstruction> instruction = code_.Decode(at);
      if (!instruction) break;
      goes_on = instruction->flow != Flow::kJump && instruction->flow != Flow::kReturn;
      at.address += instruction->size;
    }
    start_of_start_up_ = (destructor & mask) - std::min(destructor & mask, 2 * kLongestFunction);
    end_of_start_up_ = at.address;
    return;
  }
}

// A linker takes from an archive what is asked for, in that order, and crt1.o asks first.
void ToolchainCode::FindStaticLibc() {
  const std::vector<FunctionSymbol>& symbols = module_.symbols().functions();
  for (const FunctionSymbol& symbol : symbols) {
    const std::string_view name = symbol.name;
    if (name.starts_with("__libc_start_") || name == "__init_libc" || name == "call_fini")
      start_of_libc_ = std::min(start_of_libc_, symbol.start);
    if (symbol.start >= start_of_libc_) names_in_libc_.push_back(name);
  }
  if (names_in_libc_.empty()) return;
  // These are set apart as cold, or as run once.
  names_in_libc_.insert(names_in_libc_.end(),
                        {"abort", "_dl_start", "search_EIT_table", "selfrel_offset31",
                         "init_cacheinfo", "__assert_fail_base"});
  std::ranges::sort(names_in_libc_);
}

std::vector<uint64_t> ToolchainCode::Borders() const { return {entry_, end_of_start_up_}; }

bool ToolchainCode::IsNameOfItsOwn(const FunctionSymbol& symbol) const {
  // The author of such a library does write them.
  if (is_library_ && !symbol.is_local) return false;
  if (symbol.name.starts_with("_Z") || symbol.name.starts_with("_R"))
    return IsOfRustsLibrary(symbol.name);
  const std::string name(symbol.name);
  return std::ranges::any_of(
      kNames, [&](const char* pattern) { return fnmatch(pattern, name.c_str(), 0) == 0; });
}

bool ToolchainCode::Added(const Function& function) const {
  if (!function.stubs.empty() || code_.IsInPlt(function.start)) return true;
  if (const FunctionSymbol* symbol = function.symbol) {
    const std::string_view whole = symbol->name.substr(0, symbol->name.find(".cold"));
    return IsNameOfItsOwn(*symbol) || function.start >= start_of_libc_ ||
           (function.start < entry_ && std::ranges::binary_search(names_in_libc_, whole));
  }
  const bool is_start_up =
      function.is_bare ? function.start < end_of_start_up_ && function.end > start_of_start_up_ &&
                             (is_library_ || function.start >= entry_)
                       : function.start >= std::max(start_of_start_up_, is_library_ ? 0 : entry_) &&
                             function.end <= end_of_start_up_;
  return is_start_up || function.start >= start_of_libc_ ||
         (!is_library_ && function.start == entry_);
}

}  // namespace truestack::audit
