#!/bin/sh
# Usage: libraries.sh SYSROOT
# Works the sysroot's libc, libcrypto, libgmp and libffi, through its own programs.
set -eu
bin=$1/usr/bin
here=$(dirname "$0")
scratch=$(mktemp -d)
trap 'rm -r "$scratch"' EXIT
export PYTHONHOME="$1/usr" OPENSSL_CONF=/dev/null
cat "$here"/*.py "$here"/*.sql >"$scratch/text"

for digest in md5 sha1 sha256 sha512 sha3-256 blake2b512 sm3; do
  "$bin/openssl" dgst "-$digest" "$scratch/text"
done
for cipher in aes-128-cbc aes-256-ctr aes-192-ecb chacha20 camellia-128-cbc des-ede3-cbc; do
  "$bin/openssl" enc "-$cipher" -k word -pbkdf2 -iter 2 -in "$scratch/text" -out "$scratch/secret"
  "$bin/openssl" enc -d "-$cipher" -k word -pbkdf2 -iter 2 -in "$scratch/secret" | cmp - "$scratch/text"
done
key=000102030405060708090a0b0c0d0e0f
"$bin/openssl" mac -macopt hexkey:$key$key -in "$scratch/text" poly1305
"$bin/openssl" mac -cipher aes-128-gcm -macopt hexkey:$key -macopt hexiv:$key -in "$scratch/text" gmac
for kind in rsa:1024 ed25519 ed448 "ec -pkeyopt group:P-256" "ec -pkeyopt group:P-384"; do
  # shellcheck disable=SC2086 # Some kinds are several words.
  "$bin/openssl" req -x509 -newkey $kind -noenc -subj /CN=a -keyout "$scratch/key" -out "$scratch/cert"
  "$bin/openssl" verify -check_ss_sig -trusted "$scratch/cert" "$scratch/cert"
done

"$bin/gawk" --bignum -v PREC=20000 'BEGIN {
  for (n = f = 1; n < 3000; n++) f *= n
  printf "%d %d %.3000f %.3000f\n", f ^ 9 % 1000003, length(int(f * f / (3 ^ 9000 + 1))), sqrt(2), exp(atan2(1, 3))
}'
"$bin/python3" -S -B "$here/foreign_calls.py"
"$bin/sqlite3" -bail -init /dev/null :memory: ".read $here/queries.sql"
