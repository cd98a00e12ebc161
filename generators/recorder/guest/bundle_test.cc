#include "generators/recorder/guest/bundle.h"

#include <gmock/gmock.h>

#include "absl/strings/str_split.h"
#include "unwind/io/child_process.h"

namespace truestack {
namespace {

// The loader would quietly take a missing library from the system.
TEST(Bundle, HasEveryLibraryThatItsProgramsLoad) {
  const Bundle& bundle = *Bundle::Find();
  std::vector<std::string> files = {bundle.libraries() + "/libdw.so.1",
                                    bundle.libraries() + "/libunwind.so.8"};
  for (const Architecture* arch : Architectures()) files.push_back(bundle.QemuFor(TargetOf(*arch)));
  for (const std::string& file : files) {
    const CommandResult list = RunCommand(Joined(bundle.Launcher(), {"--list", file})).value();
    EXPECT_THAT(list.output, testing::HasSubstr("libc.so.6 => ")) << list.errors;
    for (const std::string& line : std::vector<std::string>(absl::StrSplit(list.output, '\n'))) {
      if (line.find(" => ") == std::string::npos) continue;
      EXPECT_THAT(line, testing::HasSubstr(" => " + bundle.libraries())) << file;
    }
  }
}

}  // namespace
}  // namespace truestack
