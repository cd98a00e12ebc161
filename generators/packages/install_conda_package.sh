#!/usr/bin/env bash
# Installs NAME at VERSION from conda-forge into truestack's cache, once, and prints its prefix.
# Exits 3 where neither micromamba nor conda is on PATH.
set -euo pipefail

name=$1
version=$2
prefix=${XDG_CACHE_HOME:-$HOME/.cache}/truestack/$name-$version-conda

# A conda prefix cannot be renamed into place, so a marker tells a whole one from a broken one.
if [[ ! -e $prefix/.complete ]]; then
  conda=$(command -v micromamba || command -v conda) || exit 3
  echo "truestack: installing $name $version from conda-forge into $prefix" >&2
  rm -rf "$prefix"
  "$conda" create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge \
    "$name=$version" >&2 </dev/null || exit 2
  touch "$prefix/.complete"
fi
echo "$prefix"
