// What the Debian package holds, and that it works far from the checkout.
#include <gmock/gmock.h>

#include "tools/end_to_end/scratch.h"

namespace truestack {
namespace {

using testing::HasSubstr;

const std::string kPackage = "\"$DATA\"/tools/package/truestack.deb";

TEST(Package, DependsOnItsLibrariesQemuAndTheSysroots) {
  const std::string depends = Scratch().Output("dpkg-deb --field " + kPackage + " Depends");
  for (const char* name : {"libdw1", "libcapstone4", "qemu-user", "libc6-armhf-cross"})
    EXPECT_THAT(depends, HasSubstr(name));
}

TEST(Package, HoldsAProgramThatWorksAloneAndItsManual) {
  const Scratch scratch;
  scratch.Output("dpkg-deb --extract " + kPackage + " root && cp " + GuestFor("aarch64") +
                 " guest");
  const auto run = [&](const std::string& arguments) {
    return scratch.Output("env -i PATH=/usr/bin root/usr/bin/truestack " + arguments);
  };
  EXPECT_EQ(run("--version"),
            "truestack " + scratch.Output("dpkg-deb --field " + kPackage + " Version"));
  run("record -c 1000 -- ./guest");
  EXPECT_THAT(run("script"), HasSubstr("Compare"));
  EXPECT_THAT(run("check -i perf.data"), HasSubstr("aarch64"));
  EXPECT_THAT(scratch.Output("cd root/usr/share/doc/truestack && cat copyright docs/script.md"),
              HasSubstr("Apache License"));
}

}  // namespace
}  // namespace truestack
