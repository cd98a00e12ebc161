#!/usr/bin/env bash
# Usage: try_in_fresh_root.sh SUITE [ARCHIVE]
# Makes a minimal root of a Debian release, such as bookworm or trixie, with a user who has no sudo.
# That user clones this checkout's HEAD and runs the README's commands, or else unpacks ARCHIVE and
# uses it. Run this as root, with mmdebstrap installed. It leaves nothing behind.
set -euo pipefail
if (($# < 1 || $# > 2)); then sed -n 's/^# //p' "$0" | sed 4q >&2 && exit 2; fi

# The root is mounted where nothing else can see it, and no process outlives it.
if (($$ != 1)); then
  ROOT=$(mktemp -d "${TMPDIR:-/var/tmp}/truestack-root.XXXXXX")
  trap 'rm -rf --one-file-system "$ROOT"' EXIT
  ROOT=$ROOT unshare --mount --pid --fork --kill-child --mount-proc "$0" "$@"
  exit
fi

suite=$1
archive=${2:-}
checkout=$(cd "$(dirname "$0")/../.." && pwd)
home=/home/visitor

# shellcheck disable=SC2016
expect_plugin='
  truestack check -- /bin/ls / 2>errors || { cat errors; exit 1; }
  if grep "GDB stub" errors; then exit 1; fi
  truestack doctor --json "$(uname -m)" | grep -q "\"detail\":\"the plugin"'
if [[ -n $archive ]]; then
  tools=gzip
  # shellcheck disable=SC2016
  steps='tar -xf truestack.tar.gz
    PATH=$PWD/truestack/bin:$PATH
    truestack demo
    truestack record -c 1000 -- /bin/ls / >/dev/null
    truestack script | grep -c __libc_start_main
    truestack check --unwinder libdw,libunwind -- /bin/true >/dev/null'
else
  tools=ca-certificates,curl,git,xz-utils
  # shellcheck disable=SC2016
  steps='git clone --quiet "file://$PWD/origin.git" truestack
    cd truestack
    time tools/bazel run //:truestack -- demo
    time tools/bazel test //...
    tools/bazel run //:install -- ~/.local
    PATH=~/.local/bin:$PATH'
fi

mmdebstrap --quiet --variant=minbase --include="$tools" "$suite" "$ROOT" \
  "$("$checkout/generators/packages/unpack_debian.sh" --mirror)"
chmod 755 "$ROOT"
chroot "$ROOT" useradd --create-home --uid 1000 --user-group visitor
if [[ -n $archive ]]; then
  cp "$archive" "$ROOT$home/truestack.tar.gz"
else
  git clone --quiet --bare --no-hardlinks "$checkout" "$ROOT$home/origin.git"
  # It reaches the network as this machine does, and gets Bazel the same way.
  cp /etc/hosts /etc/resolv.conf "$ROOT/etc"
  cp /etc/ssl/certs/ca-certificates.crt "$ROOT/etc/ssl/certs"
  if conda=$(command -v micromamba); then cp "$conda" "$ROOT/usr/local/bin"; fi
fi
chown -R 1000:1000 "$ROOT$home"

# Not chroot, inside which the kernel allows no user namespace.
mount --bind "$ROOT" "$ROOT"
cd "$ROOT"
mount --rbind /dev dev
mount --rbind /sys sys
mount -t proc proc proc
pivot_root . mnt
cd "$home"
/bin/umount --lazy /mnt
/usr/bin/setpriv --reuid=1000 --regid=1000 --clear-groups --reset-env \
  /bin/bash -e -o pipefail -c "$steps$expect_plugin"
echo "$suite: passed"
