#include "unwind/elf/compressed_section.h"

#include <libdeflate.h>
#include <zstd.h>

#include <span>

#include "unwind/io/byte_reader.h"

namespace truestack {
namespace {

// Whether `packed` fills `plain` exactly.
bool Unpack(uint32_t method, Bytes packed, std::span<uint8_t> plain) {
  constexpr uint32_t kZstd = 2;  // ELFCOMPRESS_ZSTD
  if (method == kZstd)
    return ZSTD_decompress(plain.data(), plain.size(), packed.data(), packed.size()) ==
           plain.size();
  const std::unique_ptr<libdeflate_decompressor, void (*)(libdeflate_decompressor*)> zlib(
      libdeflate_alloc_decompressor(), libdeflate_free_decompressor);
  return method == ELFCOMPRESS_ZLIB && zlib != nullptr &&
         libdeflate_zlib_decompress(zlib.get(), packed.data(), packed.size(), plain.data(),
                                    plain.size(), nullptr) == LIBDEFLATE_SUCCESS;
}

}  // namespace

std::unique_ptr<uint8_t[]> ExpandIfCompressed(Elf* elf, Elf_Scn* section) {
  GElf_Shdr header;
  GElf_Chdr compression;
  if (gelf_getshdr(section, &header) == nullptr || !(header.sh_flags & SHF_COMPRESSED) ||
      header.sh_type != SHT_PROGBITS || gelf_getchdr(section, &compression) == nullptr) {
    return nullptr;
  }
  // gelf_getchdr has read the data, and found it long enough.
  Elf_Data* data = elf_getdata(section, nullptr);
  const Bytes packed = Bytes(static_cast<const uint8_t*>(data->d_buf), data->d_size)
                           .subspan(gelf_fsize(elf, ELF_T_CHDR, 1, EV_CURRENT));
  const size_t size = compression.ch_size;
  auto plain = std::make_unique_for_overwrite<uint8_t[]>(size);
  if (!Unpack(compression.ch_type, packed, {plain.get(), size})) return nullptr;
  data->d_buf = plain.get();
  data->d_size = header.sh_size = size;
  data->d_type = ELF_T_BYTE;
  header.sh_flags &= ~uint64_t{SHF_COMPRESSED};
  gelf_update_shdr(section, &header);
  return plain;
}

}  // namespace truestack
