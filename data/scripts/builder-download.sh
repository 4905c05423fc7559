#!/bin/bash
# Downloads and verifies the node image, unless the node has it.
# shellcheck source=data/scripts/lib.sh
. /etc/builder/lib.sh

[ ! -e "$node_image" ] || exit 0
mkdir -p "${node_image%/*}"
packed=$node_image.zst
touch "$packed"

report downloading "the node image"
while [ "$(stat -c %s "$packed")" -lt "$NODE_IMAGE_DOWNLOAD_SIZE" ]; do
	if problem=$(server "/node-images/${packed##*/}" --fail --continue-at - --output "$packed" \
		--speed-limit 1024 --speed-time 30 2>&1); then
		break
	fi
	report downloading "the node image; trying again after: $problem"
	sleep 1
done

# openssl uses the CPU's SHA instructions, which not every sha256sum does.
if ! sum=$(zstd --decompress --stdout --quiet "$packed" | tee "$node_image.tmp" | openssl dgst -sha256 -r) ||
	[ "${sum%% *}" != "$NODE_IMAGE_SHA256" ]; then
	rm -f "$packed" "$node_image.tmp"
	fail "the node image does not unpack to its SHA-256: the download is damaged, or /var is full"
fi
sync "$node_image.tmp"
mv "$node_image.tmp" "$node_image"
rm "$packed"
