#include "unwind/elf/zstd_section.h"

#include <zstd.h>

namespace truestack {

std::vector<uint8_t> ExpandIfZstd(Elf* elf, Elf_Scn* section) {
  constexpr uint32_t kZstd = 2;  // ELFCOMPRESS_ZSTD
  GElf_Shdr header;
  GElf_Chdr compression;
  if (gelf_getshdr(section, &header) == nullptr || !(header.sh_flags & SHF_COMPRESSED) ||
      header.sh_type == SHT_NOBITS || gelf_getchdr(section, &compression) == nullptr ||
      compression.ch_type != kZstd) {
    return {};
  }
  // gelf_getchdr has read the data, and found it long enough.
  Elf_Data* data = elf_getdata(section, nullptr);
  const size_t start = gelf_fsize(elf, ELF_T_CHDR, 1, EV_CURRENT);
  std::vector<uint8_t> bytes(compression.ch_size);
  if (ZSTD_decompress(bytes.data(), bytes.size(), static_cast<const char*>(data->d_buf) + start,
                      data->d_size - start) != bytes.size()) {
    return {};
  }
  data->d_buf = bytes.data();
  data->d_size = header.sh_size = bytes.size();
  data->d_type = ELF_T_BYTE;
  header.sh_flags &= ~uint64_t{SHF_COMPRESSED};
  gelf_update_shdr(section, &header);
  return bytes;
}

}  // namespace truestack
