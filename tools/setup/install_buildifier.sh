#!/usr/bin/env bash
# Installs buildifier, once, and prints the path of its executable.
set -euo pipefail

version=8.5.1
setup=$(dirname "${BASH_SOURCE[0]}")

status=0
prefix=$("$setup/install_conda_package.sh" buildifier "$version") || status=$?
if ((status == 0)); then
  echo "$prefix/bin/buildifier"
  exit 0
fi
if ((status != 3)); then exit "$status"; fi

releases=${TRUESTACK_BUILDIFIER_RELEASES:-https://github.com/bazelbuild/buildtools/releases/download}
buildifier=${XDG_CACHE_HOME:-$HOME/.cache}/truestack/buildifier-$version/bin/buildifier
"$setup/install_release.sh" "$releases/v$version/buildifier-linux-$(dpkg --print-architecture)" "$buildifier"
echo "$buildifier"
