#!/usr/bin/env bash
# Usage: NAME ARCH PACKAGE...
# Unpacks Debian's PACKAGEs for ARCH, with all that they depend on, into NAME in truestack's cache,
# once, and prints that sysroot.
# It needs no root, and leaves the system's own package database alone.
set -euo pipefail

name=$1
arch=$2
shift 2
home=${XDG_CACHE_HOME:-$HOME/.cache}/truestack/debian-12
root=$home/$name
mkdir -p "$home"
exec 9>"$root.lock"
flock 9

if [[ ! -f $root/.packages || $(<"$root/.packages") != "$*" ]]; then
  if ! grep -qx VERSION_CODENAME=bookworm /etc/os-release; then
    echo "the packages come from this system's apt sources, so it must be Debian 12" >&2
    exit 2
  fi
  apt=$root.apt
  rm -rf "$root" "$apt"
  mkdir -p "$root/.versions" "$apt/state/lists/partial" "$apt/cache/archives/partial"
  touch "$apt/state/status"
  # The system's hooks would act on the system's cache, which container images empty after an update.
  cat >"$apt/apt.conf" <<END
#clear APT::Update::Post-Invoke;
#clear APT::Update::Post-Invoke-Success;
END
  options=(-qq -c "$apt/apt.conf" -o "APT::Architecture=$arch" -o "APT::Architectures=$arch"
    -o "Dir::State=$apt/state" -o "Dir::State::status=$apt/state/status" -o "Dir::Cache=$apt/cache")
  apt-get "${options[@]}" update >&2
  apt-get "${options[@]}" install --yes --download-only --no-install-recommends "$@" >&2
  for package in "$apt"/cache/archives/*.deb; do
    dpkg-deb -x "$package" "$root"
    file=${package##*/}
    dpkg-deb -f "$package" Version >"$root/.versions/${file%%_*}"
  done
  # An absolute link, such as that of amd64's loader, would lead to the host's file.
  find "$root" -type l -lname '/*' -print0 | while IFS= read -r -d '' link; do
    target=$root$(readlink "$link")
    rm "$link"
    ln -sr "$target" "$link"
  done
  rm -rf "$apt"
  echo "$*" >"$root/.packages"
fi
echo "$root"
