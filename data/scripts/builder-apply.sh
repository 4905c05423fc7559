#!/bin/bash
# Applies the add-ons and the user's manifests in order, until each has taken.
# Any control plane may finish this, and none repeats it once one has.
# shellcheck source=data/scripts/lib.sh
. /etc/builder/lib.sh
shopt -s nullglob

# title FILE: where it came from.
title() { sed -n '1s/^# //p' "$1"; }

# apply FILE OWNER: under one owner, a file that amends an object would drop what another gave it.
apply() { as_admin apply --server-side --force-conflicts --validate=false --field-manager "builder: ${2:0:100}" --filename "$1"; }

status() { as_admin get configmap "$STATUS_CONFIGMAP" --namespace kube-system --ignore-not-found --output 'jsonpath={.data.status}'; }

# publish STATUS: where the other control planes and `builder wait-for` read it.
publish() {
	[ "$1" != "${published-}" ] || return 0
	echo "$1"
	jq --null-input --arg name "$STATUS_CONFIGMAP" --arg status "$1" \
		'{apiVersion: "v1", kind: "ConfigMap", metadata: {name: $name, namespace: "kube-system"}, data: {$status}}' | apply - status >/dev/null
	published=$1
}

# take FILE: deleting one is how an operator gives up on it.
take() {
	[ -e "$1" ] || return 0
	case $1 in
	*/kube-proxy-patch.yaml) as_admin patch daemonset kube-proxy --namespace kube-system --patch-file "$1" ;;
	*/0000-crds.yaml) apply "$1" CRDs && as_admin wait --for condition=Established --timeout 30s --filename "$1" ;;
	*) apply "$1" "$(title "$1")" ;;
	esac
}

# A file that fails does not hold back the next, which may be what it waits for.
pending=(/etc/builder/addons/*.yaml /etc/builder/addons/user/*.yaml)
while current=$(status) || exit; [ "$current" != applied ]; do
	failed=() first=
	for file in "${pending[@]}"; do
		problem=$(take "$file" 2>&1 >/dev/null) && continue
		failed+=("$file")
		problem=$(grep -v ^Warning: <<<"$problem") || true
		first=${first:-$(title "$file"): ${problem:0:600}}
	done
	pending=("${failed[@]}")
	publish "${first:-applied}"
	[ -z "$first" ] || sleep $((SECONDS < 120 ? 1 : 10))
done
remember applied
