// Package overlay reads a pool's Butane files, and checks them against what
// builder puts on its nodes.
package overlay

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"github.com/coreos/ignition/v2/config/v3_5/types"
	"go.yaml.in/yaml/v3"

	"github.com/builder/builder/pkg/assetdir"
	"github.com/builder/builder/pkg/butane"
	"github.com/builder/builder/pkg/config"
)

// Overlay is one of the user's files, translated.
type Overlay struct {
	config types.Config
	file   string
	root   yaml.Node
}

// Load reads the pool's overlays. Faults in them come back as config.Problems.
func Load(dir assetdir.Dir, c *config.Config, pool config.Pool) (overlays []*Overlay, err error) {
	var problems config.Problems
	for _, path := range pool.Butane {
		o := &Overlay{file: dir.Path(path.Name)}
		if text, err := config.ReadText(o.file); err != nil {
			problems = append(problems, path.Unreadable(err))
		} else {
			problems = append(problems, o.translate(dir, c, text)...)
		}
		overlays = append(overlays, o)
	}
	return overlays, problems.Err()
}

// Configs returns the overlays as Ignition takes them.
func Configs(overlays []*Overlay) (configs []types.Config) {
	for _, o := range overlays {
		configs = append(configs, o.config)
	}
	return configs
}

func (o *Overlay) translate(dir assetdir.Dir, c *config.Config, text []byte) config.Problems {
	var header struct{ Variant, Version string }
	stream := yaml.NewDecoder(bytes.NewReader(text))
	if err := stream.Decode(&o.root); err != nil && !errors.Is(err, io.EOF) {
		return config.Problems{config.SyntaxProblem(o.file, 1, text, err)}
	}
	// Butane would pass over it in silence.
	if second := (yaml.Node{}); !errors.Is(stream.Decode(&second), io.EOF) && (second.IsZero() || second.Content[0].ShortTag() != "!!null") {
		return config.Problems{{File: o.file, Line: max(1, second.Line), Message: "there is a second YAML document", Fix: "give each its own file"}}
	}
	versions := butane.Versions(c.OS.Name)
	if o.root.Decode(&header) != nil || header.Variant != c.OS.Name || !slices.Contains(versions, header.Version) {
		return config.Problems{o.problem(cmp.Or(header.Variant, header.Version),
			fmt.Sprintf("os.name is %s, and this is not a Butane file of that variant in version %s to %s", c.OS.Name, versions[0], versions[len(versions)-1]),
			fmt.Sprintf("start it with `variant: %s` and `version: %s`", c.OS.Name, versions[len(versions)-1]))}
	}
	if problems := o.checkLocalFiles(dir, c); problems != nil {
		return problems
	}
	translated, faults, err := butane.TranslateOverlay(header.Variant, header.Version, text, filepath.Dir(o.file))
	if o.config = translated; err != nil {
		return config.Problems{config.SyntaxProblem(o.file, 1, text, err)}
	}
	var problems config.Problems
	for _, fault := range faults {
		fix := fmt.Sprintf("see Butane's specification for %s %s", header.Variant, header.Version)
		if strings.Contains(fault.Field, "local") || strings.Contains(fault.Field, "trees") {
			fix = "local files start at the overlay's own folder, and stay inside it"
		}
		problems = append(problems, config.Problem{File: o.file, Line: max(1, fault.Line), Field: fault.Field, Message: fault.Message, Fix: fix})
	}
	return problems
}

// checkLocalFiles keeps the cluster's secrets from being copied to nodes with a tree.
func (o *Overlay) checkLocalFiles(dir assetdir.Dir, c *config.Config) (problems config.Problems) {
	o.eachEntry(func(key, value *yaml.Node) {
		if key.Value != "local" && key.Value != "contents_local" {
			return
		}
		if secret := dir.SecretIn(filepath.Join(filepath.Dir(o.file), value.Value), c.SecretFiles()); secret != "" {
			problems = append(problems, config.Problem{File: o.file, Line: value.Line, Field: key.Value,
				Message: "this would copy " + secret + " to the nodes", Fix: "keep the nodes' files in a folder of their own"})
		}
	})
	return problems
}

func (o *Overlay) eachEntry(visit func(key, value *yaml.Node)) {
	var walk func(*yaml.Node)
	walk = func(node *yaml.Node) {
		for i, inner := range node.Content {
			if node.Kind == yaml.MappingNode && i%2 == 1 {
				visit(node.Content[i-1], cmp.Or(inner.Alias, inner))
			}
			walk(inner)
		}
	}
	walk(&o.root)
}

// problem points at the first entry whose key or value is near or, as that may come
// from a tree, at the trees.
func (o *Overlay) problem(near, message, fix string) config.Problem {
	var line, trees int
	o.eachEntry(func(key, value *yaml.Node) {
		if line == 0 && near != "" && (value.Value == near || key.Value == near) {
			line = key.Line
		} else if key.Value == "trees" {
			trees = key.Line
		}
	})
	return config.Problem{File: o.file, Line: cmp.Or(line, trees, 1), Message: message, Fix: fix}
}
