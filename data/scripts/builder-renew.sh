#!/bin/bash
# Renews kubeadm's certificates once one has under 120 days left. It needs no
# running cluster, so it also mends one that was switched off for too long.
# shellcheck source=data/scripts/lib.sh
. /etc/builder/lib.sh
export CONTAINERD_NAMESPACE=k8s.io

certs() { kubeadm certs "$@" --config "$state/kubeadm-init.yaml"; }

is_valid_now() { openssl verify -CAfile /etc/kubernetes/pki/ca.crt "/etc/kubernetes/pki/$1" >/dev/null; }

is_due() {
	local due
	due=$(certs check-expiration --output json |
		jq 'any(.certificates[]; (.missing or .externallyManaged | not) and .residualTime < 120 * 86400)') || exit
	# One that was made while the clock was ahead is not valid yet.
	[ "$due" = true ] || ! is_valid_now apiserver.crt
}

# restart CONTAINER SIGNAL: kubelet starts it again.
restart() {
	local id
	for id in $(ctr containers ls --quiet "labels.\"io.kubernetes.container.name\"==$1,labels.\"io.kubernetes.pod.namespace\"==kube-system"); do
		ctr tasks kill --signal "$2" "$id" 2>/dev/null || true
	done
}

is_valid_now ca.crt || fail "the cluster's CA is not valid at $(date --utc); correct the clock"
[ -e "$state/renewing" ] || is_due || exit 0
remember renewing
certs renew all
sync
# etcd reads its files at each handshake.
for name in kube-controller-manager kube-scheduler kube-vip; do restart "$name" SIGTERM; done
# Asked to stop, it would refuse requests for a minute while its watches drain.
restart kube-apiserver SIGKILL
rm "$state/renewing"
