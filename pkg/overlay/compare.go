package overlay

import (
	"bytes"
	"strings"

	"github.com/coreos/ignition/v2/config/v3_5/types"
	"github.com/vincent-petithory/dataurl"

	"github.com/builder/builder/pkg/butane"
	"github.com/builder/builder/pkg/config"
	"github.com/builder/builder/pkg/containerd"
	"github.com/builder/builder/pkg/imageref"
	"github.com/builder/builder/pkg/nodeos"
)

const unitDir = "/etc/systemd/system/"

// Compare reports what the overlay replaces of ours, and what cannot work on a node.
func (o *Overlay) Compare(system nodeos.OS, sandbox imageref.Ref, ours ...butane.Fragment) (warnings, problems config.Problems) {
	taken := pathsOf(ours)
	replaces := func(path, near string) {
		if taken[path] {
			warnings = append(warnings, o.problem(near, "this replaces builder's "+path, "remove it unless that is meant"))
		}
	}
	for _, node := range o.nodes() {
		replaces(node.Path, node.Path)
		if system.IsReadOnly(node.Path) {
			problems = append(problems, o.problem(node.Path, node.Path+" is read-only on "+system.Name+", so the machine would not boot", "use /etc or /var, or "+system.BinDir+" for a program"))
		}
	}
	for _, unit := range o.config.Systemd.Units {
		if unit.Contents != nil || unit.Mask != nil || unit.Enabled != nil && !*unit.Enabled {
			replaces(unitDir+unit.Name, unit.Name)
		}
		for _, dropIn := range unit.Dropins {
			replaces(unitDir+unit.Name+".d/"+dropIn.Name, dropIn.Name)
		}
	}
	for _, file := range o.config.Storage.Files {
		source := file.Contents.Source
		if file.Path == containerd.ConfigPath && source != nil && !holds(*source, string(sandbox)) {
			problems = append(problems, o.problem(file.Path, "this config does not name the sandbox image "+string(sandbox)+", so no pod would start offline",
				"put your settings in the pool's containerdConfig instead"))
		}
		if source != nil && !strings.HasPrefix(*source, "data:") {
			warnings = append(warnings, o.problem(*source, "a machine does not boot until it has fetched "+file.Path, "use `local` to embed it"))
		}
	}
	if o.config.Ignition.Config.Replace.Source != nil {
		problems = append(problems, o.problem("replace", "this would drop all of builder's config", "use merge instead"))
	}
	return warnings, problems
}

// nodes leaves out a file that is only appended to.
func (o *Overlay) nodes() (nodes []types.Node) {
	storage := o.config.Storage
	for _, file := range storage.Files {
		if file.Contents.Source != nil || len(file.Append) == 0 {
			nodes = append(nodes, file.Node)
		}
	}
	for _, link := range storage.Links {
		nodes = append(nodes, link.Node)
	}
	for _, directory := range storage.Directories {
		nodes = append(nodes, directory.Node)
	}
	return nodes
}

func pathsOf(fragments []butane.Fragment) map[string]bool {
	paths := map[string]bool{}
	for _, fragment := range fragments {
		for _, file := range fragment.Files {
			paths[file.Path] = true
		}
		for _, link := range fragment.Links {
			paths[link.Path] = true
		}
		for _, unit := range fragment.Units {
			paths[unitDir+unit.Name] = true
			for _, dropIn := range unit.DropIns {
				paths[unitDir+unit.Name+".d/"+dropIn.Name] = true
			}
		}
	}
	return paths
}

func holds(source, text string) bool {
	decoded, err := dataurl.DecodeString(source)
	return err == nil && bytes.Contains(decoded.Data, []byte(text))
}
