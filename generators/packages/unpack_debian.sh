#!/usr/bin/env bash
# Usage: unpack_debian.sh PORT SET,SET... [DIRECTORY]
# Unpacks pinned sets of Debian's packages into DIRECTORY, or else, once, into truestack's cache,
# and prints where. It needs no root and no Debian. With --mirror, it prints where it downloads from.
set -euo pipefail

lock=$(dirname "${BASH_SOURCE[0]}")/debian.lock
cache=${XDG_CACHE_HOME:-$HOME/.cache}/truestack

die() {
  echo "truestack: $*" >&2
  exit 2
}

known_mirrors() {
  apt-get --print-uris update 2>/dev/null |
    sed -n "s|^'\(http[^']*/debian\)/dists/[^/]*/main/binary-.*|\1|p" | uniq || true
  if program=$(PATH=$PATH:/usr/sbin:/sbin command -v debootstrap); then
    sed -n 's/^DEF_MIRROR="\(.*\)"$/\1/p' "$program"
  fi
}

# Any of Debian's will do, since the lock has each file's checksum. apt may know others' too.
mirror() {
  local url=${TRUESTACK_DEBIAN_MIRROR:-}
  [[ -z $url ]] || { echo "${url%/}" && return; }
  for url in $(known_mirrors); do
    if grep -qx 'Origin: Debian' < <(curl -fsL --max-time 30 "$url/dists/bookworm/Release"); then
      echo "$url"
      return
    fi
  done
  die "no mirror of Debian 12 is known here, or none is in reach:" \
    "install debootstrap, which knows one, or set TRUESTACK_DEBIAN_MIRROR to its URL"
}

download() {
  local checksum=$1 url=$2 partial
  partial=$(mktemp "$cache/packages/partial.XXXXXX")
  if ! curl --fail --silent --show-error --location --retry 3 --output "$partial" "$url"; then
    echo "truestack: cannot download $url; TRUESTACK_DEBIAN_MIRROR chooses another mirror" >&2
  elif [[ $(sha256sum <"$partial") != "$checksum  -" ]]; then
    echo "truestack: $url does not match its checksum in debian.lock" >&2
  else
    mv "$partial" "$cache/packages/$checksum.deb"
    return
  fi
  rm -f "$partial"
  return 255
}

# A package is an ar archive of a 4-byte version, the control files, and the data. The header before
# each has 60 bytes, with the size at byte 48.
extract() {
  local file=$1 root=$2 at=72 size
  size=$(dd if="$file" bs=1 skip=$((at + 48)) count=10 status=none)
  at=$((at + 60 + size + size % 2))
  size=$(dd if="$file" bs=1 skip=$((at + 48)) count=10 status=none)
  dd if="$file" bs=1M iflag=skip_bytes,count_bytes skip=$((at + 60)) count=$((size)) status=none |
    tar --extract --xz --no-same-owner --directory "$root" --exclude='./usr/share/man' \
      --exclude='./usr/share/info' --exclude='./usr/share/locale' --exclude='lto1' \
      --exclude='*-lto-dump-*' --exclude='lto-dump-*'
}

if [[ ${1:-} == --mirror ]]; then
  mirror
  exit
fi
(($# == 2 || $# == 3)) || die "usage: unpack_debian.sh PORT SET,SET... [DIRECTORY]"
port=$1
sets=$2
root=${3:-$cache/debian-12/$sets-$port}
for tool in curl tar xz; do command -v $tool >/dev/null || die "fetching packages needs $tool"; done
for name in ${sets//,/ }; do
  grep -qE " $port \S+ (\S+,)?$name(,|$)" "$lock" ||
    die "debian.lock has no set $name for $port; add it to debian_sets.txt, and run update_lock.py"
done
pinned=$(grep -E " $port \S+ (\S+,)?(${sets//,/|})(,|$)" "$lock" | cut -d' ' -f1,3)

mkdir -p "$cache/packages" "$root"
if (($# == 2)); then
  exec 9>"$root.lock"
  flock 9
  if [[ -f $root/packages.txt && $(<"$root/packages.txt") == "$pinned" ]]; then
    echo "$root"
    exit
  fi
  rm -rf "$root" && mkdir "$root"
fi

export cache
export -f download extract
missing=$(while read -r checksum file; do
  [[ -f $cache/packages/$checksum.deb ]] || echo "$checksum $file"
done <<<"$pinned")
if [[ -n $missing ]]; then
  pool=$(mirror)/pool/main/ || exit 2
  xargs -n 2 -P 4 bash -c 'download "$@"' - <<<"${missing// / $pool}" || exit 2
fi
while read -r checksum _; do printf '%s\0%s\0' "$cache/packages/$checksum.deb" "$root"; done <<<"$pinned" |
  xargs -0 -n 2 -P "$(nproc)" bash -o pipefail -c 'extract "$@"' - ||
  die "cannot unpack into $root; if the disk has room, remove $cache/packages"

# An absolute link, such as that of amd64's loader, would lead to the host's file.
find "$root" -type l -lname '/*' -printf '%p\0%l\0' |
  while IFS= read -r -d '' link && IFS= read -r -d '' target; do
    rm "$link"
    ln -srT "$root$target" "$link"
  done
find "$root" -xtype l -delete
echo "$pinned" >"$root/packages.txt"
echo "$root"
