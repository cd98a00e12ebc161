workspace(name = "truestack")

# Bazel's built-in rules load these three. Debian's copies let the build run with no network.
local_repository(
    name = "rules_cc",
    path = "/usr/share/bazel/rules/cc",
)

local_repository(
    name = "bazel_skylib",
    path = "/usr/share/bazel/tools/skylib",
)

local_repository(
    name = "rules_python",
    path = "tools/rules/rules_python",
)

load("//tools/cross:debian_toolchain.bzl", "debian_toolchains")

debian_toolchains()
