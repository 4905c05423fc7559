#!/usr/bin/env bash
# A node image from the usual tools, on every core where they allow it.
#
#   mkimage.sh DIR ARCHIVES PROGRAM...    ARCHIVES lists gzip tar files
set -euo pipefail
mkdir -p "$1/tree/bin"
cd "$1"
cp "${@:3}" tree/bin
# shellcheck disable=SC2016 # for the inner shell
xargs --max-procs="$(nproc)" -I {} sh -c 'mkdir "tree/${0##*/}" && tar -xf "$0" -C "tree/${0##*/}"' {} <"$2"
read -r kilobytes _ < <(du -sk tree)
mke2fs -q -t ext4 -O ^has_journal -m 0 -i 16384 -d tree node.img $((kilobytes * 11 / 10 + 8192))k
zstd -1 -T0 --quiet node.img
sha256sum node.img
