"""The architectures that the analysis commands are built for. Each name is also Bazel's for the CPU."""

BOARDS = ["aarch64", "armv7", "s390x"]
