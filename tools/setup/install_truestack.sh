#!/usr/bin/env bash
# Installs PREFIX/bin/truestack. Bazel runs this in a directory that holds the built program.
set -euo pipefail

if (($# != 1)) || [[ -z $1 || $1 == -* ]]; then
  echo "usage: tools/bazel run //:install -- PREFIX" >&2
  exit 2
fi
program=$PWD/truestack
cd "${BUILD_WORKING_DIRECTORY:-.}"
bin=$1/bin

# A rename never leaves half a program, and works while the old one is running.
mkdir -p "$bin" || exit 2
temporary=$(mktemp "$bin/.truestack.XXXXXX") || exit 2
trap 'rm -f "$temporary"' EXIT
cp "$program" "$temporary" && chmod 755 "$temporary" || exit 2
mv -fT "$temporary" "$bin/truestack" || exit 2
echo "truestack: installed $(realpath "$bin/truestack")" >&2
