#!/usr/bin/env bash
# Installs Bazel VERSION, once, and prints the path of its executable.
set -euo pipefail

version=$1
setup=$(dirname "${BASH_SOURCE[0]}")

status=0
prefix=$("$setup/../../generators/packages/install_conda_package.sh" bazel "$version") || status=$?
if ((status == 0)); then
  # conda-forge's `bazel` is a wrapper that splits arguments at spaces.
  echo "$prefix/bin/bazel-real"
  exit 0
fi
if ((status != 3)); then exit "$status"; fi

releases=${TRUESTACK_BAZEL_RELEASES:-https://github.com/bazelbuild/bazel/releases/download}
machine=$(uname -m)
bazel=${XDG_CACHE_HOME:-$HOME/.cache}/truestack/bazel-$version/bin/bazel
"$setup/install_release.sh" "$releases/$version/bazel-$version-linux-${machine/aarch64/arm64}" "$bazel"
echo "$bazel"
