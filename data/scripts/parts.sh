# shellcheck shell=bash
# Gets the node image's parts, each checked against its SHA-256 in the config.
# shellcheck source=data/scripts/lib.sh
. /etc/builder/lib.sh

export CONTAINERD_NAMESPACE=k8s.io CONTAINERD_SUPPRESS_DEPRECATION_WARNINGS=1
kept=$state/parts
# shellcheck disable=SC2034 # for the scripts that source this
index=$state/index
device=/dev/disk/by-label/$NODE_IMAGE_LABEL
disk=$RUNTIME_DIRECTORY

# each JOBS COMMAND...: runs it with each line of input, several at once. A step
# of this script is run as: each JOBS "$0" STEP.
each() { xargs --no-run-if-empty --max-lines=1 --max-procs="$1" "${@:2}"; }

# finished STEP: whether it was completed for this node image.
finished() { grep -qsx "$NODE_IMAGE_SHA256" "$state/$1"; }

# committed_snapshots: a pattern for each one's line in snapshots.txt.
committed_snapshots() { ctr snapshots ls | sed -n 's/^\(sha256:[0-9a-f]*\) .*Committed *$/^\1/p'; }

# hashes_to SHA256: openssl uses the CPU's SHA instructions, which not every sha256sum does.
hashes_to() { [[ $(openssl dgst -sha256 -r) == "$1 "* ]]; }

# The unit has its own mount namespace, so the mount ends with the script.
mount_disk() {
	local problem
	[ ! -e "$device" ] || problem=$(mount -t ext4 -o ro,nodev,nosuid,noexec "$device" "$disk" 2>&1) ||
		report loading "without $device, which cannot be mounted: $problem"
}

has_disk() { [ -e "$disk/index.tar" ]; }

# kept_file NAME SHA256
kept_file() { echo "$kept/$1-$2.tar.zst"; }

# is_kept FILE SHA256 DOWNLOAD_SHA256: one that came from a disk was compressed here.
is_kept() { [ -e "$1" ] && { hashes_to "$3" <"$1" || zstd -dcq "$1" | hashes_to "$2"; }; }

# get_node_image CURL ARGS: a static host is not given the pool's token.
get_node_image() {
	if [ -z "$NODE_IMAGE_URL" ]; then
		server "/node-images/$NODE_IMAGE_SHA256.img.zst" "$@"
	else
		curl --silent --show-error --location --connect-timeout 10 "$@" "$NODE_IMAGE_URL/$NODE_IMAGE_SHA256.img.zst"
	fi
}

# download FILE OFFSET SIZE: goes on from what the file has.
download() {
	local have problem
	touch "$1"
	while have=$(stat -c %s "$1") && [ "$have" -lt "$3" ]; do
		problem=$(get_node_image --fail --range "$(($2 + have))-$(($2 + $3 - 1))" \
			--max-filesize "$3" --speed-limit 1024 --speed-time 30 2>&1 >>"$1") && return
		has_disk || [ ! -e "$device" ] || fail "starting again, to try $device"
		report downloading "the node image${NODE_IMAGE_URL:+ from $NODE_IMAGE_URL}; trying again after: $problem" >&2
		pause
	done
}

# obtain NAME SHA256 DOWNLOAD_SHA256 OFFSET SIZE, a line of parts.txt: prints the
# part's name and a file that holds it.
obtain() {
	local file
	file=$(kept_file "$@")
	if is_kept "$file" "$2" "$3"; then
		echo "$1 $file"
	elif [ -e "$disk/$1.tar" ] && hashes_to "$2" <"$disk/$1.tar"; then
		echo "$1 $disk/$1.tar"
	else
		[ ! -e "$disk/$1.tar" ] || report downloading "what is damaged on the disk $NODE_IMAGE_LABEL" >&2
		download "$file.partial" "$4" "$5"
		if ! hashes_to "$3" <"$file.partial"; then
			rm "$file.partial"
			fail "the download of the node image is damaged: $1 does not have its SHA-256"
		fi
		mv "$file.partial" "$file" && echo "$1 $file"
	fi
}
