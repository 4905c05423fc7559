#!/bin/bash
# Finds this machine among the pool's hosts, before the network starts, and
# writes that host's name and network files.
# shellcheck source=data/scripts/lib.sh
. /etc/builder/lib.sh

find_host() { grep -m 1 -f <(sed -n 's/^..:..:..:..:..:..$/^& /p' /sys/class/net/*/address) /etc/builder/macs.txt; }

# A card's driver may still be loading.
if ! found=$(find_host) && ! { udevadm settle --timeout=30 && found=$(find_host); }; then
	echo "no card of this machine is listed under hosts, so it uses DHCP"
	exit 0
fi
name=${found#* }

# A line of hosts.txt is a host, one of its files, and a line of that file.
declare -A files
while read -r _ path line; do
	files[$path]+=$line$'\n'
done < <(grep "^${name//./[.]} " /etc/builder/hosts.txt)
for path in "${!files[@]}"; do
	# NetworkManager ignores a file that others can read, and networkd does not run as root.
	mode=644
	[[ $path != *.nmconnection ]] || mode=600
	printf '%s' "${files[$path]}" | install -D -m $mode /dev/stdin "$path"
done
sync
remember name "$name"
remember listed
echo "this machine is $name"
