package containerd

import (
	"net/url"

	"github.com/pelletier/go-toml/v2"
)

type mirrorHost struct {
	Capabilities []string `toml:"capabilities"`
	OverridePath bool     `toml:"override_path"`
}

// Mirror returns the file that sends a registry's pulls to mirror alone.
func Mirror(registry, mirror string) (path, contents string, err error) {
	api, err := url.Parse(mirror)
	if err != nil {
		return "", "", err
	}
	api.Path = "/v2" + api.Path
	host := mirrorHost{[]string{"pull", "resolve"}, true}
	encoded, err := toml.Marshal(struct {
		// Server is the last resort, which is upstream unless it is set.
		Server string `toml:"server"`
		mirrorHost
		// containerd 1.6 ignores a file that has no host.
		Host map[string]mirrorHost `toml:"host"`
	}{api.String(), host, map[string]mirrorHost{api.String(): host}})
	return "/etc/containerd/certs.d/" + registry + "/hosts.toml", string(encoded), err
}
