# shellcheck shell=bash
# Takes an earlier install of this control plane out of the cluster.
# shellcheck source=data/scripts/lib.sh
. /etc/builder/lib.sh

# etcd_call URL BODY
etcd_call() {
	local pki=/etc/kubernetes/pki/etcd
	curl --silent --show-error --fail-with-body --noproxy '*' --connect-timeout 2 --max-time 15 \
		--cacert $pki/ca.crt --cert $pki/healthcheck-client.crt --key $pki/healthcheck-client.key --data "$2" "$1"
}

# remove_old_members ETCD_URL: any with this node's name or address.
remove_old_members() {
	local members id problem host
	members=$(etcd_call "$1/v3/cluster/member/list" '{}' 2>/dev/null) || return
	host=$(<"$state/address")
	[[ $host != *:* ]] || host=[$host]
	for id in $(jq --raw-output --arg name "$name" --arg peer "https://$host:2380" \
		'.members[] | select(.name == $name or any(.peerURLs[]; . == $peer)) | .ID' <<<"$members"); do
		report replacing "the etcd member of an earlier install"
		problem=$(etcd_call "$1/v3/cluster/member/remove" "{\"ID\": \"$id\"}" 2>&1) ||
			{ report waiting "for etcd to remove the old member: $problem" && return 1; }
	done
}

leave_etcd() {
	local url
	run_kubeadm init phase certs etcd-healthcheck-client --config "$state/kubeadm-init.yaml"
	while true; do
		for url in $(as_admin get pods --namespace kube-system --selector component=etcd,tier=control-plane \
			--output 'jsonpath={.items[*].metadata.annotations.kubeadm\.kubernetes\.io/etcd\.advertise-client-urls}'); do
			! remove_old_members "${url%%,*}" || return 0
		done
		[ "$SECONDS" -lt 60 ] || report waiting "for an etcd member to answer on port 2379"
		pause
	done
}

# is_running NODE: its address alone may answer for another machine by now.
is_running() {
	as_admin get --request-timeout 5s --raw "/api/v1/nodes/$1/proxy/healthz" &>/dev/null &&
		[ "$(as_admin get node "$1" --output 'jsonpath={.status.conditions[?(@.type=="Ready")].status}')" != Unknown ]
}

replace_old_self() {
	# kubeadm would join with an admin.conf that is in its own folder.
	local admin_conf=$state/admin.conf name old
	name=$(<"$state/name")
	rm -f "$admin_conf"
	run_kubeadm init phase kubeconfig admin --config "$state/kubeadm-init.yaml" --kubeconfig-dir "$state"
	old=$(as_admin get node "$name" --ignore-not-found --output name)
	while [ -n "$old" ] && is_running "$name"; do
		report waiting "for the running machine that is also named $name to be switched off"
		pause
	done
	[ ! -e /etc/builder/pki/etcd/ca.key ] || leave_etcd
	[ -z "$old" ] || as_admin delete "$old" --ignore-not-found
	rm "$admin_conf"
}
