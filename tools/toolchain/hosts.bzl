"""The architectures that the whole of truestack is built for. Each name is also Bazel's for the CPU."""

HOSTS = ["x86_64", "aarch64"]
