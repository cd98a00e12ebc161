#!/usr/bin/env bash
# Installs buildifier, once, and prints the path of its executable.
set -euo pipefail

version=8.5.1
setup=$(dirname "${BASH_SOURCE[0]}")

status=0
prefix=$("$setup/../../generators/packages/install_conda_package.sh" buildifier "$version") || status=$?
if ((status == 0)); then
  echo "$prefix/bin/buildifier"
  exit 0
fi
if ((status != 3)); then exit "$status"; fi

machine=$(uname -m | sed 's/x86_64/amd64/; s/aarch64/arm64/')
case $machine in
  amd64) checksum=887377fc64d23a850f4d18a077b5db05b19913f4b99b270d193f3c7334b5a9a7 ;;
  arm64) checksum=947bf6700d708026b2057b09bea09abbc3cafc15d9ecea35bb3885c4b09ccd04 ;;
  *) echo "truestack: buildifier has no release for $machine" >&2 && exit 2 ;;
esac
releases=https://github.com/bazelbuild/buildtools/releases/download
buildifier=${XDG_CACHE_HOME:-$HOME/.cache}/truestack/buildifier-$version/bin/buildifier
"$setup/install_release.sh" "$releases/v$version/buildifier-linux-$machine" "$buildifier" "$checksum"
echo "$buildifier"
