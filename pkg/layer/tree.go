// Package layer works out the directory that containerd's overlay snapshotter
// would make of a layer, without making it.
package layer

import (
	"archive/tar"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"path"
	"strings"
	"time"
)

const (
	whiteoutPrefix = ".wh."
	opaqueMarker   = ".wh..wh..opq"
)

// inode is a file of any type; hard links share one.
type inode struct {
	kind         byte
	linked       bool
	mode         uint16
	uid, gid     uint32
	major, minor uint32
	modified     int64 // nanoseconds since 1970
	size         int64
	target       string
	xattrs       map[string]string
	children     map[string]*inode
	// headerAt is the place of a regular file in the tar file.
	headerAt int64
}

func (n *inode) isDir() bool { return n != nil && n.kind == tar.TypeDir }

func newDir() *inode {
	return &inode{kind: tar.TypeDir, mode: 0o755, children: map[string]*inode{}}
}

// Tree is a layer on top of certain others.
type Tree struct {
	tarPath   string
	root      *inode
	parent    *Tree
	inherited hash.Hash
}

// Read applies the headers of a plain tar file. parent is nil for the lowest layer.
func Read(tarPath string, parent *Tree) (*Tree, error) {
	tree := &Tree{tarPath: tarPath, root: newDir(), parent: parent, inherited: sha256.New()}
	return tree, scan(tarPath, func(headerAt int64, header *tar.Header) error {
		if err := tree.apply(headerAt, header); err != nil {
			return fmt.Errorf("%q: %w", header.Name, err)
		}
		return nil
	})
}

// Inherited fingerprints what the tree has from the layers below. A layer gives
// the same tree wherever this is the same, but for the times of undeclared
// directories, which a pull mostly sets to its own.
func (t *Tree) Inherited() string { return hex.EncodeToString(t.inherited.Sum(nil)) }

func (t *Tree) apply(headerAt int64, header *tar.Header) error {
	dirName, name := path.Split(path.Clean(header.Name))
	if header.Typeflag == tar.TypeXGlobalHeader || name == "" || name == "." || name == ".." {
		return nil
	}
	parents, err := t.resolve(dirName)
	if err != nil {
		return err
	}
	if !fitsLinux(append(parents, strings.TrimPrefix(name, whiteoutPrefix)), header) {
		return errors.New("its name, its target or an xattr is one that Linux cannot hold")
	}
	dir, err := t.makeParents(parents)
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
		dir.children[hidden] = &inode{kind: tar.TypeChar, uid: uint32(header.Uid), gid: uint32(header.Gid)}
		return nil
	}
	node, err := t.nodeFor(headerAt, header, dir, dir.children[name])
	if err != nil {
		return err
	}
	node.setAttributes(header)
	dir.children[strings.Clone(name)] = node // not to keep the whole path
	return nil
}

// fitsLinux catches at the build what would otherwise stop every node's load.
func fitsLinux(names []string, header *tar.Header) bool {
	const longestName, longestPath, largestXattr = 255, 4000, 64 << 10
	length := 0
	for _, name := range names {
		if length += len(name) + 1; len(name) > longestName {
			return false
		}
	}
	for record, value := range header.PAXRecords {
		if name, isXattr := strings.CutPrefix(record, xattrRecord); isXattr && (len(name) > longestName || len(value) > largestXattr) {
			return false
		}
	}
	return max(length, len(header.Linkname)) <= longestPath && (header.Typeflag != tar.TypeSymlink || header.Linkname != "")
}

// nodeFor returns what takes the place of existing. Only a directory outlives
// a later entry of its name, and only if that is one too.
func (t *Tree) nodeFor(headerAt int64, header *tar.Header, dir, existing *inode) (*inode, error) {
	node := &inode{kind: header.Typeflag}
	switch header.Typeflag {
	case tar.TypeDir:
		if existing.isDir() {
			return existing, nil
		}
		node = newDir()
	case tar.TypeReg:
		node.size, node.headerAt = header.Size, headerAt
	case tar.TypeSymlink:
		node.target = header.Linkname
	case tar.TypeChar, tar.TypeBlock, tar.TypeFifo:
		node.major, node.minor = uint32(header.Devmajor), uint32(header.Devminor)
	case tar.TypeLink:
		dirName, name := path.Split(header.Linkname)
		names, err := t.resolve(dirName)
		if err != nil {
			return nil, err
		}
		if target := t.find(append(names, name)); target != nil && !target.isDir() {
			target.linked = true
			return target, nil
		}
		return nil, fmt.Errorf("it is a hard link to %q, which is not a file in this layer", header.Linkname)
	default:
		return nil, fmt.Errorf("containerd refuses tar entries of type %q", header.Typeflag)
	}
	return node.createdIn(dir), nil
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

// makeParents gives a directory that the layer never declares the attributes
// that it has in the layers below.
func (t *Tree) makeParents(names []string) (*inode, error) {
	dir := t.root
	for i, name := range names {
		if dir.children[name] == nil {
			dir.children[name] = t.implicitDir(path.Join(names[:i+1]...), dir)
		}
		if dir = dir.children[name]; !dir.isDir() {
			return nil, fmt.Errorf("%q is not a directory", path.Join(names[:i+1]...))
		}
	}
	return dir, nil
}

func (t *Tree) implicitDir(dirName string, parent *inode) *inode {
	dir := newDir().createdIn(parent)
	if found := t.parent.topmost(dirName); found.isDir() {
		dir.mode, dir.uid, dir.gid, dir.modified = found.mode, found.uid, found.gid, found.modified
		for name, value := range found.xattrs {
			if name != opaqueXattr {
				dir.setXattr(name, value)
			}
		}
	}
	fmt.Fprintf(t.inherited, "%q %o %d %d %q\n", dirName, dir.mode, dir.uid, dir.gid, dir.xattrs)
	return dir
}

// topmost finds a path in this layer or the nearest below that has it.
func (t *Tree) topmost(name string) *inode {
	for ; t != nil; t = t.parent {
		if names, err := t.resolve(name); err == nil && t.find(names) != nil {
			return t.find(names)
		}
	}
	return nil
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
