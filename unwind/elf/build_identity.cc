#include "unwind/elf/build_identity.h"

#include <elf.h>
#include <lzma.h>
#include <xxhash.h>

#include <algorithm>

#include "unwind/elf/size_limits.h"
#include "unwind/io/byte_writer.h"
#include "unwind/io/memory_room.h"

namespace truestack {
namespace {

// The hash of a part that the file lacks.
constexpr uint64_t kAbsent = 0;

uint64_t Hash(Bytes bytes, uint64_t seed) {
  return XXH3_64bits_withSeed(bytes.data(), bytes.size(), seed);
}

// The ELF header is left out, because it says where the section headers are.
uint64_t HashOfLoadedBytes(const ElfFile& file) {
  const size_t header_size = file.word_size() == 8 ? sizeof(Elf64_Ehdr) : sizeof(Elf32_Ehdr);
  uint64_t sum = file.entry();
  for (const ElfFile::Segment& segment : file.segments()) {
    const Bytes bytes = segment.loaded.bytes;
    const size_t skipped = segment.file_offset == 0 ? std::min(header_size, bytes.size()) : 0;
    sum += Hash(bytes.subspan(skipped), segment.loaded.address);
  }
  return sum;
}

// A sum, since tools reorder symbols.
uint64_t HashOfSymbols(const ElfFile& file) {
  if (!file.HasSection(".symtab")) return kAbsent;
  uint64_t sum = 0;
  for (const ElfSymbol& symbol : file.CodeSymbols())
    sum += Hash(AsBytes(symbol.name), symbol.value);
  return sum;
}

}  // namespace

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

std::string DigestOf(const ElfFile& file) {
  if (const Bytes stated = file.FindSection(kDigestSection).bytes; !stated.empty())
    return std::string(AsText(stated).substr(0, 3 * sizeof(uint64_t)));
  const Bytes table = file.FindSection(".debug_frame").bytes;
  ByteWriter out;
  out.U64(HashOfLoadedBytes(file)).U64(HashOfSymbols(file));
  return std::string(AsText(out.U64(table.empty() ? kAbsent : Hash(table, 0)).bytes()));
}

bool DigestMatches(std::string_view recorded, const ElfFile& file) {
  const std::string actual = DigestOf(file);
  ByteReader first(AsBytes(recorded));
  ByteReader second(AsBytes(actual));
  if (first.U64() != second.U64()) return false;
  while (!second.done()) {
    const uint64_t one = first.U64();
    const uint64_t other = second.U64();
    if (one != other && one != kAbsent && other != kAbsent) return false;
  }
  return true;
}

}  // namespace truestack
