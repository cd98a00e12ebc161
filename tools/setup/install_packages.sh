#!/usr/bin/env bash
# Installs those Debian packages, named in the given lists, that are not installed yet.
set -euo pipefail

mapfile -t wanted < <(sed 's/#.*//' "$@" | grep -oE '[a-z0-9][a-z0-9+.-]+')

if ! command -v dpkg-query >/dev/null; then
  echo "truestack: this is not Debian; install your system's equivalents of: ${wanted[*]}" >&2
  exit 0
fi

# A host's own compiler provides its triple's package name, so provided names count as installed.
# shellcheck disable=SC2016
installed=$(dpkg-query --show --showformat='${db:Status-Status} ${Package} ${Provides}\n' |
  sed -n 's/^installed //p' | tr -s ', ' '\n')
mapfile -t missing < <(printf '%s\n' "${wanted[@]}" | grep -vxFf <(echo "$installed"))
if ((${#missing[@]} == 0)); then exit 0; fi

echo "truestack: installing Debian packages: ${missing[*]}" >&2
as_root=()
if (($(id -u) != 0)); then
  if ! command -v sudo >/dev/null; then
    echo "truestack: as root, run: apt-get install --no-install-recommends ${missing[*]}" >&2
    exit 2
  fi
  as_root=(sudo)
fi
# An unrelated source that is out of reach must not stop us; a real fault shows in the install.
"${as_root[@]}" apt-get update -qq >&2 || true
"${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
  apt-get -o DPkg::Lock::Timeout=300 install -y -qq --no-install-recommends \
  "${missing[@]}" >&2 </dev/null
