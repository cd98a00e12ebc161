#include <gmock/gmock.h>
#include <zlib.h>

#include "unwind/elf/elf_file.h"
#include "unwind/elf/test_elf.h"

namespace truestack {
namespace {

constexpr std::string_view kPlain = "rows, rows, rows and more rows";

std::string Deflated() {
  std::string packed(compressBound(kPlain.size()), '\0');
  uLongf size = packed.size();
  compress(reinterpret_cast<Bytef*>(packed.data()), &size, AsBytes(kPlain).data(), kPlain.size());
  return packed.substr(0, size);
}

std::string ContentsOf(const Architecture& arch, const std::string& packed, uint64_t claimed) {
  ByteWriter bytes(arch.byte_order);
  bytes.U32(ELFCOMPRESS_ZLIB).Align(arch.word_size);
  bytes.Word(arch.word_size, claimed).Word(arch.word_size, 1).Append(AsBytes(packed));
  const TestSection section = {
      .name = ".debug_frame", .bytes = std::string(AsText(bytes.bytes())), .flags = SHF_COMPRESSED};
  const auto file = ElfFile::FromImage("packed", TestElf(arch, {section})).value();
  return std::string(AsText(file->FindSection(".debug_frame").bytes));
}

TEST(CompressedSection, IsExpandedForEveryArchitecture) {
  for (const Architecture* arch : Architectures())
    EXPECT_EQ(ContentsOf(*arch, Deflated(), kPlain.size()), kPlain) << arch->name;
}

TEST(CompressedSection, IsEmptyIfItsSizeIsFalseOrItIsCut) {
  const std::string packed = Deflated();
  EXPECT_EQ(ContentsOf(X86_64(), packed, kPlain.size() + 1), "");
  EXPECT_EQ(ContentsOf(X86_64(), packed, kPlain.size() - 1), "");
  for (size_t size = 0; size < packed.size(); ++size)
    EXPECT_EQ(ContentsOf(X86_64(), packed.substr(0, size), kPlain.size()), "") << size;
}

}  // namespace
}  // namespace truestack
