// What the commands write takes nothing away, and shows nothing to other users.
#include <gmock/gmock.h>

#include "tools/end_to_end/scratch.h"

namespace truestack {
namespace {

using testing::HasSubstr;
using testing::StartsWith;

class Outputs : public testing::Test, protected Scratch {
 protected:
  using Scratch::Run;

  Outputs() {
    Output("cp " + GuestFor("aarch64") + " guest && chmod u+w guest && " + record_ + " -- ./guest");
  }

  const std::string record_ = "truestack record --seed 1 -c 1000";
};

TEST_F(Outputs, AnEarlierRecordingIsKeptWithItsTruth) {
  const std::string first = Output("truestack check --json");
  Output("truestack record -c 2000 -- ./guest");
  EXPECT_EQ(Output("truestack check --json -i perf.data.old"), first);
  EXPECT_NE(Output("truestack check --json"), first);

  Output("echo from a board >perf.data && rm perf.data.truth && " + record_ + " -- ./guest");
  EXPECT_EQ(Output("cat perf.data.old*"), "from a board\n");
}

TEST_F(Outputs, NoInputIsReplaced) {
  Output(R"(echo data >data; echo data >x.old; echo older >x; ln -s guest link; ln data hard
            printf '#!/bin/sh\n' >peer; chmod +x peer; cp /bin/true unrelated
            truestack check --write-baseline base; truestack repro --sample 0 -o one.repro)");
  const std::string sums = Output("sha256sum *");
  for (const std::string words : {"record -o guest -- ./guest",
                                  "record -o link -- ./guest",
                                  "record -o hard -- ./guest data",
                                  "record -o data -- ./guest --input=data",
                                  "record -o data -- ./guest <data",
                                  "record -o x -- ./guest x.old",
                                  "record -o unrelated -- ./guest",
                                  "check --html guest",
                                  "check --junit perf.data.truth",
                                  "check --write-baseline perf.data",
                                  "check --baseline base --junit base",
                                  "check --junit data -- ./guest data",
                                  "check --junit /dev/stdout >>perf.data",
                                  "check --unwinder cmd:./peer --html peer",
                                  "check -i one.repro --html one.repro",
                                  "convert -o guest",
                                  "convert -o perf.data",
                                  "convert -o perf.data.truth",
                                  "convert -i - -o perf.data <perf.data",
                                  "repro --sample 0 -o guest",
                                  "repro --sample 0 -o perf.data.truth",
                                  "repro --sample 0 --kallsyms data -o data"}) {
    const CommandResult result = Run("truestack " + words);
    EXPECT_EQ(result.exit_code, 2) << words;
    EXPECT_THAT(result.errors, HasSubstr("which is never replaced")) << words;
    ASSERT_EQ(Output("sha256sum *"), sums) << words;
  }
}

TEST_F(Outputs, GoThroughLinks) {
  Output("mkdir disk && ln -s disk/real link && " + record_ + " -o link -- ./guest");
  Output(record_ + " -o link -- ./guest");
  Output("test -L link && cmp disk/real perf.data && cmp link.old perf.data");
  EXPECT_EQ(Output("truestack check --json -i link"), Output("truestack check --json"));

  Output("ln -s perf.data latest && truestack record -c 2000 -o latest -- ./guest");
  EXPECT_EQ(Output("truestack check --json -i latest"), Output("truestack check --json"));
  EXPECT_EQ(Output("truestack check --json -i latest.old"),
            Output("truestack check --json -i link"));
}

TEST_F(Outputs, GoIntoStandardOutputAndPipes) {
  EXPECT_THAT(Output("echo earlier >log && truestack check --junit /dev/stdout >>log && cat log"),
              testing::AllOf(StartsWith("earlier\n<?xml"), HasSubstr("</testsuites>\narch")));
  Output(record_ + " -o /dev/stdout -- ./guest | cmp - perf.data");
  Output("truestack convert -o small && truestack convert -o /dev/stdout | cmp - small");
  Output(
      "truestack repro --sample 0 -o one && truestack repro --sample 0 -o /dev/stdout | cmp - one");
  Output("mkfifo pipe; cmp pipe perf.data & " + record_ +
         " -o pipe -- ./guest && wait $! && test -p pipe && test -s pipe.truth");
}

TEST_F(Outputs, WithStackMemoryArePrivate) {
  Output("umask 022; " + record_ + R"( -- ./guest && truestack convert -o small &&
      truestack convert -o /dev/stdout >redirected &&
      truestack repro --sample 0 -o one.repro --export tree &&
      printf '#!/bin/sh\nstat -c %%a "$1" >seen\n' >peer && chmod +x peer &&
      truestack check --unwinder engine,cmd:./peer --html page.html)");
  EXPECT_EQ(
      Output(
          "stat -c %a perf.data* small redirected one.repro tree/perf.data | cat - seen | sort -u"),
      "600\n");
  EXPECT_EQ(Output("stat -c %a page.html"), "644\n");
}

}  // namespace
}  // namespace truestack
