#!/usr/bin/env bash
# Usage: build_framehop.sh PORT DIRECTORY
# Builds DIRECTORY/libframehop.so from Debian 13's source of framehop, with Debian 13's compiler.
# framehop_adapter.rs and a copy of generators/packages lie beside this script. It prints DIRECTORY.
set -euo pipefail

here=$(dirname "${BASH_SOURCE[0]}")
directory=$2
if cmp -s "$here/framehop_adapter.rs" "$directory/framehop_adapter.rs"; then
  echo "$directory"
  exit
fi

mkdir -p "$directory"
# The compiler takes half a gigabyte, which a temporary directory may not have.
root=$(mktemp -d "$directory/build.XXXXXX")
trap 'rm -rf "$root"' EXIT
unpack=(bash "$here/unpack_debian.sh" "$1" debian13-framehop "$root")
# A point release of Debian 13 may have replaced the files that are pinned.
"${unpack[@]}" >/dev/null ||
  { python3 "$here/update_lock.py" "debian13-framehop:$1" && "${unpack[@]}" >/dev/null; }
libraries=$(echo "$root"/usr/lib/*-linux-gnu)
loader=$(echo "$libraries"/ld-linux-*.so.?)

run() {
  "$loader" --inhibit-cache --library-path "$libraries" "$root/usr/bin/$1" "${@:2}"
}

# The standard library has crates of the same names, so each is named by its path.
built=()
compile() {
  run rustc --sysroot "$root/usr" -C opt-level=3 -C panic=abort -L "$root" --out-dir "$root" \
    "${built[@]}" "$@"
}

crate() {
  local name=${1//-/_}
  compile --crate-type rlib --cap-lints allow --crate-name "$name" --edition "$2" \
    "$root/usr/share/cargo/registry/$1"-[0-9]*/src/lib.rs "${@:3}"
  built+=(--extern "$name=$root/lib$name.rlib")
}

crate arrayvec 2018
crate cfg-if 2018
crate fallible-iterator 2018
crate gimli 2018 --cfg 'feature="read"' --cfg 'feature="read-core"'
crate framehop 2021
compile --crate-type staticlib --edition 2021 -C lto -D warnings "$here/framehop_adapter.rs"
run ld -shared -s --gc-sections -u framehop_open -o "$root/libframehop.so" \
  "$root/libframehop_adapter.a"
mv "$root/libframehop.so" "$root/packages.txt" "$directory"
# Last, since it says that the rest is there.
cp "$here/framehop_adapter.rs" "$directory"
echo "$directory"
