package layer

import (
	"archive/tar"
	"io"
	"maps"
	"math"
	"os"
	"slices"
	"time"
)

// Entry is a file of any type, or a hard link to an earlier entry.
type Entry struct {
	tar.Header
	// Attributes are the extended ones.
	Attributes map[string]string
	// Open gives a regular file's content, during the visit.
	Open func() (io.Reader, error)
}

// Walk visits each path once, depth first, under the name root. No path leads
// through a symlink, and whiteouts are overlayfs's.
func (t *Tree) Walk(root string, visit func(Entry) error) error {
	file, err := os.Open(t.tarPath)
	if err != nil {
		return err
	}
	defer file.Close()
	firstPath := map[*inode]string{}
	return t.root.walk(root, func(path string, n *inode) error {
		if first, seen := firstPath[n]; seen {
			return visit(Entry{Header: tar.Header{Typeflag: tar.TypeLink, Name: path, Linkname: first}})
		} else if n.linked {
			firstPath[n] = path
		}
		return visit(Entry{
			Header: tar.Header{
				Typeflag: n.kind, Name: path, Linkname: n.target, Size: n.size,
				Mode: int64(n.mode), Uid: int(n.uid), Gid: int(n.gid), ModTime: time.Unix(0, n.modified),
				Devmajor: int64(n.major), Devminor: int64(n.minor),
			},
			Attributes: n.finalXattrs(),
			Open: func() (io.Reader, error) {
				content := tar.NewReader(io.NewSectionReader(file, n.headerAt, math.MaxInt64))
				_, err := content.Next()
				return content, err
			},
		})
	})
}

func (n *inode) walk(path string, visit func(string, *inode) error) error {
	if err := visit(path, n); err != nil || !n.isDir() {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(n.children)) {
		if err := n.children[name].walk(path+"/"+name, visit); err != nil {
			return err
		}
	}
	return nil
}
