#!/bin/bash
# Makes this node a member of the cluster, or founds it. It may be killed at any
# point: once "done" is on disk, it never resets.
# shellcheck source=data/scripts/replace.sh
. /etc/builder/replace.sh
# shellcheck source=data/scripts/vip.sh
. /etc/builder/vip.sh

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

# Where the endpoint is one host's own address, no other could found the cluster.
may_found() { [ "$POOL" = control-plane ] && [[ -z $ENDPOINT_OWNER || $ENDPOINT_OWNER == "$(<"$state/name")" ]]; }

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
			if may_found && refusal=$(post /founding-grant --fail-with-body 2>&1); then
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
	[ -z "$VIP" ] || ip address flush to "$VIP"
	sync
	rm "$state/attempt"
}

# A faulty patch must stop the node before it takes the founding grant, and
# init and join would only warn of a misspelt field.
prepare_documents() {
	local document
	for document in /etc/builder/kubeadm-*.yaml; do
		sed -e "s/^\( *advertiseAddress:\) 0\.0\.0\.0$/\1 '$(<"$state/address")'/" \
			-e "s/@NODE_IP@/$(<"$state/address")/g" -e "s/@NODE_NAME@/$(<"$state/name")/g" "$document" >"$state/${document##*/}"
		run_kubeadm config validate --allow-experimental-api --config "$state/${document##*/}"
	done
}

# A disk that a reinstall spared may hold etcd's data, which kubeadm would refuse and a reset wipe.
set_old_data_aside() {
	rmdir /var/lib/etcd/lost+found 2>/dev/null || true
	[ ! -e /var/lib/etcd/member ] || mv /var/lib/etcd/member "$(mktemp -d "$state/old-etcd-XXXX")"
}

begin_attempt() {
	remember attempt
	[ "$POOL" = control-plane ] || return 0
	mkdir -p /etc/kubernetes/pki
	cp -r /etc/builder/pki/. /etc/kubernetes/pki
}

# finish_attempt init|join [KUBEADM ARGS]
finish_attempt() {
	run_kubeadm "$@" --config "$state/kubeadm-$1.yaml"
	sync
	remember "done"
}

# The join token comes only after "done", so no node can join a cluster that is
# then reset. It also waits for the controllers: a kubelet that does not get its
# certificate at once backs off for seconds.
open_cluster() {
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
	[ "${ONLY_LISTED_HOSTS-}" != true ] || [ -e "$state/listed" ] ||
		fail "controlPlane.hosts has no card of this machine, whose address is $(<"/sys/class/net/$(<"$state/interface")/address"); correct it, build again and reinstall" $stop_for_good
	prepare_documents
	if has_joined_etcd; then
		report joining "from where kubeadm join stopped"
		finish_attempt join --skip-phases=preflight,kubelet-start
		return
	fi
	[ ! -e "$state/attempt" ] || undo_last_attempt
	set_old_data_aside
	# Another machine may have founded the cluster meanwhile, so ask again.
	rm -f "$state/founder"
	await_turn
	begin_attempt
	if [ -e "$state/founder" ]; then
		report founding "with kubeadm init"
		# admin.conf gets its rights only through the endpoint.
		run_kube_vip super-admin.conf
		finish_attempt init --skip-phases=bootstrap-token,show-join-command --skip-token-print
	else
		[ "$POOL" != control-plane ] || replace_old_self
		report joining "with kubeadm join"
		finish_attempt join
	fi
}

settle_control_plane() {
	local labels
	run_kube_vip admin.conf
	systemctl start --no-block builder-apply.service
	[ ! -e /etc/builder/labels.txt ] || systemctl start --no-block builder-label.service
	[ ! -e "$state/founder" ] || [ -e "$state/opened" ] || open_cluster
	read -ra labels <<<"$ADMIN_LABELS"
	[ ${#labels[@]} = 0 ] || as_admin label node "$(<"$state/name")" --overwrite "${labels[@]}"
	sync
}

[ -e "$state/done" ] || become_member
[ "$POOL" != control-plane ] || settle_control_plane
# With this, a kubelet whose certificate ran out while it was off asks for another.
install -m 600 /etc/builder/join.conf /etc/kubernetes/bootstrap-kubelet.conf
sync /etc/kubernetes/bootstrap-kubelet.conf /etc/kubernetes

# The server closes the control plane's config on this news, so it must arrive.
until post_progress joined "" 2>/dev/null; do
	report joined "but $SERVER_URL has not heard of it yet"
	sleep 5
done
remember reported
