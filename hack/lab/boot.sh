#!/usr/bin/env bash
# Boots one lab machine. It runs as PID 1 of new PID, mount, UTS and IPC
# namespaces, in the machine's network namespace, and ends by becoming systemd.
#
#   boot.sh DISK CGROUP LOWER_DIRS IGNITION POINTER_CONFIG
set -euo pipefail
disk=$1 cgroup=$2 lower=$3 ignition=$4 pointer=$5
root=$disk/root
controllers=(cpu cpuacct cpuset memory devices freezer blkio pids systemd)

if [ -z "${IN_CGROUP-}" ]; then
	for controller in "${controllers[@]}"; do
		parent=/sys/fs/cgroup/$controller$(sed -n "s/^[0-9]*:\(name=\)\?$controller://p" /proc/self/cgroup)
		mkdir -p "$parent/$cgroup"
		echo "$parent/$cgroup" >>"$disk/cgroups"
		if [ "$controller" = cpuset ]; then
			cat "$parent/cpuset.cpus" >"$parent/$cgroup/cpuset.cpus"
			cat "$parent/cpuset.mems" >"$parent/$cgroup/cpuset.mems"
		fi
		echo 0 >"$parent/$cgroup/cgroup.procs"
	done
	IN_CGROUP=1 exec unshare --cgroup "$0" "$@"
fi

mkdir -p "$disk"/{upper,work,var,root}
mount -t overlay overlay -o "lowerdir=$lower,upperdir=$disk/upper,workdir=$disk/work" "$root"
# containerd's overlays cannot stand on another.
mount --bind "$disk/var" "$root/var"
mount -o bind,ro "$root/usr" "$root/usr"

if [ ! -e "$disk/provisioned" ]; then
	mkdir -p "$root"/var/{lib,log/journal,tmp,opt,usrlocal,home/core}
	# Ignition writes the SSH keys as core.
	chown 500:500 "$root/var/home/core"
	chmod a+x "$disk" "$disk/.."
	ln -sfn /run "$root/var/run"
	for stage in fetch files; do
		IGNITION_CONFIG_FILE=$pointer "$ignition" --platform file --stage $stage --root "$root" --log-to-stdout \
			--config-cache "$disk/ignition.json" --state-file "$disk/ignition.state" --neednet "$disk/neednet"
	done
	touch "$disk/provisioned"
fi

# As an initramfs does, leave the network to the OS.
if [ -n "${STATIC-}" ]; then
	ip address flush dev eth0 scope global
	ip link set eth0 down
	touch "$root/etc/lab-static"
fi

cd "$root"
mount -t tmpfs -o mode=755 tmpfs dev
mount -t tmpfs -o mode=755 tmpfs run
mkdir dev/{pts,shm}
mount -t devpts -o newinstance,ptmxmode=0666 devpts dev/pts
ln -s pts/ptmx dev/ptmx
# kubelet needs a kmsg, but not the host's.
for device in null:1:3 kmsg:1:3 console:1:3 zero:1:5 full:1:7 random:1:8 urandom:1:9 tty:5:0 loop-control:10:237; do
	IFS=: read -r name major minor <<<"$device"
	mknod -m 666 "dev/$name" c "$major" "$minor"
done
for minor in {0..31}; do mknod "dev/loop$minor" b 7 "$minor"; done
# As udev would.
if [ -d "$disk/by-label" ]; then
	mkdir dev/disk
	cp -a "$disk/by-label" dev/disk
fi

# The host's settings stay as they are; kubelet sees the values that it wants.
mount -t proc proc proc
# Linux gives a pod with its own users a /proc only if one is wholly visible.
mkdir -p run/lab/proc
chmod 700 run/lab
mount -t proc proc run/lab/proc
mount --bind proc/sys/net proc/sys/net
mount --rbind proc/sys proc/sys
mount -o remount,bind,ro proc/sys
for setting in vm/overcommit_memory=1 vm/panic_on_oom=0 kernel/panic=10 kernel/panic_on_oops=1 \
	kernel/keys/root_maxkeys=1000000 kernel/keys/root_maxbytes=25000000; do
	file=$(mktemp -p run)
	echo "${setting#*=}" >"$file"
	mount --bind "$file" "proc/sys/${setting%=*}"
done
mount -t sysfs -o ro sysfs sys
mount -t tmpfs -o mode=755 tmpfs sys/fs/cgroup
for controller in "${controllers[@]}"; do
	mkdir "sys/fs/cgroup/$controller"
	mount -t cgroup -o "${controller/systemd/none,name=systemd}" cgroup "sys/fs/cgroup/$controller"
done
mount -o remount,ro sys/fs/cgroup

echo localhost >/proc/sys/kernel/hostname
pivot_root . mnt
hash -r
umount --lazy /mnt
mount --make-rshared /
exec env -i container=lab setpriv --bounding-set -sys_module,-sys_time,-sys_rawio /usr/lib/systemd/systemd
