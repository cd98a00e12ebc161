#!/usr/bin/env bash
# Usage: OUTPUT PROGRAM DOCUMENT...
# Packs the program and its manual as a Debian package for this machine's port.
set -euo pipefail

output=$1
program=$2
shift 2
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
root=$work/debian/truestack
port=$(dpkg --print-architecture)
umask 022

install -D -m 755 "$program" "$root/usr/bin/truestack"
for document in "$@"; do install -D -m 644 "$document" "$root/usr/share/doc/truestack/$document"; done
ln -s LICENSE "$root/usr/share/doc/truestack/copyright"

# dpkg-shlibdeps runs only inside a source package.
echo "Source: truestack" >"$work/debian/control"
mkdir "$root/DEBIAN"
libraries=$(cd "$work" && dpkg-shlibdeps --warnings=0 -O "$root/usr/bin/truestack")

# The demo's programs load each other port's C library.
sysroots=
for other in $GUEST_PORTS; do
  if [[ $other != "$port" ]]; then sysroots+=", libc6-$other-cross, libgcc-s1-$other-cross"; fi
done

cat >"$root/DEBIAN/control" <<END
Package: truestack
Version: $("$program" --version | cut -d' ' -f2)
Architecture: $port
Maintainer: The truestack authors
Installed-Size: $(du -sk --apparent-size "$root/usr" | cut -f1)
Depends: ${libraries#*=}, qemu-user$sysroots
Recommends: libunwind8, linux-perf
Section: devel
Priority: optional
Description: stack unwinder for perf.data, and a grader of unwinders
 Unwinds recordings from any supported architecture, and grades stack traces
 against the true ones that it learns by running programs under QEMU.
END
SOURCE_DATE_EPOCH=0 dpkg-deb --root-owner-group -Zgzip --build "$root" "$output" >/dev/null
