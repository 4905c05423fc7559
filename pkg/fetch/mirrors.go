package fetch

import (
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"

	"github.com/builder/builder/pkg/config"
	"github.com/builder/builder/pkg/imageref"
)

type mirrors []config.Mirror

// longestPrefix matches whole path elements only.
func longestPrefix(location string, prefixes []string) (longest string) {
	for _, prefix := range prefixes {
		if len(prefix) > len(longest) && strings.HasPrefix(location+"/", prefix+"/") {
			longest = prefix
		}
	}
	return longest
}

// url returns where to fetch an upstream URL from.
func (m mirrors) url(upstream string) string {
	location := config.NormalPrefix(upstream)
	sources := make([]string, len(m))
	for i, mirror := range m {
		sources[i] = mirror.Source
	}
	index := slices.Index(sources, longestPrefix(location, sources))
	if index < 0 {
		return upstream
	}
	return m[index].Mirror + strings.TrimPrefix(location, m[index].Source)
}

// repository returns where to pull an image from.
func (m mirrors) repository(ref imageref.Ref) (name.Repository, error) {
	scheme, location, _ := strings.Cut(m.url("https://"+ref.Repository()), "://")
	host, path, _ := strings.Cut(location, "/")
	var options []name.Option
	if scheme == "http" {
		options = append(options, name.Insecure)
	}
	// The host is given apart, or one without a dot would be taken for a path on Docker Hub.
	registry, err := name.NewRegistry(host, options...)
	if err != nil || path == "" {
		return name.Repository{}, fmt.Errorf("the mirror of %s is %q, which is not a repository; correct it under `mirrors`", ref, location)
	}
	return registry.Repo(path), nil
}

// hasHost tells whether a mirror is on host, with one of the schemes.
func (m mirrors) hasHost(host string, schemes ...string) bool {
	return slices.ContainsFunc(m, func(mirror config.Mirror) bool {
		parsed, err := url.Parse(mirror.Mirror)
		return err == nil && strings.EqualFold(parsed.Hostname(), host) && slices.Contains(schemes, parsed.Scheme)
	})
}

func hostOf(location string) string {
	host, _, _ := strings.Cut(config.NormalPrefix(location), "/")
	return host
}

// keychain is pullSecret, and behind it the Docker and Podman logins. It is
// asked about the mirror, so upstream's password never goes there.
type keychain map[string]authn.AuthConfig

func (k keychain) Resolve(resource authn.Resource) (authn.Authenticator, error) {
	if prefix := longestPrefix(config.NormalPrefix(resource.String()), slices.Collect(maps.Keys(k))); prefix != "" {
		return authn.FromConfig(k[prefix]), nil
	}
	return authn.DefaultKeychain.Resolve(resource)
}
