package config

import (
	"encoding/json"
	"fmt"
	"net/netip"
	"strings"

	"github.com/google/go-containerregistry/pkg/authn"
)

func (c checker) checkMirrors() {
	seen := map[string]bool{}
	for i := range c.Mirrors {
		field, m := item("mirrors", i), &c.Mirrors[i]
		c.checkLocation(field+".source", m.Source, "registry.k8s.io or https://dl.k8s.io")
		c.checkLocation(field+".mirror", m.Mirror, "mirror.example:5000/k8s or http://files.example/dl")
		m.Source, m.Mirror = NormalPrefix(m.Source), withScheme(strings.TrimRight(m.Mirror, "/"))
		if seen[m.Source] {
			c.add(field+".source", m.Source+" has a mirror already", "keep one of the two")
		}
		seen[m.Source] = true
		if m.Nodes {
			c.checkNodeMirror(field, *m)
		}
	}
}

func (c checker) checkNodeMirror(field string, m Mirror) {
	if registry, _, hasPath := strings.Cut(m.Source, "/"); hasPath {
		c.add(field+".nodes", "containerd mirrors whole registries only", "give `nodes: true` to an entry whose source is "+registry)
	}
	if parsed, ok := parseURL(m.Mirror, "http", "https"); ok && IsLoopback(parsed.Hostname()) {
		c.warn(field+".nodes", "on a node, "+parsed.Hostname()+" is that node itself", "give the address at which nodes reach the mirror")
	}
}

// IsLoopback tells whether host is the machine that asks for it.
func IsLoopback(host string) bool {
	address, _ := netip.ParseAddr(host)
	return host == "localhost" || address.IsLoopback()
}

func (c checker) checkLocation(field, location, example string) {
	if !c.required(field, location, "write it as "+example) {
		return
	}
	if _, ok := parseURL(withScheme(location), "http", "https"); !ok {
		c.add(field, "this is not a host with an optional scheme, port and path", "write it as "+example+"; registry passwords go in pullSecret")
	}
}

func withScheme(location string) string {
	if strings.Contains(location, "://") {
		return location
	}
	return "https://" + location
}

// NormalPrefix spells the start of an image's name or of a URL without its
// scheme, and gives Docker Hub the name that image references have.
func NormalPrefix(prefix string) string {
	if _, rest, found := strings.Cut(prefix, "://"); found {
		prefix = rest
	}
	host, path, _ := strings.Cut(strings.TrimRight(prefix, "/"), "/")
	if host = strings.ToLower(host); host == "index.docker.io" || host == "registry-1.docker.io" {
		host = "docker.io"
	}
	return strings.TrimSuffix(host+"/"+path, "/")
}

// checkPullSecret never quotes the secret, nor a parser's words about it.
func (c checker) checkPullSecret() {
	if c.PullSecret == "" {
		return
	}
	const fix = `write it as '{"auths": {"REGISTRY": {"auth": "BASE64 of USER:PASSWORD"}}}'`
	var file struct{ Auths map[string]json.RawMessage }
	if json.Unmarshal([]byte(c.PullSecret), &file) != nil || file.Auths == nil {
		c.add("pullSecret", `this is not JSON with "auths"`, fix)
		return
	}
	c.Credentials = map[string]authn.AuthConfig{}
	for registry, entry := range file.Auths {
		var credentials authn.AuthConfig
		if json.Unmarshal(entry, &credentials) != nil {
			c.add("pullSecret", fmt.Sprintf("the entry for %q cannot be read", registry), fix)
		}
		// `docker login` writes keys such as https://index.docker.io/v1/.
		prefix := NormalPrefix(registry)
		if strings.Contains(registry, "://") {
			prefix = strings.TrimSuffix(strings.TrimSuffix(prefix, "/v1"), "/v2")
		}
		c.Credentials[prefix] = credentials
	}
}
