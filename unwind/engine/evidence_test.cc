#include "unwind/engine/evidence.h"

#include <gtest/gtest.h>

#include <filesystem>
#include <set>

#include "unwind/engine/testing/listing.h"
#include "unwind/io/text_file.h"

namespace truestack {
namespace {

// From a listing's `why ... => NAMES`, or a sample's `.why = "NAMES"`.
std::string_view NamesAssertedBy(std::string_view line) {
  constexpr std::string_view kArrow = "=> ";
  constexpr std::string_view kField = ".why = \"";
  line.remove_prefix(std::min(line.size(), line.find_first_not_of(' ')));
  if (line.starts_with("why ") && line.find(kArrow) != std::string_view::npos)
    return line.substr(line.find(kArrow) + kArrow.size());
  if (line.starts_with("//") || line.find(kField) == std::string_view::npos) return {};
  line.remove_prefix(line.find(kField) + kField.size());
  return line.substr(0, line.find('"'));
}

// The cases stay beside the code that they test, and run there. Their sources are this test's data.
TEST(Evidence, EachNameHasACaseThatUsesIt) {
  std::set<std::string> asserted;
  for (const auto& file : std::filesystem::recursive_directory_iterator("unwind")) {
    if (!file.path().string().ends_with("_test.cc")) continue;
    const std::vector<std::string> lines = ReadLines(file.path()).value();
    for (const std::string& line : lines) {
      for (const std::string& name : WordsOf(NamesAssertedBy(line))) asserted.insert(name);
    }
  }
  for (int number = 0; number < kEvidenceCount; ++number) {
    const std::string name(NameOf(static_cast<Evidence>(number)));
    EXPECT_TRUE(asserted.contains(name))
        << "add a case with `why => " << name << "`; see unwind/engine/testing/test_program.h";
  }
}

}  // namespace
}  // namespace truestack
