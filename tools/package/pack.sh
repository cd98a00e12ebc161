#!/usr/bin/env bash
# Usage: pack.sh STAGED OUTPUT
# Packs an installation as a Debian package for this machine, or as an archive that works wherever
# it is unpacked. OUTPUT's suffix says which.
set -euo pipefail

output=$2
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
umask 022
install_in() { STAGED=$1 "$(dirname "$0")/install.sh" "$2" 2> >(grep -v installed >&2); }

if [[ $output == *.tar.gz ]]; then
  install_in "$1" "$work/truestack"
  tar --create --sort=name --mtime=@0 --owner=0 --group=0 --numeric-owner --directory "$work" \
    truestack | gzip -n -3 >"$output"
  exit
fi

root=$work/root
install_in "$1" "$root/usr"
ln -s LICENSE "$root/usr/share/doc/truestack/copyright"
gzip -n -9 "$root/usr/share/man/man1/truestack.1"
# Debian's zsh looks only here.
mv "$root"/usr/share/zsh/{site-functions,vendor-completions}
mkdir "$root/DEBIAN"
cat >"$root/DEBIAN/control" <<END
Package: truestack
Version: $("$root/usr/bin/truestack" --version | cut -d' ' -f2)
Architecture: $(uname -m | sed 's/x86_64/amd64/; s/aarch64/arm64/')
Maintainer: The truestack authors
Installed-Size: $(du -sk --apparent-size "$root/usr" | cut -f1)
Suggests: linux-perf
Section: devel
Priority: optional
Description: stack unwinder for perf.data, and a grader of unwinders
 Unwinds recordings from any supported architecture, and grades stack traces
 against the true ones that it learns by running programs under QEMU.
END
SOURCE_DATE_EPOCH=0 dpkg-deb --root-owner-group -Zgzip -z3 --build "$root" "$output" >/dev/null
