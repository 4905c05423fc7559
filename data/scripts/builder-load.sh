#!/bin/bash
# Installs the node image's programs and hands its layers to containerd. At a
# later boot it restores whatever has gone. It may be killed at any point.
# shellcheck source=data/scripts/lib.sh
. /etc/builder/lib.sh

export CONTAINERD_NAMESPACE=k8s.io CONTAINERD_SUPPRESS_DEPRECATION_WARNINGS=1
image=/run/builder-load
# Beside the snapshots, so that a layer moves there by a rename.
staging=/var/lib/containerd/builder-staging

# each COMMAND...: runs it for every line of input, several at once.
each() { xargs --no-run-if-empty --max-procs="$(($(nproc) * 2))" "$@"; }

# finished STEP: whether it was completed for this node image.
finished() { grep -qsx "$NODE_IMAGE_SHA256" "$state/$1"; }

install_programs() {
	cp -a --remove-destination "$image"/bin/* "$BIN_DIR"
	cp -a --remove-destination "$image"/cni/* /opt/cni/bin
}

missing_snapshots() {
	grep -vf <(ctr snapshots ls | sed -n 's/^\(sha256:[0-9a-f]*\) .*Committed *$/^\1/p') "$image/snapshots.txt" || true
}

missing_names() { grep -vxFf <(ctr images ls --quiet) "$image/names.txt" || true; }

# register CHAIN_ID PARENT: commits last, or a kill would leave an empty layer.
register() {
	local active=builder-$1 mounts
	if ! mounts=$(ctr snapshots prepare --target /mnt "$active" ${2:+"$2"} 2>/dev/null); then
		ctr snapshots rm "$active" || true
		mounts=$(ctr snapshots prepare --target /mnt "$active" ${2:+"$2"})
	fi
	[[ $mounts =~ upperdir=([^,]+) || $mounts =~ bind\ (/[^ ]+) ]] || fail "containerd gave no folder for a layer: $mounts"
	mv -T "$staging/${1#sha256:}" "${BASH_REMATCH[1]}"
	sync "${BASH_REMATCH[1]%/*}"
	ctr snapshots commit "$1" "$active"
}

# The unit has its own mount namespace, so this ends with the script.
mount -t ext4 -o loop,ro,nodev,nosuid,noexec "$node_image" "$image"

snapshots=$(missing_snapshots)
! finished loaded || [ -n "$snapshots$(missing_names)" ] || exit 0

report loading "the node image"
rm -rf "$state/loaded" "$staging"
mkdir -p "$staging" "$BIN_DIR" /opt/cni/bin
# Once only, so that programs which an operator has upgraded stay.
finished installed || install_programs &
programs=$!
# Naming xattr makes losing one, such as a directory's opacity, an error.
cut -d ' ' -f 1 <<<"$snapshots" | sed 's/^sha256://' | each -I {} cp -a --preserve=xattr "$image/layers/{}" "$staging"
wait "$programs"
sync -f "$staging" "$BIN_DIR" /opt/cni/bin
remember installed "$NODE_IMAGE_SHA256"

while read -r chain parent; do
	[ -z "$chain" ] || register "$chain" "$parent"
done <<<"$snapshots"
rmdir "$staging"

ctr images import --no-unpack --platform "linux/$ARCHITECTURE" "$image/images.tar" >/dev/null
each -I {} ctr images label {} io.cri-containerd.pinned=pinned <"$image/names.txt" >/dev/null
# From here each image holds its layers, and they go when it goes.
sed 's/ / containerd.io\/gc.ref.snapshot.overlayfs=/' "$image/configs.txt" | each -L 1 ctr content label >/dev/null
cut -d ' ' -f 1 "$image/snapshots.txt" | each -I {} ctr snapshots label {} containerd.io/gc.root= >/dev/null
remember loaded "$NODE_IMAGE_SHA256"
