#include "unwind/symbols/frame_name.h"

#include <csetjmp>

#include "absl/strings/escaping.h"
#include "absl/strings/str_replace.h"

// Otherwise libiberty declares basename() again, differently.
#define HAVE_DECL_BASENAME 1
#include <libiberty/demangle.h>

namespace truestack {
namespace {

// A symbol can refer to its own parts, so each few bytes of it can double the name.
constexpr size_t kMaxNameSize = 1 << 20;

struct Output {
  std::string text;
  std::jmp_buf give_up;
};

// libiberty has no way to stop, and is not built to be thrown through.
void Append(const char* text, size_t size, void* opaque) {
  Output& output = *static_cast<Output*>(opaque);
  if (output.text.size() + size > kMaxNameSize) std::longjmp(output.give_up, 1);
  output.text.append(text, size);
}

// Rust comes first, since its older symbols are also valid C++.
bool DemangleInto(const char* symbol, Output& output) {
  if (setjmp(output.give_up) != 0) return false;
  if (rust_demangle_callback(symbol, DMGL_AUTO, Append, &output) != 0) return true;
  output.text.clear();
  return cplus_demangle_v3_callback(symbol, DMGL_AUTO, Append, &output) != 0;
}

// What `code` stands for between two dollar signs in an older Rust symbol. Empty if nothing.
std::string RustEscape(const std::string& code) {
  constexpr size_t kDigits = 8;
  for (const auto& [name, text] : {std::pair("LT", "<"),
                                   {"GT", ">"},
                                   {"LP", "("},
                                   {"RP", ")"},
                                   {"RF", "&"},
                                   {"BP", "*"},
                                   {"SP", "@"},
                                   {"C", ","}}) {
    if (code == name) return text;
  }
  std::string letter;
  const bool is_letter =
      code.starts_with('u') && code.size() > 1 && code.size() <= kDigits &&
      absl::CUnescape("\\U" + std::string(kDigits + 1 - code.size(), '0') + code.substr(1),
                      &letter);
  return is_letter ? letter : "";
}

// libiberty gives up on a name at the first letter beyond ASCII, and on one that has lost its hash.
std::string WithoutRustEscapes(const std::string& name) {
  constexpr size_t kLongestCode = 7;
  std::string text;
  for (size_t at = 0; at < name.size();) {
    const std::string next = name[at] == '$' ? name.substr(at + 1, kLongestCode + 1) : "";
    const size_t size = next.find('$');
    const std::string meaning = size == std::string::npos ? "" : RustEscape(next.substr(0, size));
    text += meaning.empty() ? name.substr(at, 1) : meaning;
    at += meaning.empty() ? 1 : size + 2;
  }
  return text == name ? name : absl::StrReplaceAll(text, {{"::_<", "::<"}, {"..", "::"}});
}

}  // namespace

std::optional<FrameName> NameAt(const Module* module, uint64_t file_offset) {
  if (module == nullptr || module->file() == nullptr) return std::nullopt;
  const std::optional<uint64_t> address = module->file()->AddressOfOffset(file_offset);
  const FunctionSymbol* function = address ? module->symbols().Find(*address) : nullptr;
  if (function == nullptr) return std::nullopt;
  return FrameName{function->name, *address - function->start};
}

std::string Demangle(std::string_view symbol) {
  std::string name(symbol);
  Output output;
  if (!DemangleInto(name.c_str(), output)) return name;
  if (output.text.find('$') == std::string::npos) return std::move(output.text);
  // A part that starts with an escape has an underscore before it.
  return WithoutRustEscapes(output.text.substr(output.text.starts_with("_$LT$") ? 1 : 0));
}

}  // namespace truestack
