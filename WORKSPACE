workspace(name = "truestack")

load("//tools/toolchain:repositories.bzl", "bazel_dependencies", "truestack_dependencies")

bazel_dependencies()

truestack_dependencies()
