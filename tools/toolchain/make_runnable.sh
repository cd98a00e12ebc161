#!/usr/bin/env bash
# Usage: make_runnable.sh ROOT
# Makes the programs of an unpacked Debian root run from there on any Linux. Each becomes a script
# that starts it with the root's own loader and libraries. ROOT/path has those meant for PATH.
set -euo pipefail
shopt -s extglob nullglob
export LC_ALL=C
cd "$1"

triple=$(uname -m)-linux-gnu
version=$(printf '%s\n' usr/lib/gcc*/*/+([0-9]) | sed -n '$s|.*/||p') # That of GCC, if it is there.

# Nothing reads these, and each file costs time in every sandbox.
rm -rf usr/share/{lintian,bash-completion,bug} usr/{,*/}include/c++/*/{experimental,parallel,ext/pb_ds} \
  usr/{,*/}include/{drm,finclude,misc,mtd,rdma,scsi,sound,video,xen} usr/{,*/}lib/{,*/}{gconv,ldscripts} \
  usr/{,*/}include/linux/!(byteorder)/ usr/lib/llvm-*/build usr/lib/*/perl usr/lib/gcc*/*/*/lib*san*
if [[ -d usr/share/doc ]]; then find usr/share/doc -type f ! -name copyright -delete; fi
find . -xtype l -delete

# A linker script names its files by absolute path, which would be the host's.
for script in usr/{*/lib,lib/*}/lib{c.so,m.so,m.a}; do
  if [[ ! -L $script ]] && grep -qI GROUP "$script"; then sed -i -E 's| /[^ *]*/| |g' "$script"; fi
done

if [[ -d usr/share/fonts ]]; then
  echo '<fontconfig><dir prefix="relative">usr/share/fonts</dir></fontconfig>' >fonts.conf
fi

# A host's own gcc would look for these on PATH. This is where a cross compiler has them.
if [[ -e usr/lib/gcc/$triple/$version/cc1 || -e usr/libexec/gcc/$triple/$version/cc1 ]]; then
  mkdir -p "usr/$triple/bin"
  for tool in as ld ld.bfd ld.gold; do
    if [[ -e usr/bin/$triple-$tool ]]; then ln -s "../../bin/$triple-$tool" "usr/$triple/bin/$tool"; fi
  done
fi

# The fifth byte of an ELF file is 1 if it has 32 bits.
declare -A class_of
while IFS= read -r file; do
  read -r -n 5 magic <"$file" || continue
  if [[ $magic == $'\177ELF'* ]]; then class_of[$file]=$(printf %d "'${magic:4}"); fi
done < <(find . -type f -perm -u+x ! -name '*.so*' -printf '%P\n')

declare -A program_of
for program in "${!class_of[@]}"; do program_of[$program]=$program; done
mapfile -t links < <(find . -type l -xtype f ! -name '*.so*' -printf '%P\n')
mapfile -t targets < <(realpath --relative-to=. . "${links[@]}")
for index in "${!links[@]}"; do
  target=${targets[index + 1]}
  if [[ -v class_of[$target] ]]; then program_of[${links[index]}]=$target; fi
done
for name in "${!program_of[@]}"; do
  if [[ $name == @(usr/bin|usr/lib/chromium|usr/lib/perf-core)/* ]]; then
    base=${name##*/}
    program_of[path/${base%-1[249]}]=${program_of[$name]}
  fi
done

# Debian's gcc makes its own header folders absolute, and those paths would reach what it writes.
# shellcheck disable=SC2016
gcc_flags() {
  local own=(usr/lib/gcc*/*/"$version") folders=() folder
  local target=${own[0]%/*} && target=${target##*/}
  if [[ $1 == *g++ ]]; then
    local cxx=c++/$version
    folders=(usr/{,"$target"/}include/"$cxx" usr/{include/"$target/$cxx","$target/include/$cxx/$target"})
  fi
  printf '%s' '-no-canonical-prefixes -fno-canonical-system-headers --sysroot="$root" -nostdinc'
  for folder in "${folders[@]}" "${own[0]}/include" usr/{"$target"/include,include/"$target",include}; do
    if [[ -d $folder ]]; then printf ' -idirafter "$root/%s"' "$folder"; fi
  done
}

# shellcheck disable=SC2016
script_for() {
  local name=$1 program=$2 up=${1//+([^\/])/..} setting='' flags=''
  local libraries="\$root/lib/$triple:\$root/usr/lib/$triple:\$root/usr/lib/$triple/pulseaudio"
  if ((class_of[$program] == 1)); then libraries='$root/lib32'; fi
  case $name in
    path/?(*-)@(gcc|g++)) flags=$(gcc_flags "$name") ;;
    path/clang?(++)) flags=-no-canonical-prefixes ;;
    path/rustc) flags='--sysroot "$root/usr"' ;;
    path/@(python|gdb)*) setting='PYTHONHOME=$root/usr PYTHONDONTWRITEBYTECODE=1' ;;
    path/chromium*) setting='FONTCONFIG_FILE=$root/fonts.conf' ;;
  esac
  echo "#!/bin/sh
root=\${0%/*}/${up#../}
# Bazel starts its compiler by an absolute path, and wants relative ones back.
[ \"\${root%/external/*}\" -ef . ] && root=external/\${root##*/external/}
${setting:+$setting }exec \"\$root/${program%/*}/loader${class_of[$program]}\" --inhibit-cache \\
  --library-path \"$libraries\" \\
  --argv0 \"\$root/${program%/*}/${name##*/}\" \"\$root/$program.elf\" $flags \"\$@\""
}

for program in "${!class_of[@]}"; do
  mv "$program" "$program.elf"
  # The loader is then /proc/self/exe, beside which some programs look for their files.
  if ((class_of[$program] == 1)); then loader=(lib32/ld-linux*); else loader=({,usr/}lib/"$triple"/ld-linux*); fi
  beside=${program%/*}/loader${class_of[$program]}
  [[ -e $beside ]] || ln "${loader[0]}" "$beside"
done
mkdir path
rm -f "${!program_of[@]}"
for name in "${!program_of[@]}"; do
  text=$(script_for "$name" "${program_of[$name]}")
  echo "$text" >"$name"
done
chmod +x "${!program_of[@]}"
