#!/usr/bin/env bash
# Records some fixtures. Fills DIRECTORY/seeds, and DIRECTORY/symfs with the files that they name.
set -euo pipefail
work=$1
truestack=$PWD/truestack
export RUNFILES_DIR=${PWD%/*} TRUESTACK_BUNDLED_LIBC=1
sysroots=$RUNFILES_DIR/truestack_bundle/sysroots
rm -rf "$work"/{raw,symfs,seeds,seeds.new}
mkdir -p "$work"/{raw,symfs}
cp -L fixtures/* "$work/raw"
cut_seeds=$PWD/tools/fuzz/cut_seeds
cd "$work/raw"

# One sample in a signal handler as a reproducer, whose excerpts are quicker to load than a libc.
reproduce() {
  "$truestack" record -o whole --call-graph "$2" -- "./$1"
  "$truestack" script -i whole --format jsonl --max-stack 1 --no-inline >names
  local line
  line=$(grep -n '"symbol":"work"' names | sed -n '1s/:.*//p')
  "$truestack" repro -i whole --sample $((line - 1)) -o "$1.repro"
  "$truestack" repro -i "$1.repro" --export exported
  mv exported/perf.data "$1.data"
  mv exported/perf.data.truth "$1.data.truth"
  cp -r exported/symfs "$work"
  rm -r exported whole whole.truth names
}

for program in signals.*-fp; do reproduce "$program" fp; done
for program in signals.*-nofp; do reproduce "$program" dwarf,2048; done
for program in threads.*-fp; do
  "$truestack" record -o "$program.data" -c 20000 --call-graph dwarf,256 -- "./$program"
done
"$truestack" record -o compat.data -c 20000 --call-graph fp --kernel-64 -- ./threads.armv7.O2-fp
"$truestack" convert -i signals.aarch64.O2-nofp.data -o converted.data
printf '%s\n' 'ffff0000 T _text' 'ffff0100 t schedule' >kallsyms
install -D kallsyms "$work/symfs/proc/kallsyms"

"$cut_seeds" "$work/seeds.new" ./* "$sysroots"/*/lib/{ld*.so.?,*/libc.so.6}
mv "$work/seeds.new" "$work/seeds"
