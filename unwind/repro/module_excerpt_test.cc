#include "unwind/repro/module_excerpt.h"

#include <gtest/gtest.h>

#include "unwind/elf/plt.h"
#include "unwind/engine/tables/module_tables.h"
#include "unwind/explain/rule_text.h"

namespace truestack {
namespace {

// A module whose file is given.
class Loaded final : ModuleFinder {
 public:
  explicit Loaded(std::unique_ptr<ElfFile> file) : file_(std::move(file)) {}

  const Module module{{"/a"}, *this};

 private:
  FoundFile FindFile(const Module&) override { return {FoundFile::kVerified, std::move(file_)}; }
  std::unique_ptr<ElfFile> FindDebugFile(const Module&) override { return nullptr; }
  std::unique_ptr<ElfFile> FindSharedDebugFile(const ElfFile&) override { return nullptr; }

  std::unique_ptr<ElfFile> file_;
};

std::unique_ptr<ElfFile> Open(const SparseFile& file) {
  std::string image;
  for (const auto& [offset, bytes] : file) {
    image.resize(std::max<size_t>(image.size(), offset + bytes.size()));
    image.replace(offset, bytes.size(), bytes);
  }
  return ElfFile::FromImage("excerpt", image).value();
}

// Keeps every 40th function of a cross sysroot's libstdc++.
class Excerpt : public testing::TestWithParam<std::string> {
 protected:
  Excerpt()
      : whole_(ElfFile::Open("../truestack_sysroots/usr/" + GetParam() + "/lib/libstdc++.so.6")
                   .value()) {
    const std::vector<FunctionSymbol>& all = whole_.module.symbols().functions();
    AddressRanges kept;
    for (size_t index = 0; index < all.size(); index += 40) {
      functions_.push_back(all[index]);
      kept.Add(all[index].start, all[index].end);
    }
    part_.emplace(Open(ExcerptOf(whole_.module, kept, {})));
  }

  Loaded whole_;
  std::optional<Loaded> part_;
  std::vector<FunctionSymbol> functions_;
};

INSTANTIATE_TEST_SUITE_P(Sysroots, Excerpt,
                         testing::Values("i686-linux-gnu", "arm-linux-gnueabihf",
                                         "aarch64-linux-gnu"));

TEST_P(Excerpt, HasEachCodeByteRightOrNotAtAll) {
  const ElfFile& whole = *whole_.module.file();
  const Section text = whole.FindSection(".text");
  size_t present = 0;
  for (uint64_t at = text.address; text.Contains(at); at += 61) {
    const Bytes bytes = part_->module.file()->BytesAt(at);
    present += bytes.empty() ? 0 : 1;
    ASSERT_TRUE(AsText(whole.BytesAt(at)).starts_with(AsText(bytes))) << at;
  }
  EXPECT_GT(present, 0);
  EXPECT_LT(present, text.bytes.size() / 61 / 10);
}

TEST_P(Excerpt, HasTheNamesAndRulesOfWhatItKeeps) {
  const Architecture& arch = *whole_.module.file()->arch();
  ModuleTables whole(whole_.module);
  ModuleTables part(part_->module);
  int rules = 0;
  for (const FunctionSymbol& function : functions_) {
    for (const uint64_t at :
         {function.start, (function.start + function.end) / 2, function.end - 1}) {
      ASSERT_NE(part_->module.symbols().Find(at), nullptr);
      EXPECT_EQ(part_->module.symbols().Find(at)->name, whole_.module.symbols().Find(at)->name);
      bool has_rule = false;
      for (const auto find : {&ModuleTables::Find, &ModuleTables::FindForCall}) {
        const auto rule_of = [&](const ModuleTables& tables) {
          const std::optional<TableEntry> entry = (tables.*find)(at);
          return entry ? entry->RuleAt(at) : Rule{.stop = Stop::kNoRule};
        };
        EXPECT_EQ(RuleText(rule_of(part), arch), RuleText(rule_of(whole), arch));
        has_rule |= !rule_of(part).stop;
      }
      rules += has_rule ? 1 : 0;
    }
  }
  EXPECT_GT(rules, 50);
}

TEST_P(Excerpt, HasTheBuildIdAndEveryImport) {
  const auto imports = [](const Module& module) {
    std::map<uint64_t, std::string_view> names;
    for (const PltStub& stub : FindPltStubs(*module.file())) names[stub.start] = stub.slot.name;
    return names;
  };
  EXPECT_EQ(part_->module.file()->build_id(), whole_.module.file()->build_id());
  EXPECT_EQ(imports(part_->module), imports(whole_.module));
  EXPECT_GT(imports(part_->module).size(), 100);
}

}  // namespace
}  // namespace truestack
