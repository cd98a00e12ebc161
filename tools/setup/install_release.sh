#!/usr/bin/env bash
# Downloads the program at URL to DESTINATION, once, if it matches CHECKSUM, or without that
# argument the one at URL.sha256.
set -euo pipefail

url=$1
destination=$2
if [[ -x $destination ]]; then exit 0; fi

echo "truestack: installing $url as $destination" >&2
mkdir -p "$(dirname "$destination")"
download=$(mktemp "$destination.XXXXXX")
trap 'rm -f "$download"' EXIT

fetch() { curl --fail --silent --show-error --location "$@"; }
if ! published=${3:-$(fetch "$url.sha256")} || ! fetch --output "$download" "$url"; then
  echo "truestack: cannot download $url and its checksum" >&2
  exit 2
fi
actual=$(sha256sum <"$download")
if [[ ${actual:0:64} != "${published:0:64}" ]]; then
  echo "truestack: $url does not match its published checksum" >&2
  exit 2
fi
chmod 755 "$download"
mv "$download" "$destination"
