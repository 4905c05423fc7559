#!/bin/bash
# Settles this node's address and name, at every boot.
# shellcheck source=data/scripts/lib.sh
. /etc/builder/lib.sh

# addresses [IP ARGS]: "INTERFACE ADDRESS" lines, without those of the pod network.
addresses() {
	ip -o -4 address show scope global "$@" | while read -r _ interface _ cidr _; do
		[[ $interface == cni* || $interface == flannel* ]] || echo "$interface ${cidr%/*}"
	done
}

# source_for ADDRESS: our own address on the way there.
source_for() {
	[[ ! $(ip -4 route get "$1" 2>/dev/null) =~ src\ ([0-9.]+) ]] || addresses to "${BASH_REMATCH[1]}"
}

# candidates: best first. A member keeps its address; a new node takes one in a
# machine network, else the one that faces the cluster.
candidates() {
	local network endpoint
	[ ! -e "$state/attempt" ] || addresses to "$(<"$state/address")"
	for network in $MACHINE_NETWORKS; do
		addresses to "$network"
	done
	[ -z "$MACHINE_NETWORKS" ] || return 0
	if read -r endpoint _ < <(getent ahostsv4 "$ENDPOINT_HOST"); then
		source_for "$endpoint"
	fi
	source_for "$no_address"
	addresses
}

pick_name() {
	local name
	name=$(uname -n | tr 'A-Z_' 'a-z-')
	[ "${#name}" -le 63 ] || name=${name%%.*}
	if [[ ! $name =~ ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$ || $name =~ ^(localhost|linux|fedora)(\.|$) ]]; then
		name=$POOL-$(tr -d : <"/sys/class/net/$interface/address")
	fi
	echo "$name"
}

# IANA's dummy address, which no host has.
no_address=192.0.0.8

# A member's address may come later than another card's. etcd and the API's
# certificate hold a control plane's, so there no other will do.
while [ -e "$state/done" ] && [ -z "$(addresses to "$(<"$state/address")")" ] &&
	{ [ "$POOL" = control-plane ] || [ $SECONDS -lt 60 ]; }; do
	report waiting "for $(<"$state/address"), the address with which this node joined"
	pause
done
until read -r interface address <<<"$(candidates)" && [ -n "$address" ]; do
	report waiting "for an IPv4 address${MACHINE_NETWORKS:+ in $MACHINE_NETWORKS}"
	pause
done
remember address "$address"

# Not the machine ID: a VM keeps that when it is reinstalled.
[ -e "$state/id" ] || remember id "$(</proc/sys/kernel/random/uuid)"
[ -e "$state/name" ] || remember name "$(pick_name)"
[ "$(uname -n)" = "$(<"$state/name")" ] && [ -s /etc/hostname ] || hostnamectl set-hostname "$(<"$state/name")"

# The kernel must find some route to a Service before kube-proxy can redirect it.
[ -n "$(ip -4 route show default)" ] || ip route replace "$SERVICE_NETWORK" dev "$interface"

arguments="--node-ip=$address --node-labels=$POOL_LABEL=$POOL"
# CoreDNS does not start without an upstream server, nor with itself as one.
nameservers=$(grep -hs '^nameserver' /run/systemd/resolve/resolv.conf /etc/resolv.conf | grep -v '\s127\.') || true
if [ -z "$nameservers" ]; then
	echo "nameserver $no_address" >"$state/resolv.conf"
	arguments+=" --resolv-conf=$state/resolv.conf"
fi
echo "KUBELET_NODE_ARGS=$arguments" >"$state/kubelet.env"
