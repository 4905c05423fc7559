#!/bin/bash
# Installs the node image's programs and hands its layers to containerd. At a
# later boot it restores whatever has gone. It may be killed at any point.
# shellcheck source=data/scripts/parts.sh
. /etc/builder/parts.sh

missing_snapshots() { grep -vf <(committed_snapshots) "$index/snapshots.txt" || true; }

missing_names() { cut -d ' ' -f 1,2 "$index/images.txt" | tr ' ' '\n' | grep -vxFf <(ctr images ls --quiet) || true; }

# prepare KEY [PARENT]: prints the folder of a new active snapshot. One that an
# earlier try left may be in any state.
prepare() {
	local mounts
	if ! mounts=$(ctr snapshots prepare --target /mnt "$@" 2>&1); then
		ctr snapshots rm "$1" >&2 || true
		mounts=$(ctr snapshots prepare --target /mnt "$@" 2>&1) || true
	fi
	[[ $mounts =~ upperdir=([^,]+) || $mounts =~ bind\ (/[^ ]+) ]] || fail "containerd gave no folder for a layer: $mounts"
	echo "${BASH_REMATCH[1]}"
}

# extract FILE FOLDER. builder wrote each path, and none leads through a symlink,
# so tar need not hold symlinks back for the end.
extract() {
	local problem
	mkdir -p "$2"
	problem=$(cd "$2" && tar --extract --file "$1" --absolute-names --numeric-owner --blocking-factor 512 --warning=no-timestamp 2>&1 &&
		{ [ ! -e xattrs ] || setfattr --no-dereference --restore=xattrs 2>&1; }) ||
		fail "cannot copy a part of the node image to $2: ${problem%%$'\n'*}"
}

# stage NAME FILE: copies a part out for each missing snapshot that it fills, and prints those.
stage() {
	local chain part
	[[ $1 != program-* ]] || extract "$2" "$staging/$1"
	while read -r chain part _; do
		[ "$part" = "$1" ] || continue
		extract "$2" "$staging/${chain#sha256:}"
		echo "$chain"
	done <"$staging/missing"
}

# flush: passes its input on, a batch a line, once the disk has it.
flush() {
	local batch chain
	while read -r batch; do
		while read -r -t 0 && read -r chain; do batch+=" $chain"; done
		sync -f "$staging" || fail "the disk that holds $staging did not take the layers"
		echo "$batch"
	done
}

# register CHAIN_ID [PARENT]: commits last, or a kill would leave an empty layer.
register() {
	local folder
	folder=$(prepare "builder-$1" "${@:2}") || exit
	mv -T "$staging/${1#sha256:}/fs" "$folder"
	sync "$folder" "${folder%/*}"
	ctr snapshots commit "$1" "builder-$1"
}

# register_in_order: registers each snapshot of its input as soon as its parent is.
register_in_order() {
	local -A parents staged
	local chain parent batch ready
	while read -r chain _ parent; do parents[$chain]=$parent; done <"$staging/missing"
	while read -ra batch; do
		for chain in "${batch[@]}"; do staged[$chain]=; done
		while true; do
			ready=()
			for chain in "${!staged[@]}"; do
				[[ -v "parents[${parents[$chain]:-none}]" ]] || ready+=("$chain")
			done
			[ ${#ready[@]} -gt 0 ] || break
			for chain in "${ready[@]}"; do echo "$chain${parents[$chain]:+ ${parents[$chain]}}"; done | each "$jobs" "$0" register || exit
			for chain in "${ready[@]}"; do unset "staged[$chain]" "parents[$chain]"; done
		done
	done
}

name_images() {
	ctr images import --no-unpack --platform "linux/$ARCHITECTURE" "$index/images.tar" >/dev/null
	sed 's/ .*/ io.cri-containerd.pinned=pinned/' "$index/images.txt" | each 2 ctr images label >/dev/null
}

install_programs() {
	mkdir -p "$BIN_DIR" /opt/cni/bin
	mv -f "$staging"/program-*/bin/* "$BIN_DIR"
	mv -f "$staging"/program-*/cni/* /opt/cni/bin
	sync -f "$BIN_DIR" /opt/cni/bin
	remember installed "$NODE_IMAGE_SHA256"
}

# wanted: the lines of parts.txt that the node lacks. Programs come once only,
# so that those which an operator has upgraded stay.
wanted() {
	grep -f <(
		cut -d ' ' -f 2 "$staging/missing"
		finished installed || echo ^program-
	) /etc/builder/parts.txt || true
}

load() {
	local jobs=$(($(nproc) * 2)) fetches=2 file naming
	! finished loaded || [ -n "$(missing_snapshots)$(missing_names)" ] || exit 0
	report loading "the node image" &
	rm -rf "$state/loaded" "$state/kept" "$index"
	mkdir -p "$kept"
	mount_disk
	# More downloads at once would only make the first one late.
	! has_disk || fetches=$jobs
	# In a snapshot, files get the file system and the label that a pull gives them.
	staging=$(prepare builder-staging) || exit
	export staging
	file=$(grep '^index ' /etc/builder/parts.txt | each 1 "$0" obtain) || exit
	extract "${file#* }" "$index"
	missing_snapshots >"$staging/missing"
	wait

	name_images &
	naming=$!
	wanted | each "$fetches" "$0" obtain | each "$jobs" "$0" stage | flush | register_in_order || exit
	finished installed || install_programs
	wait "$naming"
	[ -z "$(missing_snapshots)" ] || fail "containerd dropped a layer during the load"
	# This containerd reads pins only when it starts.
	[[ ! $(containerd --version) =~ \ v?1\.6\. ]] || systemctl restart containerd
	sync -f "$index"
	remember loaded "$NODE_IMAGE_SHA256"
}

"${@:-load}"
