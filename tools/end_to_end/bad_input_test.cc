// Bad input gives one clear line and exit code 2, and leaves earlier output as it was.
#include <gmock/gmock.h>

#include "tools/end_to_end/scratch.h"

namespace truestack {
namespace {

struct Mistake {
  std::string name;
  std::string command_line;  // ./guest is an aarch64 program, and perf.data a recording of it.
  std::string message;
};

// Overwrites bytes of a copy of the guest.
std::string Patched(int offset, const std::string& bytes) {
  return "cp guest other; printf '" + bytes +
         "' | dd of=other bs=1 conv=notrunc status=none seek=" + std::to_string(offset) + "; ";
}

std::vector<Mistake> Mistakes() {
  return {
      {"MissingQemu", "cp $DATA/truestack copy; env -i PATH=/none ./copy record -- ./guest",
       "qemu-aarch64: not on PATH, and truestack's own is gone"},
      {"OtherQemu", "truestack record --qemu /bin/true -- ./guest", "needs QEMU 7.2"},
      {"MissingInterpreter", "echo '#!/absent' >other; chmod +x other; truestack record -- ./other",
       "./other: its interpreter /absent: No such file"},
      {"MissingSysroot", "truestack record -L absent -- ./guest", "absent: no such sysroot"},
      {"EmptySysroot", "mkdir empty; truestack record -L empty -- ./guest",
       "empty: the sysroot lacks"},
      {"MissingProgram", "truestack record -- ./absent", "./absent: No such file"},
      {"ProgramNotOnPath", "truestack check -- absent", "absent: no such program"},
      {"NoProgram", "truestack record", "name a program"},
      {"NotElf", "echo text >other; chmod +x other; truestack record -- ./other", "not an ELF"},
      {"CutProgram", "head -c 1000 guest >other; chmod +x other; truestack record -- ./other",
       "other: "},
      {"UnsupportedArchitecture", Patched(18, "\\x2b") + "truestack record -- ./other",
       "unsupported architecture"},
      {"UnknownRegister", "truestack record --user-regs=lr,rax -- ./guest", "no register 'rax'"},
      {"UnknownCallGraph", "truestack record --call-graph lbr -- ./guest", "--call-graph lbr"},
      {"UnknownCpu", "truestack record --cpu absent -- ./guest", "--cpu absent"},
      {"ZeroPeriod", "truestack record -c 0 -- ./guest", "-c"},
      {"NegativeTimeout", "truestack record --timeout -1 -- ./guest", "--timeout"},
      {"UnknownEnd", "truestack record --expect-exit 256 -- ./guest", "--expect-exit 256: "},
      {"NegativeSeed", "truestack record --seed -1 -- ./guest", "--seed"},
      {"ShareOver100", "truestack check --max-ungraded 101", "--max-ungraded: "},
      {"MissingDirectory", "truestack record -o absent/a -- ./guest", "absent/a: No such file"},
      {"FileSizeLimit", "ulimit -f 100; truestack record -- ./guest", "File too large"},
      {"FullStandardOutput", "truestack check >/dev/full", "No space left"},
      {"MissingTruth", "cp perf.data other; truestack check -i other", "other.truth: no such"},
      {"TruthIsAFifo", "cp perf.data other; mkfifo other.truth; truestack check -i other",
       "other.truth: not a regular file"},
      {"TruthOfAnotherRecording",
       "truestack record -o other -c 999 -- ./guest &>/dev/null; cp perf.data other; "
       "truestack check -i other",
       "belongs to another recording"},
  };
}

class BadInput : public testing::TestWithParam<Mistake> {
 protected:
  void SetUp() override {
    scratch_.Output("cp " + GuestFor("aarch64") +
                    " guest && chmod u+w guest && truestack record -c 1000 -- ./guest && "
                    "sha256sum perf.data* >sums");
  }

  void ExpectRefusal(const std::string& command_line, const std::string& message) const {
    const CommandResult result = scratch_.Run(command_line);
    EXPECT_EQ(result.exit_code, 2);
    EXPECT_THAT(result.errors, testing::MatchesRegex("truestack: [^\n]+\n"));
    EXPECT_THAT(result.errors, testing::HasSubstr(message));
    EXPECT_EQ(scratch_.Output("sha256sum perf.data*"), scratch_.Output("cat sums"));
  }

  Scratch scratch_;
};

INSTANTIATE_TEST_SUITE_P(Mistakes, BadInput, testing::ValuesIn(Mistakes()),
                         [](const auto& info) { return info.param.name; });

TEST_P(BadInput, IsRefused) { ExpectRefusal(GetParam().command_line, GetParam().message); }

// The small file system lasts only as long as its namespace, so its files are copied back out.
TEST_F(BadInput, FullDiskIsRefused) {
  const std::string on_small_disk =
      "mkdir -p disk; unshare --map-root-user --mount bash -c '"
      "mount -t tmpfs -o size=8m tmpfs disk && cd disk || exit; ";
  if (scratch_.Run(on_small_disk + "'").exit_code != 0) GTEST_SKIP() << "cannot mount a tmpfs";
  ExpectRefusal(on_small_disk +
                    "mv ../perf.data* . && truestack record -- ../guest; "
                    "status=$?; mv perf.data* ..; ls -A >&2; exit $status'",
                "perf.data: No space left on device");
}

// `script` has more to print than a pipe holds, so it is still running when the file changes.
class ChangingFile : public testing::Test {
 protected:
  CommandResult RunScriptAnd(const std::string& change) const {
    scratch_.Output("truestack record -c 10 --call-graph dwarf,64 -- " + GuestFor("aarch64") +
                    "; rm -rf root; mkdir root; cp --parents "
                    "$(realpath $RUNFILES_DIR/truestack_bundle/sysroots/aarch64/lib/ld-*) root");
    return scratch_.Run(
        "loader=$(find root -type f); truestack script --symfs root --format jsonl | { read -r; " +
        change + "; cat >/dev/null; }");
  }

  Scratch scratch_;
};

TEST_F(ChangingFile, IsAnError) {
  const std::string overwrite = "head -c 99999 /dev/zero | dd conv=notrunc status=none of=";
  for (const auto& [file, name] :
       {std::pair("$loader", "ld-linux-aarch64.so.1"), std::pair("perf.data", "perf.data")}) {
    for (const std::string& change : {std::string("truncate -s 0 "), overwrite}) {
      const CommandResult result = RunScriptAnd(change + file);
      EXPECT_EQ(result.exit_code, 2) << change << file;
      EXPECT_THAT(result.errors,
                  testing::EndsWith(std::string(name) + ": changed while it was being read\n"));
    }
  }
}

TEST_F(ChangingFile, IsNotOneThatIsReplacedOrARecordingThatGrows) {
  EXPECT_EQ(RunScriptAnd("echo >new; mv new $loader; echo >>perf.data").exit_code, 0);
}

class MemoryCap : public BadInput {
 protected:
  void SetUp() override {
    if (std::getenv("TRUESTACK_SANITIZED") != nullptr) GTEST_SKIP() << "sanitizers need terabytes";
    BadInput::SetUp();
  }
};

// Holes at their ends make both files larger than the address space.
TEST_F(MemoryCap, ChangesNoResult) {
  const std::string commands =
      "truestack script -j 64 --format jsonl && truestack size --json && "
      "truestack convert -o small && sha256sum small";
  scratch_.Output("truestack record -c 100 --call-graph dwarf,1024 -- ./guest");
  const std::string expected = scratch_.Output("truncate -s 1025M perf.data guest; " + commands);
  EXPECT_THAT(expected, testing::HasSubstr(R"("symbol":"main")"));
  EXPECT_TRUE(scratch_.Output("ulimit -v 1048576; " + commands) == expected);
}

TEST_F(MemoryCap, ThatIsTooLowIsRefused) {
  // Each line of a baseline takes 32 bytes.
  ExpectRefusal(
      "yes '' | head -n 4000000 >lines; ulimit -v 150000; truestack check --baseline lines",
      "out of memory");
}

}  // namespace
}  // namespace truestack
