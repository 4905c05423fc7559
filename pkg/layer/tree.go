// Package layer works out the directory that containerd's overlay snapshotter
// would make of a layer, without making it.
package layer

import (
	"archive/tar"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path"
	"strings"
	"time"
)

const (
	whiteoutPrefix = ".wh."
	opaqueMarker   = ".wh..wh..opq"
	opaqueXattr    = "trusted.overlay.opaque"
	noContent      = -1
)

// inode is a file of any type; hard links share one.
type inode struct {
	kind         byte
	mode         uint16
	uid, gid     uint32
	major, minor uint32
	modified     int64 // nanoseconds since 1970
	size         int64
	target       string
	xattrs       map[string]string
	children     map[string]*inode
	// entry is the place in the tar file of a regular file's content.
	entry int
}

func (n *inode) isDir() bool { return n != nil && n.kind == tar.TypeDir }

func newDir() *inode {
	return &inode{kind: tar.TypeDir, mode: 0o755, children: map[string]*inode{}, entry: noContent}
}

// Tree is a layer on top of certain others.
type Tree struct {
	tarPath string
	root    *inode
	parent  *Tree
}

// Read applies the headers of a plain tar file. parent is nil for the lowest layer.
func Read(tarPath string, parent *Tree) (*Tree, error) {
	tree := &Tree{tarPath: tarPath, root: newDir(), parent: parent}
	return tree, tree.scan(func(entry int, header *tar.Header, _ io.Reader) error {
		if err := tree.apply(entry, header); err != nil {
			return fmt.Errorf("%q: %w", header.Name, err)
		}
		return nil
	})
}

func (t *Tree) scan(visit func(entry int, header *tar.Header, content io.Reader) error) error {
	file, err := os.Open(t.tarPath)
	if err != nil {
		return err
	}
	defer file.Close()
	archive := tar.NewReader(file)
	for entry := 0; ; entry++ {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if err := visit(entry, header, archive); err != nil {
			return err
		}
	}
}

func (t *Tree) apply(entry int, header *tar.Header) error {
	dirName, name := path.Split(path.Clean(header.Name))
	if header.Typeflag == tar.TypeXGlobalHeader || name == "" || name == "." || name == ".." {
		return nil
	}
	dir, err := t.makeParents(dirName)
	if err != nil {
		return err
	}
	if name == opaqueMarker {
		dir.setXattr(opaqueXattr, "y")
		return nil
	}
	if hidden, isWhiteout := strings.CutPrefix(name, whiteoutPrefix); isWhiteout {
		if hidden == "" || hidden == "." || hidden == ".." || dir.children[hidden] != nil {
			return errors.New("containerd refuses this whiteout")
		}
		dir.children[hidden] = &inode{kind: tar.TypeChar, uid: uint32(header.Uid), gid: uint32(header.Gid), entry: noContent}
		return nil
	}
	node, err := t.nodeFor(entry, header, dir.children[name])
	if err != nil {
		return err
	}
	node.setAttributes(header)
	dir.children[name] = node
	return nil
}

// nodeFor returns what takes the place of existing. Only a directory outlives
// a later entry of its name, and only if that is one too.
func (t *Tree) nodeFor(entry int, header *tar.Header, existing *inode) (*inode, error) {
	switch header.Typeflag {
	case tar.TypeDir:
		if existing.isDir() {
			return existing, nil
		}
		return newDir(), nil
	case tar.TypeReg, tar.TypeGNUSparse:
		return &inode{kind: tar.TypeReg, size: header.Size, entry: entry}, nil
	case tar.TypeSymlink:
		return &inode{kind: tar.TypeSymlink, target: header.Linkname, entry: noContent}, nil
	case tar.TypeChar, tar.TypeBlock, tar.TypeFifo:
		return &inode{kind: header.Typeflag, major: uint32(header.Devmajor), minor: uint32(header.Devminor), entry: noContent}, nil
	case tar.TypeLink:
		dirName, name := path.Split(header.Linkname)
		names, err := t.resolve(dirName)
		if err != nil {
			return nil, err
		}
		if target := t.find(append(names, name)); target != nil && !target.isDir() {
			return target, nil
		}
		return nil, fmt.Errorf("it is a hard link to %q, which is not a file in this layer", header.Linkname)
	}
	return nil, fmt.Errorf("tar entry type %q is not supported", header.Typeflag)
}

func (n *inode) setAttributes(header *tar.Header) {
	n.mode, n.uid, n.gid = uint16(header.Mode&0o7777), uint32(header.Uid), uint32(header.Gid)
	// containerd turns a time that it cannot set into 1970.
	if n.modified = header.ModTime.UnixNano(); n.modified < 0 || !time.Unix(0, n.modified).Equal(header.ModTime) {
		n.modified = 0
	}
	if !n.isDir() {
		delete(n.xattrs, "security.capability") // as a chown does, for a hard link's entry
	}
	for key, value := range header.PAXRecords {
		if name, isXattr := strings.CutPrefix(key, xattrRecord); isXattr && n.takesXattr(name) {
			n.setXattr(name, value)
		}
	}
}

func (n *inode) setXattr(name, value string) {
	if n.xattrs == nil {
		n.xattrs = map[string]string{}
	}
	n.xattrs[name] = value
}

// makeParents gives a directory that the layer never declares the attributes
// that it has in the layers below.
func (t *Tree) makeParents(dirName string) (*inode, error) {
	names, err := t.resolve(dirName)
	if err != nil {
		return nil, err
	}
	dir := t.root
	for i, name := range names {
		if dir.children[name] == nil {
			dir.children[name] = t.parent.implicitDir(path.Join(names[:i+1]...))
		}
		if dir = dir.children[name]; !dir.isDir() {
			return nil, fmt.Errorf("%q is not a directory", path.Join(names[:i+1]...))
		}
	}
	return dir, nil
}

func (t *Tree) implicitDir(dirName string) *inode {
	dir := newDir()
	for lower := t; lower != nil; lower = lower.parent {
		names, err := lower.resolve(dirName)
		found := lower.find(names)
		if err == nil && found.isDir() {
			dir.mode, dir.uid, dir.gid, dir.modified = found.mode, found.uid, found.gid, found.modified
			dir.xattrs = maps.Clone(found.xattrs)
			delete(dir.xattrs, opaqueXattr)
		}
		if found != nil {
			break
		}
	}
	return dir
}

// resolve follows this layer's own symlinks, and never leaves its root.
func (t *Tree) resolve(name string) (resolved []string, err error) {
	const mostLinks = 255
	rest := strings.Split(name, "/")
	for links := 0; len(rest) > 0; {
		element := rest[0]
		switch rest = rest[1:]; element {
		case "", ".":
			continue
		case "..":
			resolved = resolved[:max(0, len(resolved)-1)]
			continue
		}
		resolved = append(resolved, element)
		link := t.find(resolved)
		if link == nil || link.kind != tar.TypeSymlink {
			continue
		}
		if links++; links > mostLinks {
			return nil, errors.New("its symlinks form a loop")
		}
		if resolved = resolved[:len(resolved)-1]; path.IsAbs(link.target) {
			resolved = nil
		}
		rest = append(strings.Split(link.target, "/"), rest...)
	}
	return resolved, nil
}

func (t *Tree) find(names []string) *inode {
	node := t.root
	for _, name := range names {
		if node = node.children[name]; node == nil {
			break
		}
	}
	return node
}
