//go:build lab

package lab

import (
	"crypto/rand"
	_ "embed"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/builder/builder/pkg/assetdir"
)

//go:embed boot.sh
var bootScript string

// machine has a disk that outlives its boots.
type machine struct {
	t testing.TB
	// name is what the node should call itself.
	name, address, mac string
	link, cgroup       string
	disk, os, pointer  string
	// rate, if set, limits what the machine receives.
	rate string
	// unreachable are the addresses that it is cut off from, from its next boot.
	unreachable []string
	// static is a machine whose OS sets its address. Only Ignition gets one from the lab.
	static bool
	init   *exec.Cmd
}

// newMachine returns a blank machine at 192.0.2.number, with no gateway and no
// name.
func (c *cluster) newMachine(pool, pointer string, number int) *machine {
	m := &machine{
		t: c.t, name: fmt.Sprintf("%s-5254000000%02x", pool, number),
		address: fmt.Sprintf("192.0.2.%d", number), mac: fmt.Sprintf("52:54:00:00:00:%02x", number),
		link: fmt.Sprintf("node%d", number), cgroup: "builder-lab-" + rand.Text(),
		disk: c.t.TempDir(), os: c.os, pointer: c.dir.Path(pointer),
	}
	c.t.Cleanup(func() {
		if c.t.Failed() {
			m.showLogs()
		}
		m.cutPower()
	})
	return m
}

// newHost is a machine that the config lists as name.
func (c *cluster) newHost(name, pool string, number int) *machine {
	m := c.newMachine(pool, assetdir.Pointer(pool), number)
	m.name = name
	return m
}

// wipe leaves a blank machine that is switched off.
func (m *machine) wipe() {
	m.cutPower()
	check(m.t, os.RemoveAll(m.disk))
	check(m.t, os.Mkdir(m.disk, 0o755))
}

func (m *machine) boot() {
	m.t.Helper()
	address := m.address + "/24"
	if m.static {
		address = "192.0.2.2" + strings.TrimPrefix(m.link, "node") + "/24"
	}
	runIP(m.t,
		"netns add "+m.link,
		fmt.Sprintf("link add %s up master %s type veth peer name eth0 address %s netns %[1]s", m.link, bridge, m.mac),
		fmt.Sprintf("-n %s address add %s dev eth0", m.link, address),
		"-n "+m.link+" link set eth0 up")
	for _, other := range m.unreachable {
		runIP(m.t, "-n "+m.link+" route add blackhole "+other)
	}
	limitRate(m.t, m.link, m.rate)
	script := filepath.Join(m.disk, "boot.sh")
	check(m.t, os.WriteFile(script, []byte(bootScript), 0o755))
	console, err := os.Create(filepath.Join(m.disk, "console"))
	check(m.t, err)
	defer console.Close()
	m.init = exec.Command("nsenter", "--net=/run/netns/"+m.link, script, m.disk, m.cgroup, m.os, part("ignition", "ignition"), m.pointer)
	if m.static {
		m.init.Env = append(os.Environ(), "STATIC=1")
		runIP(m.t, "-n "+m.link+" address add 2001:db8::ff"+strings.TrimPrefix(m.link, "node")+"/64 dev eth0 nodad")
	}
	m.init.Stdout, m.init.Stderr = console, console
	m.init.SysProcAttr = &syscall.SysProcAttr{
		Setsid:       true,
		Cloneflags:   syscall.CLONE_NEWPID | syscall.CLONE_NEWUTS | syscall.CLONE_NEWIPC,
		Unshareflags: syscall.CLONE_NEWNS,
	}
	check(m.t, m.init.Start())
	eventually(m.t, m.name+" runs systemd", func() error {
		if status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", m.init.Process.Pid)); strings.Contains(string(status), ") Z ") {
			m.t.Fatalf("%s did not boot", m.name)
		}
		return m.shell("true").Run()
	})
}

// attach gives the machine a file as a read-only disk, from its next boot until
// eject. label is for a file that has none of its own.
func (m *machine) attach(path, label string) (eject func()) {
	m.t.Helper()
	device := run(m.t, exec.Command("losetup", "--find", "--show", "--read-only", "--direct-io=on", path))
	links := filepath.Join(m.disk, "by-label")
	check(m.t, os.Mkdir(links, 0o755))
	if label == "" {
		label = run(m.t, exec.Command("blkid", "--probe", "-s", "LABEL", "-o", "value", device))
	}
	check(m.t, os.Symlink(device, filepath.Join(links, label)))
	eject = sync.OnceFunc(func() {
		run(m.t, exec.Command("losetup", "--detach", device))
		check(m.t, os.RemoveAll(links))
	})
	m.t.Cleanup(eject)
	return eject
}

// file is a path of the running machine, as the tests reach it.
func (m *machine) file(path string) string {
	return fmt.Sprintf("/proc/%d/root%s", m.init.Process.Pid, path)
}

// cutPower kills every process of the machine at once.
func (m *machine) cutPower() {
	if m.init == nil {
		return
	}
	_ = m.init.Process.Kill()
	_ = m.init.Wait()
	m.init = nil
	runIP(m.t, "link delete "+m.link, "netns delete "+m.link)
	cgroups, _ := os.ReadFile(filepath.Join(m.disk, "cgroups"))
	for _, cgroup := range slices.Compact(slices.Sorted(strings.FieldsSeq(string(cgroups)))) {
		run(m.t, exec.Command("find", cgroup, "-depth", "-type", "d", "-delete"))
	}
}

// shell runs a script on the machine. It fails until the machine has booted, so
// nothing meant for it can run on the host.
func (m *machine) shell(script string) *exec.Cmd {
	command := exec.Command("nsenter", "--all", "--root", "--wd", "--target", strconv.Itoa(m.init.Process.Pid),
		"/bin/bash", "-c", `[ "$(</proc/1/comm)" = systemd ] && [ -e /etc/builder ] || exit 1; `+script)
	command.Env = []string{"PATH=/opt/bin:/usr/local/bin:/usr/sbin:/usr/bin", "CONTAINERD_NAMESPACE=k8s.io"}
	return command
}

// says checks what a script on the machine prints.
func (m *machine) says(script, want string) func() error {
	return prints(want, func() *exec.Cmd { return m.shell(script) })
}

func (m *machine) showLogs() {
	console, _ := os.ReadFile(filepath.Join(m.disk, "console"))
	m.t.Logf("%s, end of the console:\n%s", m.name, console[max(0, len(console)-1500):])
	if m.init != nil {
		journal, _ := m.shell("journalctl -o short-monotonic -u 'builder-*' -u systemd-networkd -u NetworkManager -n 40; journalctl -o cat -u kubelet -u containerd -n 20; tail -n 5 /var/log/containers/*").CombinedOutput()
		m.t.Logf("%s, journal:\n%s", m.name, journal)
	}
}
