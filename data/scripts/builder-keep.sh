#!/bin/bash
# Does what need not hold up kubelet after a load.
# shellcheck source=data/scripts/parts.sh
. /etc/builder/parts.sh

# keep_part, with a line of parts.txt: the disk may be gone by the next boot.
keep_part() {
	local found file
	file=$(kept_file "$@")
	found=$(obtain "$@") || exit
	[ "${found#* }" != "$file" ] || return 0
	zstd -1 --force --quiet "${found#* }" -o "$file.tmp"
	mv "$file.tmp" "$file"
}

keep() {
	local line
	! finished kept || exit 0
	mount_disk
	while read -ra line; do keep_part "${line[@]}"; done </etc/builder/parts.txt
	# From here each image holds its layers, and they go when it goes.
	ctr content ls --quiet | grep -Ff - <(cut -d ' ' -f 3,4 "$index/images.txt") |
		sed 's/ / containerd.io\/gc.ref.snapshot.overlayfs=/' | each 1 ctr content label >/dev/null
	committed_snapshots | grep -f - "$index/snapshots.txt" | sed 's/ .*/ containerd.io\/gc.root=/' | each 1 ctr snapshots label >/dev/null
	ctr snapshots rm builder-staging 2>/dev/null || true
	sync -f "$kept"
	remember kept "$NODE_IMAGE_SHA256"
}

keep
