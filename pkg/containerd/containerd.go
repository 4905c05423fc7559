// Package containerd renders containerd's config.
package containerd

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"github.com/builder/builder/data"
	"github.com/builder/builder/pkg/imageref"
)

// ConfigPath is where nodes keep the config.
const ConfigPath = "/etc/containerd/config.toml"

const cri = "io.containerd.grpc.v1.cri"

// table is loose because users may set any key of any plugin.
type table = map[string]any

// Config returns the generated config with overlay merged over it. It is in
// version 2, which containerd 1.6 to 2.x all read.
func Config(sandbox imageref.Ref, overlay string) (string, error) {
	var config, users table
	if err := errors.Join(toml.Unmarshal([]byte(data.Read("containerd.toml")), &config), toml.Unmarshal([]byte(overlay), &users)); err != nil {
		return "", fmt.Errorf("read containerd's config: %w", err)
	}
	merge(config, users)
	merge(config, table{"plugins": table{cri: table{"sandbox_image": string(sandbox)}}})
	encoded, err := toml.Marshal(config)
	return string(encoded), err
}

func merge(into, from table) {
	for key, value := range from {
		inner, isTable := value.(table)
		if existing, wasTable := into[key].(table); isTable && wasTable {
			merge(existing, inner)
		} else {
			into[key] = value
		}
	}
}

// Fault is something in an overlay that cannot work.
type Fault struct{ Message, Fix string }

var reserved = []struct {
	path []string
	// only is the one value that the key may have, if any.
	only any
	fix  string
}{
	{[]string{"version"}, int64(2), "write the overlay for version 2, which every containerd reads"},
	{[]string{"root"}, "/var/lib/containerd", "mount the disk at /var/lib/containerd instead"},
	{[]string{"grpc", "address"}, "/run/containerd/containerd.sock", "remove it"},
	{[]string{"plugins", cri, "sandbox_image"}, nil, "remove it: builder names the pause image that it embeds, from kubernetes.imageRepository"},
	{[]string{"plugins", cri, "containerd", "snapshotter"}, "overlayfs", "remove it: node images hold overlayfs layers"},
	{[]string{"plugins", cri, "containerd", "discard_unpacked_layers"}, true, "remove it: node images hold no packed layers"},
	{[]string{"plugins", cri, "registry", "mirrors"}, nil, "containerd refuses it beside config_path, so put hosts.toml files under /etc/containerd/certs.d"},
}

// Check returns every fault in a user's overlay.
func Check(overlay string) (faults []Fault) {
	var users table
	if err := toml.Unmarshal([]byte(overlay), &users); err != nil {
		message := "not valid TOML (" + err.Error() + ")"
		if at, ok := errors.AsType[*toml.DecodeError](err); ok {
			line, _ := at.Position()
			message = fmt.Sprintf("its line %d is %s", line, message)
		}
		return []Fault{{message, "correct it, and write it under `containerdConfig: |`"}}
	}
	for _, r := range reserved {
		if value, set := lookUp(users, r.path); set && (r.only == nil || value != r.only) {
			faults = append(faults, Fault{"it changes " + r.path[len(r.path)-1], r.fix})
		}
	}
	plugins, _ := users["plugins"].(table)
	for _, name := range slices.Sorted(maps.Keys(plugins)) {
		if strings.HasPrefix(name, "io.containerd.cri.v1.") || !strings.Contains(name, ".") {
			faults = append(faults, Fault{fmt.Sprintf("%q is not a plugin's name in config version 2", name),
				fmt.Sprintf("write the full name in quotes, as in [plugins.%q]; containerd 2.x migrates it", cri)})
		}
	}
	return faults
}

func lookUp(config table, path []string) (value any, set bool) {
	value = config
	for _, key := range path {
		inner, _ := value.(table)
		if value, set = inner[key]; !set {
			return nil, false
		}
	}
	return value, true
}
