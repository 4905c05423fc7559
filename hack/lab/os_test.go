//go:build lab

package lab

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// standIn returns the overlay's lower folders that make Debian keep the
// contract of os.name. On both, /usr is read-only and nothing is enabled by default.
func standIn(t testing.TB, name string) string {
	t.Helper()
	dir := t.TempDir()
	check(t, os.Chmod(dir, 0o755))
	add := func(path, content string) { write(t, filepath.Join(dir, path), content) }
	link := func(path, target string) {
		check(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, path)), 0o755))
		check(t, os.Symlink(target, filepath.Join(dir, path)))
	}
	hide := func(path string) {
		check(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, path)), 0o755))
		run(t, exec.Command("mknod", filepath.Join(dir, path), "c", "0", "0"))
	}
	appendTo := func(path, line string) {
		base, err := os.ReadFile(part("os", path))
		check(t, err)
		add(path, string(base)+line+"\n")
	}
	add("etc/machine-id", "uninitialized\n")
	add("etc/resolv.conf", "")
	add("usr/lib/modules/none", "")
	add("usr/lib/systemd/system-preset/99-default.preset", "disable *\n")
	// On cgroup v1, a systemd that is not the host's is not told when a unit's last process ends.
	add("usr/lib/systemd/system.conf.d/lab.conf", "[Manager]\nDefaultTimeoutStopSec=2s\n")
	appendTo("etc/passwd", "core:x:500:500::/var/home/core:/bin/bash")
	appendTo("etc/group", "core:x:500:")
	for _, path := range []string{"etc/hostname", "etc/systemd/system/multi-user.target.wants", "etc/systemd/system/timers.target.wants"} {
		hide(path)
	}
	// On both, /opt is on the file system of /var.
	link("opt", "var/opt")
	for _, unit := range []string{"systemd-networkd.socket", "systemd-networkd-wait-online.service", "NetworkManager-wait-online.service", "getty.target", "systemd-logind.service"} {
		link("etc/systemd/system/"+unit, "/dev/null")
	}
	// The lab sets a machine's address, unless the machine is static.
	manageNetworkWith := func(unit string) {
		add("usr/lib/systemd/system/"+unit+".d/lab.conf", "[Unit]\nConditionPathExists=/etc/lab-static\n")
		link("usr/lib/systemd/system/multi-user.target.wants/"+unit, "../"+unit)
	}
	install := func(to, source string, programs ...string) {
		for _, program := range programs {
			run(t, exec.Command("install", "-D", filepath.Join(source, program), filepath.Join(dir, to, program)))
		}
	}
	containerd := []string{"containerd", "containerd-shim-runc-v2", "ctr"}
	switch name {
	case "flatcar":
		// Its containerd is 2.1, always on, and ignores /etc unless told otherwise.
		install("usr/bin", part("containerd", ""), containerd...)
		install("usr/sbin", part("runc", "bin"), "runc")
		install("usr/lib/x86_64-linux-gnu", part("runc", "lib"), "libseccomp.so.2")
		manageNetworkWith("systemd-networkd.service")
		// Its update-ca-certificates takes the files that are in the store's own folder.
		add("usr/sbin/update-ca-certificates", "#!/bin/sh\ncd /etc/ssl/certs && c_rehash . && cat ./*.[0-9] >ca-certificates.crt\n")
		check(t, os.Chmod(filepath.Join(dir, "usr/sbin/update-ca-certificates"), 0o755))
		add("usr/share/containerd/config.toml", "version = 2\n")
		add("usr/lib/systemd/system/containerd.service.d/00-os.conf",
			"[Service]\nEnvironment=CONTAINERD_CONFIG=/usr/share/containerd/config.toml\nExecStart=\nExecStart=/usr/bin/containerd --config ${CONTAINERD_CONFIG}\n")
		link("usr/lib/systemd/system/multi-user.target.wants/containerd.service", "../containerd.service")
	case "fcos":
		// Fedora CoreOS 40 had this containerd.
		install("usr/bin", part("older-containerd", ""), containerd...)
		add("etc/resolv.conf", "nameserver "+gateway+"\n")
		manageNetworkWith("NetworkManager.service")
		link("etc/systemd/system/systemd-networkd.service", "/dev/null")
		link("usr/local", "../var/usrlocal")
	}
	return dir + ":" + part("os", "")
}
