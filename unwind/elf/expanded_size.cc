#include "unwind/elf/expanded_size.h"

#include <gelf.h>
#include <lzma.h>

#include "absl/strings/str_cat.h"

namespace truestack {
namespace {

constexpr uint64_t kMaxXzIndex = 64 << 20;

Bytes StoredBytes(Elf_Scn* section) {
  const Elf_Data* data = elf_getdata(section, nullptr);
  if (data == nullptr || data->d_buf == nullptr) return {};
  return {static_cast<const uint8_t*>(data->d_buf), data->d_size};
}

uint64_t SizeInHeader(Elf_Scn* section) {
  GElf_Chdr header;
  return gelf_getchdr(section, &header) == nullptr ? 0 : header.ch_size;
}

uint64_t SizeByName(Elf_Scn* section, std::string_view name) {
  if (name == ".gnu_debugdata") return ExpandedSizeOfXz(StoredBytes(section));
  // GNU's older form is "ZLIB", and then the size.
  if (!name.starts_with(".zdebug")) return 0;
  return ByteReader(StoredBytes(section), std::endian::big).At(4).U64();
}

}  // namespace

uint64_t ExpandedSizeOfXz(Bytes stream) {
  const ByteReader in(stream);
  const uint64_t footer_offset = stream.size() - uint64_t{LZMA_STREAM_HEADER_SIZE};
  const Bytes footer = in.At(footer_offset).Rest();
  lzma_stream_flags flags;
  if (footer.empty() || lzma_stream_footer_decode(&flags, footer.data()) != LZMA_OK) return 0;
  const Bytes stored = in.At(footer_offset - flags.backward_size).Take(flags.backward_size);
  lzma_index* index = nullptr;
  uint64_t memory_limit = kMaxXzIndex;
  size_t read = 0;
  if (lzma_index_buffer_decode(&index, &memory_limit, nullptr, stored.data(), &read,
                               stored.size()) != LZMA_OK) {
    return 0;
  }
  const uint64_t size = lzma_index_uncompressed_size(index);
  lzma_index_end(index, nullptr);
  return size;
}

absl::Status CheckExpandedSize(const std::string& path, Elf* elf, uint64_t limit) {
  uint64_t left = limit;
  size_t names = 0;
  elf_getshdrstrndx(elf, &names);
  // Looking up a name expands the table of names, so those that need none come first.
  for (const bool by_name : {false, true}) {
    for (Elf_Scn* section = nullptr; (section = elf_nextscn(elf, section)) != nullptr;) {
      GElf_Shdr header;
      if (gelf_getshdr(section, &header) == nullptr) continue;
      const bool is_flagged = (header.sh_flags & SHF_COMPRESSED) != 0;
      const char* name = by_name ? elf_strptr(elf, names, header.sh_name) : nullptr;
      if (by_name ? name == nullptr : !is_flagged) continue;
      // Else a MiniDebugInfo could hide its size under another layer.
      if (by_name && is_flagged && name == std::string_view(".gnu_debugdata"))
        elf_compress(section, 0, 0);
      const uint64_t size = by_name ? SizeByName(section, name) : SizeInHeader(section);
      if (size > left) {
        return absl::ResourceExhaustedError(absl::StrCat(
            path, ": its compressed sections would expand to more than ", limit >> 20, " MiB"));
      }
      left -= size;
    }
  }
  return absl::OkStatus();
}

}  // namespace truestack
