// Small files whose headers ask for much.
#include <gmock/gmock.h>

#include <filesystem>
#include <fstream>
#include <utility>

#include "unwind/elf/elf_file.h"
#include "unwind/elf/test_elf.h"

namespace truestack {
namespace {

using testing::HasSubstr;

constexpr uint64_t kMiB = 1 << 20;

// A file of the host's byte order, to be edited through the structures of <elf.h>.
class EditedElf {
 public:
  explicit EditedElf(std::vector<TestSection> sections)
      : image_(TestElf(X86_64(), std::move(sections))) {}

  Elf64_Ehdr& header() { return At<Elf64_Ehdr>(0); }
  Elf64_Phdr& segment() { return At<Elf64_Phdr>(header().e_phoff); }
  Elf64_Shdr& section(size_t index) {
    return At<Elf64_Shdr>(header().e_shoff + index * sizeof(Elf64_Shdr));
  }

  // Why it is refused when a hole makes it `size` bytes long. Empty if it is not.
  std::string RefusalAsFile(uint64_t size) const {
    const std::string path = testing::TempDir() + "/edited";
    std::ofstream(path) << image_;
    std::filesystem::resize_file(path, std::max<uint64_t>(size, image_.size()));
    return std::string(ElfFile::Open(path).status().message());
  }
  std::string RefusalAsImage() const {
    return std::string(ElfFile::FromImage("image", image_).status().message());
  }

 private:
  template <typename Header>
  Header& At(size_t offset) {
    return *reinterpret_cast<Header*>(&image_[offset]);
  }

  std::string image_;
};

TEST(ClaimedSize, CountsSectionsInHolesUnlessTheyAreProgramData) {
  const auto refusal = [](const TestSection& section, uint64_t size) {
    EditedElf elf({section});
    elf.section(1).sh_size = size;
    return elf.RefusalAsFile(100 * kMiB);
  };
  const auto is_refused = HasSubstr("lie in holes, and take more than 64 MiB");
  EXPECT_THAT(refusal({".eh_frame"}, 65 * kMiB), is_refused);
  EXPECT_THAT(refusal({.name = ".data", .type = SHT_SYMTAB}, 65 * kMiB), is_refused);
  EXPECT_THAT(refusal({.name = ".data", .flags = SHF_COMPRESSED}, 65 * kMiB), is_refused);
  EXPECT_EQ(refusal({".eh_frame"}, 63 * kMiB), "");
  EXPECT_EQ(refusal({".data"}, 65 * kMiB), "");
  EXPECT_EQ(refusal({.name = ".bss", .type = SHT_NOBITS}, 65 * kMiB), "");
  EXPECT_EQ(refusal({".past_the_end"}, 101 * kMiB), "");
}

TEST(ClaimedSize, CountsNotesInHoles) {
  EditedElf elf({{".text", "code", 0x1000}});
  elf.segment().p_filesz = 65 * kMiB;
  EXPECT_EQ(elf.RefusalAsFile(100 * kMiB), "");
  elf.segment().p_type = PT_NOTE;
  EXPECT_THAT(elf.RefusalAsFile(100 * kMiB), HasSubstr("lie in holes"));
}

TEST(ClaimedSize, CountsOverlappingSectionsEachTime) {
  std::vector<TestSection> sections(65, {".debug_str"});
  sections.back().bytes = std::string(kMiB, 'x');
  EditedElf elf(sections);
  EXPECT_EQ(elf.RefusalAsFile(0), "");
  for (size_t index = 1; index < sections.size(); ++index) elf.section(index).sh_size = kMiB;
  EXPECT_THAT(elf.RefusalAsFile(0), HasSubstr("overlap"));
  EXPECT_THAT(elf.RefusalAsImage(), HasSubstr("overlap"));
}

TEST(ClaimedSize, HolesDoNotRaiseTheLimitOfExpansion) {
  ByteWriter compressed;
  compressed.U64(ELFCOMPRESS_ZLIB).U64(65 * kMiB).U64(1).U64(0);
  const EditedElf elf({{.name = ".debug_frame",
                        .bytes = std::string(AsText(compressed.bytes())),
                        .flags = SHF_COMPRESSED}});
  EXPECT_THAT(elf.RefusalAsFile(100 * kMiB), HasSubstr("would expand to more than 64 MiB"));
}

TEST(ClaimedSize, LimitsTheCountsThatTheFirstSectionHolds) {
  const auto is_refused = HasSubstr("more than 262144 sections or segments");
  EditedElf sections({{".text", "code", 0x1000}});
  sections.section(0).sh_size = std::exchange(sections.header().e_shnum, 0);
  EXPECT_EQ(sections.RefusalAsFile(0), "");
  sections.section(0).sh_size = 262145;
  EXPECT_THAT(sections.RefusalAsFile(100 * kMiB), is_refused);
  EXPECT_THAT(sections.RefusalAsImage(), is_refused);

  EditedElf segments({{".text", "code", 0x1000}});
  segments.section(0).sh_info = std::exchange(segments.header().e_phnum, PN_XNUM);
  EXPECT_EQ(segments.RefusalAsFile(0), "");
  segments.section(0).sh_info = 262145;
  EXPECT_THAT(segments.RefusalAsFile(100 * kMiB), is_refused);
}

}  // namespace
}  // namespace truestack
