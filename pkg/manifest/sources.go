package manifest

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/builder/builder/pkg/assetdir"
	"github.com/builder/builder/pkg/config"
)

// source is one file of an entry of `manifests`.
type source struct {
	config.Manifests
	// name starts at the config's folder, and file at the working directory.
	name, file string
}

// findSources takes a folder's YAML and JSON files in the order of their paths.
func findSources(dir assetdir.Dir, entries []config.Manifests) (sources []source, problems config.Problems) {
	for _, entry := range entries {
		root, before := dir.Path(entry.Path.Name), len(sources)
		add := func(inner string) {
			sources = append(sources, source{entry, filepath.Join(entry.Path.Name, inner), filepath.Join(root, inner)})
		}
		if info, err := os.Stat(root); err != nil || !info.IsDir() {
			add("")
			continue
		}
		err := fs.WalkDir(os.DirFS(root), ".", func(inner string, found fs.DirEntry, err error) error {
			switch {
			case err != nil || inner == ".":
				return err
			case strings.HasPrefix(found.Name(), ".") || dir.Owns(filepath.Join(root, inner)):
				if found.IsDir() {
					return fs.SkipDir
				}
			case !found.IsDir() && slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(inner))):
				add(inner)
			case found.Type() == fs.ModeSymlink:
				if info, err := os.Stat(filepath.Join(root, inner)); err == nil && info.IsDir() {
					problems = append(problems, entry.Path.Problem(inner+" is a link to a folder, which is not followed", "list its target as an entry of its own"))
				}
			}
			return nil
		})
		if err != nil {
			problems = append(problems, entry.Path.Unreadable(err))
		} else if len(sources) == before {
			problems = append(problems, entry.Path.Problem(root+" has no .yaml, .yml or .json file", "add one, or remove this entry"))
		}
	}
	return sources, problems
}

func (s source) read() ([]*Object, config.Problems) {
	text, err := config.ReadText(s.file)
	if err != nil {
		return nil, config.Problems{s.Path.Unreadable(err)}
	}
	return Parse(s.file, text)
}
