// Package nodeos holds all that differs between Flatcar and Fedora CoreOS.
package nodeos

import "github.com/builder/builder/pkg/butane"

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

	base      func() butane.Fragment
	noUpdates butane.File
}

var systems = map[string]OS{
	Flatcar: {
		Name:       Flatcar,
		Channels:   []string{"stable", "beta", "alpha", "lts"},
		Containerd: map[string]string{"stable": "v2.1.5", "lts": "v1.7.21"},
		BinDir:     "/opt/bin",
		base:       flatcarBase,
		// Turning off reboots alone would still download updates.
		noUpdates: butane.File{Path: "/etc/flatcar/update.conf", Mode: 0o644, Contents: "SERVER=disabled\nREBOOT_STRATEGY=off\n"},
	},
	FedoraCoreOS: {
		Name:          FedoraCoreOS,
		Channels:      []string{"stable", "testing", "next"},
		BinDir:        "/usr/local/bin",
		SystemPodType: "spc_t",
		base:          fedoraCoreOSBase,
		noUpdates:     butane.File{Path: "/etc/zincati/config.d/90-disable-auto-updates.toml", Mode: 0o644, Contents: "[updates]\nenabled = false\n"},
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
