#!/bin/bash
# Makes this node a member of the cluster, or founds it. It may be killed at any
# point: once "done" is on disk, it never resets.
# shellcheck source=data/scripts/lib.sh
. /etc/builder/lib.sh

# The unit does not restart after this status.
stop_for_good=78

# cluster_state: open, closed (ours, but it refuses the join token), foreign, or
# why the endpoint does not answer.
cluster_state() {
	local status=0 answer
	answer=$(curl --silent --noproxy '*' --connect-timeout 2 --max-time 5 --output /dev/null \
		--write-out '%{http_code} %{ssl_verify_result} %{errormsg}' --cacert /etc/builder/pki/ca.crt \
		--header @/etc/builder/join.header "$ENDPOINT_URL/api/v1/namespaces/kube-system/configmaps/kubeadm-config") || status=$?
	case $status:$answer in
	0:200*) echo open ;;
	0:*) echo closed ;;
	# OpenSSL's codes for a bad signature or an unknown issuer; a wrong clock has others.
	"60:000 "7\ * | "60:000 "1[89]\ * | "60:000 "2[01]\ *) echo foreign ;;
	*) echo "${answer#* * }" ;;
	esac
}

# await_turn: returns once this node may join, or has the founding grant.
await_turn() {
	local cluster refusal=
	until cluster=$(cluster_state) && [ "$cluster" = open ]; do
		case $cluster in
		closed) report waiting "for $ENDPOINT_URL to take the join token: it is still starting, or the token has expired" ;;
		foreign)
			[ "$POOL" != control-plane ] || fail "$ENDPOINT_URL belongs to another cluster; correct kubernetes.endpoint or its DNS, then reboot" $stop_for_good
			report waiting "for $ENDPOINT_URL, which now belongs to another cluster"
			;;
		*)
			if [ "$POOL" = control-plane ] && refusal=$(post /founding-grant --fail-with-body 2>&1); then
				remember founder
				return
			fi
			report waiting "for $ENDPOINT_URL ($cluster)${refusal:+; no founding grant: ${refusal//$'\n'/ }}"
			;;
		esac
		pause
	done
}

undo_last_attempt() {
	report resetting "after an attempt that did not finish"
	# The cluster holds nothing of this node's, so kubeadm need not ask it.
	rm -f /etc/kubernetes/admin.conf /etc/kubernetes/super-admin.conf
	kubeadm reset --force --cri-socket unix:///run/containerd/containerd.sock
	rm -rf /var/lib/etcd/member
	sync
	rm "$state/attempt"
}

# run_kubeadm COMMAND...: on failure, reports kubeadm's own last words.
run_kubeadm() {
	kubeadm "$@" 2>&1 | tee "$state/kubeadm.log" ||
		fail "kubeadm $1 failed: $(grep -v -e '^To see the stack' -e '^$' "$state/kubeadm.log" | tail -n 3 | tr '\n' ' ')"
}

# A faulty patch must stop the node before it takes the founding grant, and
# init and join would only warn of a misspelt field.
prepare_documents() {
	local document
	for document in /etc/builder/kubeadm-*.yaml; do
		sed "s/^\( *advertiseAddress:\) 0\.0\.0\.0$/\1 $(<"$state/address")/" "$document" >"$state/${document##*/}"
		run_kubeadm config validate --allow-experimental-api --config "$state/${document##*/}"
	done
}

# attempt init|join [KUBEADM ARGS]
attempt() {
	remember attempt
	if [ "$POOL" = control-plane ]; then
		mkdir -p /etc/kubernetes/pki
		cp -r /etc/builder/pki/. /etc/kubernetes/pki
	fi
	run_kubeadm "$@" --config "$state/kubeadm-$1.yaml"
	sync
	remember "done"
}

as_admin() { kubectl --kubeconfig /etc/kubernetes/admin.conf --cache-dir "$state/kubectl" "$@"; }

# The join token comes only after "done", so no node can join a cluster that is
# then reset. It also waits for the controllers: a kubelet that does not get its
# certificate at once backs off for seconds.
open_cluster() {
	as_admin apply --server-side --validate=false -f /etc/builder/addons
	until as_admin get --raw /api/v1/namespaces/kube-system/serviceaccounts/default &>/dev/null; do
		[ "$SECONDS" -lt 60 ] || report waiting "for kube-controller-manager to start its controllers"
		pause
	done
	run_kubeadm init phase bootstrap-token --skip-token-print --config "$state/kubeadm-init.yaml"
	remember opened
}

# The cluster's quorum may count on this node's etcd, which a reset would wipe.
has_joined_etcd() {
	[ ! -e "$state/founder" ] && [ -e "$state/attempt" ] &&
		{ [ -e /var/lib/etcd/member ] || [ -e /etc/kubernetes/manifests/etcd.yaml ]; }
}

become_member() {
	prepare_documents
	if has_joined_etcd; then
		report joining "from where kubeadm join stopped"
		attempt join --skip-phases=preflight,kubelet-start
		return
	fi
	[ ! -e "$state/attempt" ] || undo_last_attempt
	# Another machine may have founded the cluster meanwhile, so ask again.
	rm -f "$state/founder"
	await_turn
	if [ -e "$state/founder" ]; then
		report founding "with kubeadm init"
		attempt init --skip-phases=bootstrap-token,show-join-command --skip-token-print
	else
		report joining "with kubeadm join"
		attempt join
	fi
}

[ -e "$state/done" ] || become_member
[ ! -e "$state/founder" ] || [ -e "$state/opened" ] || open_cluster

# The server closes the control plane's config on this news, so it must arrive.
until post /progress --fail --output /dev/null --data stage=joined 2>/dev/null; do
	report joined "but $SERVER_URL has not heard of it yet"
	sleep 5
done
remember reported
