# shellcheck shell=bash
# What builder's scripts on a node share.
set -Eeuo pipefail
shopt -s inherit_errexit extglob

# shellcheck source=/dev/null
. /etc/builder/node.env
export PATH=$BIN_DIR:/usr/sbin:/usr/bin:/sbin:/bin LC_ALL=C

state=/var/lib/builder
admin_conf=/etc/kubernetes/admin.conf
last_report=

# remember NAME [VALUE]: stores a fact so that it outlives a power cut.
remember() {
	printf '%s' "${2-}" >"$state/$1.tmp"
	sync "$state/$1.tmp"
	mv -f "$state/$1.tmp" "$state/$1"
	sync "$state"
}

# pause: between two looks at what cannot be watched. Short while a boot may be
# going well, then long enough for a thousand nodes to wait on one server.
pause() { if [ "$SECONDS" -lt 120 ]; then sleep 0.1; else sleep 2; fi; }

# server PATH [CURL ARGS]: a request to `builder serve`. The token stays out of ps.
server() {
	curl --silent --show-error --noproxy '*' --connect-timeout 3 --cacert /etc/builder/server-ca.crt \
		--header @/etc/builder/server.header "${@:2}" "$SERVER_URL$1"
}

# post PATH [CURL ARGS]: the same, as this node.
post() {
	server "$@" --max-time 10 --data-urlencode "id@$state/id" --data-urlencode "name@$state/name"
}

# post_progress STAGE DETAIL
post_progress() {
	post /progress --fail --output /dev/null --data-urlencode "stage=$1" --data-urlencode "detail=$2" \
		--data-urlencode "address=$(cat "$state/address" 2>/dev/null)"
}

# report STAGE DETAIL: tells the journal and, until the node has joined, the
# server. A node does without the server if it can.
report() {
	# curl's timings would make each repeat look new.
	set -- "$1" "${2// after +([0-9]) ms/}"
	[ "$*" != "$last_report" ] || return 0
	last_report=$*
	echo "$1: $2"
	[ -e "$state/done" ] || [ ! -e "$state/name" ] || post_progress "$1" "$2" || true
}

# fail DETAIL [STATUS]
fail() {
	report failed "$1" >&2
	exit "${2:-1}"
}

as_admin() { kubectl --kubeconfig "$admin_conf" --cache-dir "$state/kubectl" --request-timeout 30s "$@"; }

# run_kubeadm COMMAND...: on failure, reports kubeadm's own last words.
run_kubeadm() {
	kubeadm "$@" 2>&1 | tee "$state/kubeadm.log" ||
		fail "kubeadm $1 failed: $(grep -v -e '^To see the stack' -e '^$' "$state/kubeadm.log" | tail -n 3 | tr '\n' ' ')"
}

trap '[ "$BASH_SUBSHELL" != 0 ] || fail "${0##*/} failed at: $BASH_COMMAND"' ERR
