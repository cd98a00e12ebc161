#include "unwind/output/escape.h"

#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "absl/strings/ascii.h"

namespace truestack {
namespace {

// The kind that `info` uses too, since each kind takes seconds to compile.
using Json = nlohmann::ordered_json;

bool IsUtf8(std::string_view character) {
  return Json(character).dump(-1, ' ', /*ensure_ascii=*/false, Json::error_handler_t::ignore) ==
         fmt::format("\"{}\"", character);
}

// The length of the character that opens `text`, or 0 if it is not printable UTF-8.
size_t PrintableLength(std::string_view text) {
  if (absl::ascii_isascii(text[0])) return absl::ascii_iscntrl(text[0]) ? 0 : 1;
  const std::string_view character = text.substr(0, std::countl_one(static_cast<uint8_t>(text[0])));
  // The C1 controls. A terminal may take U+009B for the start of an escape sequence.
  if (character >= "\u0080" && character <= "\u009f") return 0;
  // Some parsers end a line at each of these.
  if (character == "\u2028" || character == "\u2029") return 0;
  return IsUtf8(character) ? character.size() : 0;
}

}  // namespace

std::string Printable(std::string_view name, std::string_view reserved) {
  const auto is_plain = [&](char letter) {
    return letter >= ' ' && letter <= '~' && std::ranges::find(reserved, letter) == reserved.end();
  };
  std::string text(name.begin(), std::ranges::find_if_not(name, is_plain));
  name.remove_prefix(text.size());
  while (!name.empty()) {
    const size_t length =
        reserved.find(name[0]) == std::string_view::npos ? PrintableLength(name) : 0;
    if (length == 0) text += fmt::format("\\x{:02x}", static_cast<uint8_t>(name[0]));
    text += name.substr(0, length);
    name.remove_prefix(std::max<size_t>(length, 1));
  }
  return text;
}

std::string JsonString(std::string_view name) {
  return Json(name).dump(-1, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace);
}

}  // namespace truestack
