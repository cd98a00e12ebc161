#include "unwind/perf_data/read/packed_file.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "unwind/perf_data/read/input.h"

namespace truestack::perf {
namespace {

struct Packer {
  std::string_view magic;
  const char* program;
  std::string_view suffix;
};

constexpr Packer kPackers[] = {
    {"\x1f\x8b", "gzip", ".gz"},
    {"\xfd\x37zXZ", "xz", ".xz"},
    {"\x28\xb5\x2f\xfd", "zstd", ".zst"},
    {"\x50\x2a\x4d\x18", "zstd", ".zst"},  // pzstd opens with a skippable frame.
    {"BZh", "bzip2", ".bz2"},
    {"\x04\x22\x4d\x18", "lz4", ".lz4"},
};

std::string ShellWord(const std::string& path) {
  const std::string word = path.starts_with('-') ? "./" + path : path;
  const bool is_plain = std::ranges::all_of(word, [](char c) {
    return absl::ascii_isalnum(c) || std::string_view("/._-+").find(c) != std::string_view::npos;
  });
  return is_plain ? word : "'" + absl::StrReplaceAll(word, {{"'", "'\\''"}}) + "'";
}

std::string CommandFor(const std::string& path, const Packer& packer) {
  const bool has_suffix = path.ends_with(packer.suffix);
  // Never the packed file's own name, which the shell would empty.
  const std::string unpacked =
      has_suffix ? path.substr(0, path.size() - packer.suffix.size()) : path + ".unpacked";
  if (unpacked.ends_with(".tar") || path.ends_with(".tgz")) return "tar xf " + ShellWord(path);
  return absl::StrCat(packer.program, " -dc ", ShellWord(path), " > ", ShellWord(unpacked));
}

}  // namespace

std::optional<std::string> HowToUnpack(const std::string& name, Bytes start) {
  for (const Packer& packer : kPackers) {
    if (!AsText(start).starts_with(packer.magic)) continue;
    const bool is_stream = name == kStandardInputName || name.starts_with("/dev/");
    return absl::StrCat("packed with ", packer.program,
                        is_stream ? absl::StrCat("; pipe it through `", packer.program, " -dc`")
                                  : "; unpack it with `" + CommandFor(name, packer) + "`");
  }
  return std::nullopt;
}

}  // namespace truestack::perf
