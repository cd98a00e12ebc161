#!/usr/bin/env bash
# Usage: record.sh NAME FILE ROOT
# Makes one of the recordings of real_recordings.h. ROOT has the set `large` of Debian's packages.
set -euo pipefail

name=$1
file=$2
root=$3
libraries=$root/usr/lib/$(uname -m)-linux-gnu
library_path=$libraries:$libraries/ceph:$root/lib/${libraries##*/}
mkdir -p "$(dirname "$file")"

compile() { g++ -std=c++20 -O2 -x c++ -S -o /dev/null bench/speed/compiled.txt; }
compile_for_ever() { while compile; do :; done; }

# The C library can be run as a program, so each of the others starts in a process of its own.
start_libraries() {
  local loader=("$root"/lib/*/ld-linux-*.so.?)
  find "$libraries" -name '*.so*' -type f | while read -r library; do
    LD_BIND_NOW=1 "${loader[0]}" --library-path "$library_path" \
      --preload "$library" "$root"/lib/*/libc.so.6 || true
  done
}

keep_system_busy() {
  (compile && clang++ -std=c++20 -x c++ -fsyntax-only bench/speed/compiled.txt) &
  start_libraries
  for tool in gdb perf ld.lld objdump readelf xz; do "$tool" --version; done
  wait
}

# Every tool looks for the debug file beside its program.
make_stores() {
  local folder=$file.ceph
  mkdir -p "$folder"
  cp "$root/usr/bin/ceph-osd" "$folder"
  ln -sf "$root"/usr/lib/debug/.build-id/*/*.debug "$folder"
  for _ in 1 2 3 4 5; do
    mkdir "$folder/store"
    truncate --size=1G "$folder/store/block"
    LD_LIBRARY_PATH=$library_path "$folder/ceph-osd" --mkfs --id 0 --no-mon-config \
      --conf /dev/null --osd-data "$folder/store" --fsid 11111111-1111-1111-1111-111111111111 \
      --admin-socket '' --log-file /dev/null --debug-bluestore 20 --debug-bluefs 20
    rm -r "$folder/store"
  done
}

# perf runs this script again, to do the work.
if (($# == 4)); then
  "$4"
  exit
fi

# With a size, perf ends the work when the file is full, and then exits as the work did.
record() {
  local work=$1 size=$2
  shift 2
  perf record "$@" --call-graph dwarf,8192 --no-buildid-cache --max-size="${size}B" \
    -o "$file.partial" -- "$0" "$name" "$file" "$root" "$work" || ((size > 0))
  (($(stat --format=%s "$file.partial") > size))
  mv "$file.partial" "$file"
}

case $name in
  g++) record compile_for_ever 500000000 -e cpu-clock -F 4000 --mmap-pages=16M ;;
  g++-user) record compile_for_ever 408000000 -e cpu-clock:u -F 10000 ;;
  g++-2GB) record compile_for_ever 2000000000 -e cpu-clock:u -F 10000 --mmap-pages=16M ;;
  zstd) record compile 0 -e cpu-clock:u -F 10000 -z ;;
  system) record keep_system_busy 0 -e cpu-clock -F 4000 --mmap-pages=16M --all-cpus ;;
  large) record make_stores 0 -e cpu-clock:u -F 10000 --mmap-pages=16M ;;
  *) exit 2 ;;
esac
