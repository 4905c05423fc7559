# shellcheck shell=bash
# Starts kube-vip on a control plane.
# shellcheck source=data/scripts/lib.sh
. /etc/builder/lib.sh

# vip_interface: the card whose network holds the shared address, else the node's own.
vip_interface() {
	local family=4
	[[ $VIP != *:* ]] || family=6
	if [[ $(ip -$family route show to match "$VIP" | grep -v -e ^default -e ' via ') =~ dev\ ([^ ]+) ]]; then
		echo "${BASH_REMATCH[1]}"
	else
		cat "$state/interface"
	fi
}

# run_kube_vip KUBECONFIG: a running one keeps the file that it started with, so
# the address does not drop when the link moves.
run_kube_vip() {
	local manifests=/etc/kubernetes/manifests
	[ -n "$VIP" ] || return 0
	mkdir -p $manifests
	ln -sf "$1" /etc/kubernetes/kube-vip.conf
	sed "s/@VIP_INTERFACE@/$(vip_interface)/" /etc/builder/kube-vip.yaml >$manifests/.kube-vip
	sync $manifests/.kube-vip
	mv $manifests/.kube-vip $manifests/kube-vip.yaml
}
