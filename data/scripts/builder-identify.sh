#!/bin/bash
# Settles this node's addresses and name, at every boot. FAMILY is 4 or 6.
# shellcheck source=data/scripts/lib.sh
. /etc/builder/lib.sh

# IANA's dummy addresses, which no host has.
no_address=([4]=192.0.0.8 [6]=100:0:0:1::1)

# of_family FAMILY WORDS: those of the addresses or ranges that are of it.
of_family() {
	local word
	for word in $2; do
		[[ $1$word != @(4*.*|6*:*) ]] || echo "$word"
	done
}

# addresses FAMILY [IP ARGS]: "INTERFACE ADDRESS" lines, of those that are this node's to keep.
addresses() {
	ip -o "-$1" address show scope global "${@:2}" | while read -r _ interface _ cidr flags; do
		[[ $interface == @(cni|flannel)* || $flags == *@(tentative|temporary)* || $cidr == "$VIP"/* ]] || echo "$interface ${cidr%/*}"
	done
}

# source_for FAMILY ADDRESS: our own address on the way there.
source_for() {
	[[ ! $(ip "-$1" route get "$2" 2>/dev/null) =~ src\ ([0-9a-f.:]+) ]] || addresses "$1" to "${BASH_REMATCH[1]}"
}

# candidates FAMILY: best first. A member keeps its address; a new node takes its
# static one, else one in a machine network, else the one that faces the cluster.
candidates() {
	local network endpoint
	[ ! -e "$state/attempt" ] || addresses "$1" to "$(<"$state/address$1")"
	for network in $(of_family "$1" "$allowed"); do
		addresses "$1" to "$network"
	done
	[ -z "$allowed" ] || return 0
	# flannel needs both families on one card.
	[ "$1" = "${FAMILIES%% *}" ] || addresses "$1" dev "$(<"$state/interface")"
	if read -r endpoint _ < <(getent "ahostsv$1" "$ENDPOINT_HOST"); then
		source_for "$1" "$endpoint"
	fi
	source_for "$1" "${no_address[$1]}"
	addresses "$1"
}

# settle FAMILY
settle() {
	local interface address wanted
	# A member's address may come later than another card's. etcd and the API's
	# certificate hold a control plane's, so there no other will do.
	while [ -e "$state/done" ] && [ -z "$(addresses "$1" to "$(<"$state/address$1")")" ] &&
		{ [ "$POOL" = control-plane ] || [ $SECONDS -lt 60 ]; }; do
		report waiting "for $(<"$state/address$1"), the address with which this node joined"
		pause
	done
	wanted=$(of_family "$1" "$allowed")
	until read -r interface address <<<"$(candidates "$1")" && [ -n "$address" ]; do
		report waiting "for an IPv$1 address${wanted:+ in ${wanted//$'\n'/ }}"
		pause
	done
	remember "address$1" "$address"
	if [ "$1" = "${FAMILIES%% *}" ]; then
		remember address "$address"
		remember interface "$interface"
		[ -e "$state/name" ] || remember name "$(pick_name "$interface")"
	fi
	node_ips+=,$address
	# The kernel must find some route to a Service before kube-proxy can redirect it.
	[ -n "$(ip "-$1" route show default)" ] || ip route replace "$(of_family "$1" "$SERVICE_NETWORKS")" dev "$interface"
}

# pick_name INTERFACE
pick_name() {
	local name
	name=$(uname -n | tr 'A-Z_' 'a-z-')
	[ "${#name}" -le 63 ] || name=${name%%.*}
	if [[ ! $name =~ ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$ || $name =~ ^(localhost|linux|fedora)(\.|$) ]]; then
		name=$POOL-$(tr -d : <"/sys/class/net/$1/address")
	fi
	echo "$name"
}

# kubelet_flag NAME VALUE: unless kubernetes.extraArgs has it.
kubelet_flag() { [[ " $USERS_KUBELET_FLAGS " == *" $1 "* ]] || arguments+=" --$1=$2"; }

# Not the machine ID: a VM keeps that when it is reinstalled.
[ -e "$state/id" ] || remember id "$(</proc/sys/kernel/random/uuid)"

allowed=$MACHINE_NETWORKS node_ips='' arguments=''
[ ! -e "$state/static-addresses" ] || allowed=$(<"$state/static-addresses")
for family in $FAMILIES; do settle "$family"; done
[ "$(uname -n)" = "$(<"$state/name")" ] && [ -s /etc/hostname ] || hostnamectl set-hostname "$(<"$state/name")"

kubelet_flag node-ip "${node_ips#,}"
# CoreDNS does not start without an upstream server, nor with itself as one.
nameservers=$(grep -hs '^nameserver' /run/systemd/resolve/resolv.conf /etc/resolv.conf | grep -v '\s127\.') || true
if [ -z "$nameservers" ]; then
	echo "nameserver ${no_address[${FAMILIES%% *}]}" >"$state/resolv.conf"
	kubelet_flag resolv-conf "$state/resolv.conf"
fi
echo "KUBELET_NODE_ARGS=${arguments# }" >"$state/kubelet.env"
