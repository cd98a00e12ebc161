#include "unwind/io/text_file.h"

#include <algorithm>
#include <codecvt>

#include "absl/strings/str_cat.h"
#include "unwind/io/regular_file.h"
#include "unwind/io/status_macros.h"

namespace truestack {
namespace {

constexpr std::string_view kUtf8Mark = "\xef\xbb\xbf";

// MS-DOS ends a file with Ctrl-Z, and XMODEM fills its last block with them.
bool IsBlank(char c) { return c == ' ' || c == '\t' || c == '\x1a'; }

std::string_view Trimmed(std::string_view text) {
  while (!text.empty() && IsBlank(text.front())) text.remove_prefix(1);
  while (!text.empty() && IsBlank(text.back())) text.remove_suffix(1);
  return text;
}

// What PowerShell's `>` writes. iconv in a static program would load the system's C library.
absl::StatusOr<std::string> FromUtf16(const std::string& path, std::string_view bytes) {
  ByteReader in(AsBytes(bytes.substr(2)),
                bytes[0] == '\xff' ? std::endian::little : std::endian::big);
  std::u16string units;
  while (in.ok() && !in.done()) units.push_back(in.U16());
  std::string text(units.size() * 3, '\0');
  std::mbstate_t state = {};
  const char16_t* read = nullptr;
  char* written = nullptr;
  std::codecvt_utf8_utf16<char16_t>().out(state, units.data(), units.data() + units.size(), read,
                                          text.data(), text.data() + text.size(), written);
  if (!in.ok() || read != units.data() + units.size())
    return absl::InvalidArgumentError(path + ": cannot be read as UTF-16; save it as UTF-8");
  text.resize(written - text.data());
  return text;
}

}  // namespace

absl::StatusOr<std::string> ReadTextFile(const std::string& path) {
  ASSIGN_OR_RETURN(std::string text, ReadWholeFile(path));
  if (text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff")) return FromUtf16(path, text);
  if (text.starts_with(kUtf8Mark)) text.erase(0, kUtf8Mark.size());
  return text;
}

void ForEachLine(std::string_view text, absl::FunctionRef<void(std::string_view)> visit) {
  // Searching for one character at a time is many times faster than for either.
  while (!text.empty()) {
    std::string_view lines = text.substr(0, text.find('\n'));
    text.remove_prefix(std::min(lines.size() + 1, text.size()));
    do {
      const std::string_view line = lines.substr(0, lines.find('\r'));
      lines.remove_prefix(std::min(line.size() + 1, lines.size()));
      visit(Trimmed(line));
    } while (!lines.empty());
  }
}

std::string_view TakeWord(std::string_view& line) {
  const std::string_view word(line.begin(), std::ranges::find_if(line, IsBlank));
  line = Trimmed(line.substr(word.size()));
  return word;
}

absl::StatusOr<std::vector<std::string>> ReadLines(const std::string& path) {
  ASSIGN_OR_RETURN(const std::string text, ReadTextFile(path));
  constexpr size_t kMaxLines = 1 << 22;
  std::vector<std::string> lines;
  ForEachLine(text, [&](std::string_view rest) {
    if (lines.size() > kMaxLines) return;
    std::string& line = lines.emplace_back(TakeWord(rest));
    while (!rest.empty()) (line += ' ') += TakeWord(rest);
  });
  if (lines.size() > kMaxLines)
    return absl::InvalidArgumentError(absl::StrCat(path, ": more than ", kMaxLines, " lines"));
  return lines;
}

}  // namespace truestack
