//go:build lab

package lab

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/builder/builder/hack/mirror"
	"github.com/builder/builder/pkg/assetdir"
)

// probe makes the VM's third card the far end of the VLAN, and pulls the bond's active cable.
const probe = `[Unit]
After=builder-identify.service
Wants=builder-identify.service
SuccessAction=poweroff-immediate
FailureAction=poweroff-immediate
[Service]
Type=oneshot
StandardOutput=tty
TTYPath=/dev/ttyS1
ExecStart=sh -exc '\
  ip netns add far; ip link set eth2 netns far; ip -n far link set eth2 mtu 9000 up; \
  ip -n far link add link eth2 name tagged up type vlan id 42; ip -n far address add 192.0.2.1/24 dev tagged; \
  ping -q -c 1 -w 20 -M do -s 8000 192.0.2.1; \
  ip link set $$(cat /sys/class/net/bond0/bonding/active_slave) down; \
  ping -q -c 1 -w 20 192.0.2.1; echo it outlives a card; \
  uname -n; ip route; ip -6 route; cat /sys/class/net/bond0/address /sys/class/net/bond0/bonding/mode /var/lib/builder/kubelet.env; \
  cat /run/systemd/netif/state /run/NetworkManager/resolv.conf | grep -e ^DNS= -e ^nameserver; timedatectl show-timesync | cat; sleep 1'
`

// Bonds, VLANs and udev need a kernel of the machine's own. It joins no cluster.
func TestBondAndVLANInAVirtualMachine(t *testing.T) {
	for name, system := range map[string]struct{ arguments, more string }{
		"flatcar": {"systemd.mask=NetworkManager.service systemd.wants=systemd-networkd.service", "SystemNTPServers=192.0.2.123"},
		"fcos":    {"systemd.mask=systemd-networkd.service", ""},
	} {
		t.Run(name, func(t *testing.T) {
			c := newCluster(t, shape{os: name, controlPlanes: 1, compute: 2, extra: "ntpServers: [192.0.2.123]\nnetworking: {serviceNetwork: [10.96.0.0/12, 'fd00:96::/112']}",
				inCompute: `hosts: [{name: other, mac: "52:54:00:00:01:09", addresses: [192.0.2.9/24, "2001:db8::9/64"]},
				  {name: bonded, bond: {macs: ["52:54:00:00:01:01", "52:54:00:00:01:00"]}, vlan: 42, mtu: 9000,
				   addresses: [192.0.2.20/24, "2001:db8::20/64"], gateway: [192.0.2.1, "fe80::1"], nameservers: [192.0.2.53]}]`})
			disk, said := provisionDisk(t, c.dir.Path(assetdir.Config("compute"))), filepath.Join(t.TempDir(), "said")
			boot := func(pattern string) string { return mirror.Must(filepath.Glob(part("vm", "boot/"+pattern)))[0] }
			arguments := []string{"-accel", "tcg,thread=multi", "-smp", "2", "-m", "1024", "-display", "none", "-no-reboot", "-serial", "stdio", "-serial", "file:" + said,
				"-kernel", boot("vmlinuz-*"), "-initrd", boot("initrd.img-*"), "-drive", "format=raw,if=virtio,cache=unsafe,file=" + disk,
				"-append", "root=/dev/vda rw console=ttyS0 net.ifnames=0 mitigations=off systemd.wants=probe.service systemd.mask=builder-load.service " +
					"systemd.mask=systemd-networkd-wait-online.service systemd.mask=NetworkManager-wait-online.service " + system.arguments}
			for card := range 3 {
				arguments = append(arguments, "-netdev", fmt.Sprintf("hubport,id=n%d,hubid=0", card), "-device", fmt.Sprintf("virtio-net-pci,netdev=n%d,mac=52:54:00:00:01:0%[1]d,romfile=", card))
			}
			ctx, cancel := context.WithTimeout(t.Context(), 3*patience)
			defer cancel()
			console, err := try(exec.CommandContext(ctx, "qemu-system-x86_64", arguments...))
			holds(t, strings.ReplaceAll(string(mirror.Must(os.ReadFile(said))), "\r", ""), "it outlives a card", "\nbonded\n", "default via 192.0.2.1 dev vlan42", "default via fe80::1 dev vlan42",
				"\n52:54:00:00:01:01\nactive-backup", "--node-ip=192.0.2.20,2001:db8::20", "192.0.2.53\n", system.more)
			if check(t, err); t.Failed() {
				t.Log(console)
			}
		})
	}
}

// provisionDisk runs Ignition on the VM's OS, and returns the result as a disk.
func provisionDisk(t *testing.T, config string) string {
	dir := t.TempDir()
	write(t, dir+"/upper/etc/systemd/system/probe.service", probe)
	write(t, dir+"/upper/etc/machine-id", "uninitialized\n")
	write(t, dir+"/upper/usr/lib/systemd/system-preset/99-default.preset", "disable *\n")
	ignition := exec.Command("unshare", "--mount", "sh", "-ec", `mkdir work root
		mount -t overlay overlay -o "lowerdir=$0,upperdir=upper,workdir=work" root
		for stage in fetch files; do
			IGNITION_CONFIG_FILE=$2 "$1" --platform file --stage $stage --root "$PWD/root" --log-to-stdout --config-cache cache --state-file state --neednet neednet
		done
		mke2fs -q -t ext4 -d root disk 2G`, part("vm", ""), part("ignition", "ignition"), config)
	ignition.Dir = dir
	check(t, os.Chmod(filepath.Dir(dir), 0o755))
	run(t, ignition)
	return dir + "/disk"
}
