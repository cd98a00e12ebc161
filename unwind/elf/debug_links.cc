#include "unwind/elf/debug_links.h"

#include <lzma.h>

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
  constexpr size_t kLargestImage = 256 << 20;
  const Bytes packed = file.FindSection(".gnu_debugdata").bytes;
  // The stream does not open with its size.
  for (size_t room = packed.size() * 8; room != 0 && room <= kLargestImage; room *= 2) {
    std::string image(room, '\0');
    uint64_t memory_limit = kLargestImage;
    size_t read = 0;
    size_t written = 0;
    const lzma_ret result =
        lzma_stream_buffer_decode(&memory_limit, 0, nullptr, packed.data(), &read, packed.size(),
                                  reinterpret_cast<uint8_t*>(image.data()), &written, room);
    if (result == LZMA_BUF_ERROR) continue;
    if (result != LZMA_OK) break;
    image.resize(written);
    return ElfFile::FromImage(file.path(), std::move(image)).value_or(nullptr);
  }
  return nullptr;
}

}  // namespace truestack
