package config

import (
	"crypto/sha1"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"strings"
)

func (c checker) checkManifests() {
	for i, entry := range c.Manifests {
		field := item("manifests", i)
		c.required(field+".path", entry.Path.Name, "name a file or a folder")
		for j, name := range entry.Pools {
			pool, err := c.Pool(name)
			if entry.Pools[j] = pool.Name; err != nil {
				c.add(item(field+".pools", j), err.Error(), "name one of those")
			}
		}
	}
}

func (c checker) checkCloudProvider() {
	const field = "cloudProvider"
	provider := &c.CloudProvider
	hasSettings := provider.Server+provider.Thumbprint+provider.CredentialsFile.Name != "" || len(provider.Datacenters) > 0
	if provider.Name == "" && !hasSettings || !c.required(field+".name", provider.Name, "write vsphere or external") || !c.oneOf(field+".name", provider.Name, VSphere, ExternalCloud) {
		return
	}
	if provider.Name == ExternalCloud {
		if hasSettings {
			c.add(field, "only vsphere has settings", "keep the name alone, and list your controller manager under `manifests`")
		} else if len(c.Manifests) == 0 {
			c.warn(field, "nodes take no workloads until a controller manager runs", "list its manifest under `manifests`, so that its image is embedded")
		}
		return
	}
	var ok bool
	if c.required(field+".server", provider.Server, "give vCenter's name or address") {
		if provider.Server, ok = parseHostPort(strings.TrimSuffix(provider.Server, "/sdk"), "443"); !ok {
			c.add(field+".server", "this is not a host with an optional port", "write it as vcenter.example.internal")
		}
	}
	c.required(field+".datacenters", strings.Join(provider.Datacenters, ""), "list the datacenters that hold the machines")
	c.required(field+".credentialsFile", provider.CredentialsFile.Name, "name a YAML file with a username and a password")
	if provider.Thumbprint == "" {
		return
	}
	sum, err := hex.DecodeString(strings.NewReplacer(":", "", " ", "").Replace(provider.Thumbprint))
	if err != nil || len(sum) != sha1.Size && len(sum) != sha256.Size {
		c.add(field+".thumbprint", "this is not a SHA-1 or SHA-256 fingerprint", "paste what `govc about.cert -k -thumbprint` prints after the name")
	}
	provider.Thumbprint = strings.ReplaceAll(fmt.Sprintf("% X", sum), " ", ":")
}
