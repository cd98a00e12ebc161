// A build for the architecture $BOARD, run under QEMU, gives the same bytes as the host's.
#include <gtest/gtest.h>

#include <cstdlib>
#include <filesystem>

#include "generators/kernel_model/target.h"
#include "tools/end_to_end/scratch.h"

namespace truestack {
namespace {

class SameOutput : public testing::Test {
 protected:
  // Compares both streams, the exit code, and the files whose names start with "out".
  CommandResult ExpectSame(const std::string& arguments) const {
    const std::string board = std::getenv("BOARD");
    const std::string qemu(TargetOf(*ArchitectureNamed(board)).qemu);
    const auto run = [&](const std::string& program) {
      return scratch_.Run("rm -f out*; " + program + " " + arguments +
                          "; code=$?; find . -name 'out*' | sort | xargs -r sha256sum; exit $code");
    };
    CommandResult host = run("truestack");
    const CommandResult other = run(qemu + " \"$DATA\"/tools/cross/truestack." + board);
    EXPECT_EQ(other.exit_code, host.exit_code) << arguments;
    EXPECT_EQ(other.errors, host.errors) << arguments;
    const size_t same = std::ranges::mismatch(other.output, host.output).in1 - other.output.begin();
    const size_t shown = same - std::min<size_t>(same, 200);
    EXPECT_EQ(other.output.substr(shown, 400), host.output.substr(shown, 400)) << arguments;
    return host;
  }

  const Scratch scratch_;
};

class OfRecordings : public SameOutput, public testing::WithParamInterface<const Architecture*> {};

TEST_P(OfRecordings, InEveryCommand) {
  const std::string arch(GetParam()->name);
  for (const std::string& capture : {"dwarf -- \"$DATA\"/fixtures/signals." + arch + ".O2-nofp",
                                     "fp -- \"$DATA\"/fixtures/leaf." + arch + ".O2-fp"}) {
    scratch_.Output("truestack record -o perf.data -c 401 --call-graph " + capture);
    scratch_.Output("truestack repro --sample 100 -o one.repro");
    for (const char* arguments :
         {"script -F +srcline", "script --format jsonl", "script --format folded",
          "script --format pprof | gzip -d", "script -i - --no-inline <perf.data", "info",
          "info --json", "report --json", "report --html /dev/stdout", "explain", "explain --json",
          "explain --sample 100", "repro --sample 100 -o out.repro", "script -i one.repro",
          "convert -o out.data"}) {
      const CommandResult host = ExpectSame(arguments);
      EXPECT_EQ(host.exit_code, 0) << arguments << ": " << host.errors;
      EXPECT_NE(host.output, "") << arguments;
    }
  }
}

INSTANTIATE_TEST_SUITE_P(For, OfRecordings, testing::ValuesIn(Architectures()),
                         [](const auto& info) { return std::string(info.param->name); });

TEST_F(SameOutput, OfRealRecordings) {
  const char* corpus = std::getenv("TRUESTACK_CORPUS");
  if (corpus == nullptr) GTEST_SKIP() << "TRUESTACK_CORPUS is not set";
  int files = 0;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(corpus)) {
    if (entry.path().extension() != ".data") continue;
    const std::filesystem::path symfs = entry.path().parent_path() / "symfs";
    const std::string input = " -i '" + entry.path().string() + "'" +
                              (is_directory(symfs) ? " --symfs '" + symfs.string() + "'" : "");
    for (const char* command : {"info --json", "script --format jsonl", "convert -o out.data"})
      ExpectSame(command + input);
    ++files;
  }
  EXPECT_GT(files, 0);
}

}  // namespace
}  // namespace truestack
