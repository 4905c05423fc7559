#!/bin/bash
# Gives each new compute node those of its pool's labels that a kubelet may not set.
# shellcheck source=data/scripts/lib.sh
. /etc/builder/lib.sh

# A line of labels.txt is a pool and its labels.
declare -A labels
while read -r pool rest; do labels[$pool]=$rest; done </etc/builder/labels.txt
pools=${!labels[*]}

as_admin get nodes --watch --request-timeout 0 --selector "$POOL_LABEL in (${pools// /,}),!$LABELLED_LABEL" \
	--output "jsonpath={.metadata.name} {.metadata.labels.${POOL_LABEL//./\\.}}{'\n'}" |
	while read -r node pool; do
		read -ra pairs <<<"${labels[$pool]}"
		as_admin label node "$node" --overwrite "${pairs[@]}" "$LABELLED_LABEL=" || kill $$
	done
