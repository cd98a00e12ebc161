#!/usr/bin/env bash
# Installs bin/truestack, lib/truestack, a header, the manuals and the shells' completions under
# PREFIX. Bazel runs this in a directory that holds them, unless STAGED says where they are.
set -euo pipefail

die() {
  echo "$*" >&2
  exit 2
}

if (($# != 1)) || [[ -z $1 || $1 == -* ]]; then die "usage: tools/bazel run //:install -- PREFIX"; fi
staged=$(realpath "${STAGED:-tools/package/staged}")
cd "${BUILD_WORKING_DIRECTORY:-.}"
prefix=$(realpath -m -- "$1")
[[ $prefix != *[:\;]* ]] || die "truestack: $prefix: no library can be loaded from a path with : or ;"
for part in lib/truestack:host/ld.so share/doc/truestack:CHANGELOG.md; do
  folder=$prefix/${part%:*}
  [[ ! -e $folder || -e $folder/${part#*:} ]] || die "truestack: $folder is in the way, and is not ours"
done

# Renames never leave half a file, and work while the old one is running.
umask 022
mkdir -p "$prefix" || exit 2
mkdir -p "$prefix"/{bin,include,lib,share/{doc,man/man1,bash-completion/completions,zsh/site-functions}} || exit 2
new=$(mktemp -d "$prefix/lib/.truestack.XXXXXX") || exit 2
trap 'rm -rf "$new"' EXIT
cp -rL --no-preserve=mode "$staged"/. "$new" || exit 2
find "$new/bin" "$new/lib/truestack/qemu" -type f -exec chmod +x {} +
find "$new/lib" -name 'ld*.so*' ! -name '*.cache' -exec chmod +x {} +
for part in lib/truestack share/doc/truestack share/man/man1/truestack.1 include/truestack_unwinder.h \
  share/bash-completion/completions/truestack share/zsh/site-functions/_truestack bin/truestack; do
  if [[ -d $new/$part && -d $prefix/$part ]]; then mv -T "$prefix/$part" "$new/$part.old" || exit 2; fi
  mv -fT "$new/$part" "$prefix/$part" || exit 2
done
echo "truestack: installed $prefix/bin/truestack" >&2
