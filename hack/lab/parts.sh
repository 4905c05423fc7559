#!/usr/bin/env bash
# Fetches or builds the real programs that the lab runs, into the folder given.
# Each part is keyed by its version and made once. This is the only step of the
# lab that uses the network.
set -euo pipefail

parts=${1:?usage: parts.sh DIR}
mkdir -p "$parts"

# part NAME-VERSION COMMAND...: runs COMMAND with a fresh folder as its last
# argument. It replaces any other version.
part() {
	local dir=$parts/$1
	shift
	[ -e "$dir.done" ] && return
	echo "lab: making $(basename "$dir")" >&2
	rm -rf "${dir%-*}"-[0-9]*
	"$@" "$dir"
	touch "$dir.done"
}

conda() {
	micromamba create --quiet --yes --override-channels -c conda-forge -p "${*: -1}" "${@:1:$#-1}"
}

# go_program NAME PACKAGE VERSION LDFLAGS DIR. A module of its own for each keeps
# their dependencies apart.
go_program() (
	mkdir -p "$5/module"
	cd "$5/module"
	[ -e go.mod ] || go mod init part
	go get -tool "$2@$3"
	go build -ldflags "-s -w $4" -o "$5/$1" "$2"
)

static_program() {
	CGO_ENABLED=0 go_program "$1" "$2" "$3" "" "$4"
}

debian() {
	mmdebstrap --quiet --mode=root --variant="$1" --include="$2" \
		--dpkgopt='path-exclude=/usr/share/doc/*' --dpkgopt='path-exclude=/usr/share/man/*' \
		--dpkgopt='path-exclude=/usr/share/locale/*' bookworm "$3"
}

# containerd MODULE VERSION DIR
containerd() {
	local name
	for name in containerd ctr containerd-shim-runc-v2; do
		static_program "$name" "$1/cmd/$name" "$2" "$3"
	done
}

# A dependency's replace lines do not count, and without this one containerd 1.6
# panics at its shim's first error.
older_containerd() {
	mkdir -p "$2/module"
	go -C "$2/module" mod init part
	go -C "$2/module" mod edit -replace google.golang.org/genproto=google.golang.org/genproto@v0.0.0-20200224152610-e50cd9704f63
	containerd github.com/containerd/containerd "$@"
}

# The lab uses flannel's VXLAN backend, so it leaves out two others, which need
# cgo and a cloud vendor's SDK.
flanneld() (
	mkdir -p "$2/module"
	cd "$2/module"
	go mod init part
	go mod edit -require "github.com/flannel-io/flannel@$1"
	go mod download github.com/flannel-io/flannel
	grep -v -e /tencentvpc -e /udp "$(go list -m -f '{{.Dir}}' github.com/flannel-io/flannel)/main.go" >main.go
	CGO_ENABLED=0 go build -mod=mod -ldflags "-s -w" -o "$2/flanneld" .
)

vsphere() {
	static_program controller-manager k8s.io/cloud-provider-vsphere/cmd/vsphere-cloud-controller-manager "$1" "$2"
	cp "$(dirname "${BASH_SOURCE[0]}")/vcenter/main.go" "$2/module"
	CGO_ENABLED=0 go -C "$2/module" build -mod=mod -ldflags "-s -w" -o "$2/vcenter" main.go
}

part kubernetes-1.34.3 conda kubernetes-server=1.34.3 kubernetes-client=1.34.3
part older-kubernetes-1.33.4 conda kubernetes-server=1.33.4
part os-3 debian minbase systemd,systemd-sysv,dbus,containerd,runc,iptables,iproute2,curl,ca-certificates,zstd,attr,kmod,procps,mount,jq,network-manager
part vm-1 debian minbase systemd,systemd-sysv,systemd-timesyncd,udev,dbus,iproute2,iputils-ping,curl,kmod,network-manager,linux-image-amd64
part userland-1 debian extract iptables,conntrack,busybox,containernetworking-plugins
CGO_ENABLED=1 part ignition-2.24.0 go_program ignition github.com/coreos/ignition/v2/internal v2.24.0 \
	"-X github.com/coreos/ignition/v2/internal/distro.selinuxRelabel=false"
part etcd-3.6.17 static_program etcd go.etcd.io/etcd/server/v3 v3.6.17
part flannel-cni-0.9.1 static_program flannel github.com/containernetworking/plugins/plugins/meta/flannel v0.9.1
part coredns-1.13.2 static_program coredns github.com/coredns/coredns v1.13.2
part containerd-2.1.5 containerd github.com/containerd/containerd/v2 v2.1.5
part older-containerd-1.6.23.2 older_containerd v1.6.23
part runc-1.4.1 conda runc=1.4.1
part flannel-0.28.10 flanneld v0.28.10
part kube-vip-1.0.0 static_program kube-vip github.com/kube-vip/kube-vip v1.0.0
part vsphere-1.34.0 vsphere v1.34.0
