package assetdir

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/builder/builder/pkg/durable"
)

var ignored = []string{
	"/secrets/", "/auth/", "/configs/", "/*.ign", "/*.ign.tmp",
	"/manifests/*/kubeadm-*", "/manifests/*/containerd.toml*", "/state/", "/node-images/",
	"/manifests/control-plane/addons/vsphere*", "/manifests/control-plane/addons/user/",
}

var inPattern = regexp.MustCompile(`[][*?\\ ]`)

// MissingIgnores returns the lines that .gitignore lacks to keep secrets and
// large files out of git. secretFiles are the user's own.
func (d Dir) MissingIgnores(secretFiles []string) ([]string, error) {
	text, err := d.readGitIgnore()
	wanted := slices.Clone(ignored)
	for _, file := range secretFiles {
		if name, inside := within(string(d), d.Path(file)); inside {
			wanted = append(wanted, "/"+inPattern.ReplaceAllString(filepath.ToSlash(name), `\$0`))
		}
	}
	present := strings.Split(strings.ReplaceAll(text, "\r", ""), "\n")
	return slices.DeleteFunc(wanted, func(line string) bool { return slices.Contains(present, line) }), err
}

// Ignore adds lines to .gitignore, keeping what the user has there.
func (d Dir) Ignore(lines []string) error {
	text, err := d.readGitIgnore()
	if err != nil {
		return err
	}
	if text != "" {
		text = strings.TrimSuffix(text, "\n") + "\n\n"
	}
	text += "# builder: these hold secrets or are rebuilt. Back up secrets/ and state/ outside git.\n"
	return durable.WriteFile(d.Path(GitIgnore), []byte(text+strings.Join(lines, "\n")+"\n"), 0o644)
}

func (d Dir) readGitIgnore() (string, error) {
	data, err := os.ReadFile(d.Path(GitIgnore))
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	}
	return string(data), err
}
