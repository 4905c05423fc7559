package overlay

import (
	"bytes"
	"errors"
	"path"
	"slices"
	"strings"

	"github.com/coreos/ignition/v2/config/v3_5/types"
	"github.com/vincent-petithory/dataurl"

	"github.com/builder/builder/pkg/butane"
	"github.com/builder/builder/pkg/config"
	"github.com/builder/builder/pkg/containerd"
	"github.com/builder/builder/pkg/ignition"
	"github.com/builder/builder/pkg/imageref"
	"github.com/builder/builder/pkg/nodeos"
	"github.com/builder/builder/pkg/release"
)

const unitDir = "/etc/systemd/system/"

// Check warns of what the overlays replace of ours, and fails on what cannot work on a node.
func Check(overlays []*Overlay, system nodeos.OS, sandbox imageref.Ref, ours butane.Fragment) (warnings config.Problems, err error) {
	var problems config.Problems
	taken := pathsOf(ours)
	for _, o := range overlays {
		replaced, faults := o.compare(system, sandbox, taken)
		warnings, problems = append(warnings, replaced...), append(problems, faults...)
	}
	return warnings, errors.Join(problems.Err(), checkMerged(overlays, system, ours))
}

// checkMerged blames the first overlay with which Ignition refuses the whole. It
// leaves out the files' content, which would take most of the time.
func checkMerged(overlays []*Overlay, system nodeos.OS, ours butane.Fragment) error {
	bare, configs := ours.WithEmptyFiles(), Configs(overlays)
	for i := range configs {
		files := slices.Clone(configs[i].Storage.Files)
		for j := range files {
			if contents := &files[j].Contents; isEmbedded(contents.Source) {
				contents.Source = new("data:,")
			}
		}
		configs[i].Storage.Files = files
	}
	_, err := ignition.Merge(system.Name, bare, configs)
	for i := 0; err != nil && i < len(overlays); i++ {
		_, partial := ignition.Merge(system.Name, bare, configs[:i+1])
		if refusal, ok := errors.AsType[ignition.Invalid](partial); ok {
			return config.Problems{overlays[i].problem(refusal.Entry, "merged with what comes before it, "+refusal.Error(), "change or remove this entry")}
		}
	}
	return err
}

func (o *Overlay) compare(system nodeos.OS, sandbox imageref.Ref, taken map[string]bool) (warnings, problems config.Problems) {
	replaces := func(ours, near string) {
		if taken[ours] {
			warnings = append(warnings, o.problem(near, "this replaces builder's "+ours, "remove it unless that is meant"))
		}
	}
	for _, node := range o.nodes() {
		replaces(node.Path, node.Path)
		if dir, name := path.Split(node.Path); dir == system.BinDir+"/" && slices.Contains(release.Programs, name) {
			problems = append(problems, o.problem(node.Path, "the node image's "+name+" would overwrite this", "serve your own build through `mirrors` instead"))
		}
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
		if file.Path == containerd.ConfigPath && len(file.Append) > 0 {
			problems = append(problems, o.problem(file.Path, "containerd does not start if appended text repeats a table", "put your settings in the pool's containerdConfig instead"))
		}
		if source != nil && !isEmbedded(source) {
			warnings = append(warnings, o.problem(*source, "a machine does not boot until it has fetched "+file.Path, "use `local` to embed it"))
		}
	}
	if o.config.Ignition.Config.Replace.Source != nil {
		problems = append(problems, o.problem("replace", "this would drop all of builder's config", "use merge instead"))
	}
	return warnings, problems
}

// Provide tells whether one of the overlays writes a file.
func Provide(overlays []*Overlay, file string) bool {
	return slices.ContainsFunc(overlays, func(o *Overlay) bool {
		return slices.ContainsFunc(o.nodes(), func(node types.Node) bool { return node.Path == file })
	})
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

func pathsOf(fragment butane.Fragment) map[string]bool {
	paths := map[string]bool{}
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
	return paths
}

func isEmbedded(source *string) bool { return source != nil && strings.HasPrefix(*source, "data:") }

func holds(source, text string) bool {
	decoded, err := dataurl.DecodeString(source)
	return err == nil && bytes.Contains(decoded.Data, []byte(text))
}
