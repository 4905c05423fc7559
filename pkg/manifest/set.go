package manifest

import (
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/builder/builder/pkg/assetdir"
	"github.com/builder/builder/pkg/config"
	"github.com/builder/builder/pkg/imageref"
)

// File is what a control plane applies with one command.
type File struct{ Name, Contents string }

// Set is the user's manifests.
type Set struct {
	// Files, sorted by name, are in the order in which they are applied.
	Files    []File
	Uses     []Use
	Warnings config.Problems
}

// mostFiles keeps the numbers in Files' names to four digits.
const mostFiles = 9999

var unsafeInName = regexp.MustCompile(`[^-\w.]+`)

// Load reads the config's manifests. Faults in them come back as config.Problems.
func Load(dir assetdir.Dir, c *config.Config) (*Set, error) {
	set := &Set{}
	sources, problems := findSources(dir, c.Manifests)
	if len(sources) > mostFiles {
		return nil, config.Problems{sources[mostFiles].Path.Problem(fmt.Sprintf("there are more than %d manifest files", mostFiles), "join some")}
	}
	read, faults := inParallel(sources, source.read)
	problems = append(problems, faults...)
	var all []*Object
	for i, source := range sources {
		if len(read[i]) == 0 {
			set.Warnings = append(set.Warnings, config.Problem{File: source.file, Line: 1, Message: "it holds no object", Fix: "check the command that wrote it"})
		}
		objects := slices.DeleteFunc(read[i], set.leavesOut)
		for _, o := range objects {
			notes, err := o.amend(c)
			if err != nil {
				return nil, fmt.Errorf("amend %s: %w", source.file, err)
			}
			uses, faults := o.Uses(c)
			for _, use := range uses {
				set.Uses = append(set.Uses, use.Only(source.Pools...))
			}
			problems = append(problems, faults...)
			set.Warnings = append(set.Warnings, slices.Concat(notes, o.adviseOnVariables(), o.adviseOnPodRange(c))...)
		}
		all = append(all, objects...)
		stem := unsafeInName.ReplaceAllString(strings.TrimSuffix(filepath.Base(source.file), filepath.Ext(source.file)), "-")
		set.add(fmt.Sprintf("%04d-%.60s.yaml", i+1, stem), source.name, slices.DeleteFunc(objects, (*Object).isCRD))
	}
	problems = append(problems, set.checkTogether(c, all)...)
	set.add("0000-crds.yaml", "the manifests' CRDs", slices.DeleteFunc(all, func(o *Object) bool { return !o.isCRD() }))
	return set, problems.Err()
}

func (s *Set) add(name, title string, objects []*Object) {
	if len(objects) > 0 {
		s.Files = append(s.Files, File{name, Stream(title, objects)})
	}
}

func (s *Set) leavesOut(o *Object) bool {
	if o.isLaterHook() {
		s.Warnings = append(s.Warnings, o.problem("helm.sh/hook", "it is Helm's hook for "+o.Metadata.Annotations.HelmHook+", not for an install", "it is not applied"))
	}
	return o.isLaterHook()
}

// checkTogether finds what takes all manifests to tell.
func (s *Set) checkTogether(c *config.Config, objects []*Object) (problems config.Problems) {
	embedded := map[imageref.Ref]bool{}
	for _, use := range s.Uses {
		if embedded[use.Image] = true; !slices.ContainsFunc(c.Pools(), use.EmbeddedIn) {
			s.Warnings = append(s.Warnings, use.object.problem(use.typed, "its pod fits none of its pools, so "+use.typed+" is not embedded", "check its nodeSelector and affinity"))
		}
	}
	for _, pool := range c.Pools() {
		for _, ref := range slices.Concat(c.Images, pool.Images) {
			embedded[ref] = true
		}
	}
	for _, o := range objects {
		s.Warnings = append(s.Warnings, o.adviseOnImages(embedded)...)
		problems = append(problems, o.checkCalicoOperator(c, embedded)...)
	}
	return problems
}
