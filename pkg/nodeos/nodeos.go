// Package nodeos holds all that differs between Flatcar and Fedora CoreOS.
package nodeos

import (
	"regexp"
	"strings"

	"github.com/builder/builder/pkg/butane"
)

// The values of os.name, which are also Butane's variants.
const (
	Flatcar      = butane.Flatcar
	FedoraCoreOS = butane.FedoraCoreOS
)

// OS is one operating system.
type OS struct {
	Name     string
	Channels []string
	// Containerd is the version that each channel ships, where it is known.
	Containerd map[string]string
	// BinDir is a writable folder from which systemd may run programs.
	BinDir string
	// SystemPodType is the SELinux type for pods that use the host's files. It is
	// empty where SELinux does not enforce.
	SystemPodType string
	// NetworkManager is false where systemd-networkd runs.
	NetworkManager bool
	// TrustDir takes more CAs. UpdatesTrust tells that the first boot reads it by itself.
	TrustDir     string
	UpdatesTrust bool
	// Updaters are the units that fetch the OS's updates.
	Updaters []string
	// TimeServers returns the file that makes the clock follow those servers.
	TimeServers func([]string) butane.File

	// writableInUsr is the one folder there that is not read-only.
	writableInUsr string
	base          func() butane.Fragment
	noUpdates     butane.File
}

var systems = map[string]OS{
	Flatcar: {
		Name:          Flatcar,
		Channels:      []string{"stable", "beta", "alpha", "lts"},
		Containerd:    map[string]string{"stable": "v2.1.5", "lts": "v1.7.21"},
		BinDir:        "/opt/bin",
		TrustDir:      "/etc/ssl/certs",
		Updaters:      []string{"update-engine.service"},
		TimeServers:   timesyncdConfig,
		writableInUsr: "/usr/share/oem",
		base:          flatcarBase,
		// Turning off reboots alone would still download updates.
		noUpdates: butane.File{Path: "/etc/flatcar/update.conf", Mode: 0o644, Contents: "SERVER=disabled\nREBOOT_STRATEGY=off\n"},
	},
	FedoraCoreOS: {
		Name:           FedoraCoreOS,
		Channels:       []string{"stable", "testing", "next"},
		BinDir:         "/usr/local/bin",
		SystemPodType:  "spc_t",
		NetworkManager: true,
		TrustDir:       "/etc/pki/ca-trust/source/anchors",
		UpdatesTrust:   true,
		Updaters:       []string{"rpm-ostreed.service", "zincati.service"},
		TimeServers:    chronyConfig,
		writableInUsr:  "/usr/local",
		base:           fedoraCoreOSBase,
		noUpdates:      butane.File{Path: "/etc/zincati/config.d/90-disable-auto-updates.toml", Mode: 0o644, Contents: "[updates]\nenabled = false\n"},
	},
}

// ByName returns the OS of a valid config.
func ByName(name string) OS { return systems[name] }

// Fragment makes the OS run its own containerd with our config, and no Docker.
func (o OS) Fragment(autoUpdate bool) butane.Fragment {
	fragment := o.base()
	if !autoUpdate {
		fragment.Files = append(fragment.Files, o.noUpdates)
	}
	return fragment
}

func flatcarBase() butane.Fragment {
	return butane.Fragment{
		Links: []butane.Link{{Path: "/etc/extensions/docker-flatcar.raw", Target: "/dev/null"}},
		Units: []butane.Unit{{Name: "containerd.service", DropIns: []butane.DropIn{{
			Name:     "10-builder.conf",
			Contents: "[Service]\nEnvironment=CONTAINERD_CONFIG=/etc/containerd/config.toml\n",
		}}}},
	}
}

func fedoraCoreOSBase() butane.Fragment {
	return butane.Fragment{Units: []butane.Unit{
		{Name: "containerd.service", Enabled: true},
		{Name: "docker.service", Masked: true},
		{Name: "docker.socket", Masked: true},
	}}
}

// inUsr also matches the links that lead there.
var inUsr = regexp.MustCompile(`^/(usr|bin|sbin|lib|lib64)/`)

// IsReadOnly tells whether Ignition would fail to write a path.
func (o OS) IsReadOnly(path string) bool {
	return inUsr.MatchString(path) && !strings.HasPrefix(path+"/", o.writableInUsr+"/")
}

func timesyncdConfig(servers []string) butane.File {
	return butane.File{Path: "/etc/systemd/timesyncd.conf.d/builder.conf", Mode: 0o644, Contents: "[Time]\nNTP=\nNTP=" + strings.Join(servers, " ") + "\n"}
}

func chronyConfig(servers []string) butane.File {
	return butane.File{Path: "/etc/chrony.conf", Mode: 0o644, Contents: "server " + strings.Join(servers, " iburst\nserver ") +
		" iburst\ndriftfile /var/lib/chrony/drift\nmakestep 1.0 3\nrtcsync\n"}
}
