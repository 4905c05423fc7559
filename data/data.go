// Package data embeds what builder puts on nodes, and its version table.
package data

import "embed"

//go:embed containerd.toml install-config.yaml.tmpl releases.json manifests scripts units
var files embed.FS

// Read returns an embedded file. A wrong name is a bug, so it panics.
func Read(name string) string {
	content, err := files.ReadFile(name)
	if err != nil {
		panic(err)
	}
	return string(content)
}
