#include "unwind/elf/debug_links.h"

#include <lzma.h>

#include "unwind/elf/expanded_size.h"
#include "unwind/io/memory_room.h"

namespace truestack {

bool DebugLink::Matches(const ElfFile& debug_file) const {
  return lzma_crc32(debug_file.image().data(), debug_file.image().size(), 0) == checksum;
}

std::optional<DebugLink> DebugLinkOf(const ElfFile& file) {
  ByteReader in(file.FindSection(".gnu_debuglink").bytes, file.byte_order());
  const std::string name(in.CString());
  in.Skip(-in.position() % 4);
  const uint32_t checksum = in.U32();
  if (!in.ok() || name.empty()) return std::nullopt;
  return DebugLink{name, checksum};
}

std::optional<SharedDebugLink> SharedDebugLinkOf(const ElfFile& file) {
  ByteReader in(file.FindSection(".gnu_debugaltlink").bytes);
  const std::string path(in.CString());
  if (in.done()) return std::nullopt;
  return SharedDebugLink{path, std::string(AsText(in.Rest()))};
}

std::unique_ptr<ElfFile> MiniDebugInfoOf(const ElfFile& file) {
  const Bytes packed = file.FindSection(".gnu_debugdata").bytes;
  // The file would not have opened if this were too large.
  std::string image(ExpandedSizeOfXz(packed), '\0');
  if (image.empty()) return nullptr;
  uint64_t largest_dictionary = 256 << 20;  // xz -9 takes a quarter of that.
  size_t read = 0;
  size_t written = 0;
  const lzma_ret result = lzma_stream_buffer_decode(
      &largest_dictionary, 0, nullptr, packed.data(), &read, packed.size(),
      reinterpret_cast<uint8_t*>(image.data()), &written, image.size());
  if (result == LZMA_MEM_ERROR) RunOutOfMemory();
  if (result != LZMA_OK) return nullptr;
  return ElfFile::FromImage(file.path(), std::move(image)).value_or(nullptr);
}

}  // namespace truestack
