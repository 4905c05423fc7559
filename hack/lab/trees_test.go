//go:build lab

package lab

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/builder/builder/hack/mirror"
	"github.com/builder/builder/pkg/imageref"
)

// compareWithPull has the machine's containerd pull the image into a namespace
// that shares no snapshot with kubelet's, and runs a container of each.
func (m *machine) compareWithPull(ref imageref.Ref) {
	m.t.Helper()
	pulledRef := registryAddress + "/" + string(ref)
	run(m.t, m.shell("ctr -n pulled images pull --plain-http "+pulledRef+" >/dev/null"))
	embedded, pulled := m.containerTree("k8s.io", string(ref)), m.containerTree("pulled", pulledRef)
	differences := 0
	for path, want := range pulled {
		got := embedded[path]
		if delete(embedded, path); want.modified.After(labStart) && want.modified.Before(time.Now()) {
			want.modified = got.modified // the time of the pull, on a directory that no layer declares
		}
		if got != want {
			if differences++; differences <= 10 {
				m.t.Errorf("%s, %q:\n got %v\nwant %v", ref, path, got, want)
			}
		}
	}
	if differences > 0 || len(embedded) > 0 {
		m.t.Errorf("%s: %d paths differ, and a pull has none of these: %v", ref, differences, embedded)
	}
	m.t.Logf("%s: compared %d paths", ref, len(pulled))
}

var labStart = time.Now()

type treeEntry struct {
	modified time.Time
	facts    string
}

// containerTree describes each path in a running container.
func (m *machine) containerTree(namespace, ref string) map[string]treeEntry {
	m.t.Helper()
	ctr := "ctr -n " + namespace
	pid := run(m.t, m.shell(fmt.Sprintf("%s run --detach --null-io --pid-file /run/tree.pid %s tree sleep 600 && cat /run/tree.pid", ctr, ref)))
	defer run(m.t, m.shell(fmt.Sprintf("%s tasks rm --force tree && %[1]s containers rm tree", ctr)))

	root := m.file("/proc/" + pid + "/root/")
	tree, firstName := map[string]treeEntry{}, map[[2]uint64]string{}
	check(m.t, filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		name := strings.TrimPrefix(path, root)
		if err != nil {
			return err
		} else if slices.Contains([]string{"dev", "proc", "run", "sys"}, name) {
			return fs.SkipDir
		}
		info, err := entry.Info()
		if errors.Is(err, fs.ErrNotExist) {
			tree[name] = treeEntry{facts: "a whiteout, which overlayfs lists where it merges nothing"}
			return nil
		} else if err != nil {
			return err
		}
		stat := info.Sys().(*syscall.Stat_t)
		facts := fmt.Sprintf("%s %d:%d device=%x %s", info.Mode(), stat.Uid, stat.Gid, stat.Rdev, xattrsOf(path))
		if !entry.IsDir() {
			inode := [2]uint64{stat.Dev, stat.Ino}
			if firstName[inode] == "" {
				firstName[inode] = name
			}
			target, _ := os.Readlink(path)
			facts += fmt.Sprintf(" links=%d first=%q target=%q", stat.Nlink, firstName[inode], target)
		}
		if info.Mode().IsRegular() {
			facts += fmt.Sprintf(" %x", sha256.Sum256(mirror.Must(os.ReadFile(path))))
		}
		tree[name] = treeEntry{info.ModTime(), facts}
		return nil
	}))
	return tree
}

func xattrsOf(path string) (xattrs []string) {
	buffer := make([]byte, 64<<10)
	for name := range strings.SplitSeq(string(buffer[:mirror.Must(unix.Llistxattr(path, buffer))]), "\x00") {
		if name != "" {
			xattrs = append(xattrs, fmt.Sprintf("%q=%x", name, buffer[:mirror.Must(unix.Lgetxattr(path, name, buffer))]))
		}
	}
	slices.Sort(xattrs)
	return xattrs
}
