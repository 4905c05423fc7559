package layer

import (
	"archive/tar"
	"io"
	"maps"
	"slices"
	"time"
)

// Writer writes trees into one tar stream that is bound for an ext4 image. In
// it each path comes once and after its parent, whiteouts are overlayfs's, and
// a layer's content is stored once however many trees have it.
type Writer struct {
	out   *tar.Writer
	label string
	// stored holds, by tar file and entry, where content was first written.
	stored map[string]map[int]string
}

// NewWriter gives every file the SELinux label.
func NewWriter(out *tar.Writer, label string) *Writer {
	return &Writer{out, label, map[string]map[int]string{}}
}

type placed struct {
	node  *inode
	paths []string
}

// Write puts the tree at dir.
func (w *Writer) Write(tree *Tree, dir string) error {
	var files []*placed
	seen := map[*inode]*placed{}
	err := tree.root.walk(dir, func(path string, node *inode) error {
		if node.isDir() {
			return w.out.WriteHeader(w.header(path, node))
		}
		if seen[node] == nil {
			seen[node] = &placed{node: node}
			files = append(files, seen[node])
		}
		seen[node].paths = append(seen[node].paths, path)
		return nil
	})
	if err != nil {
		return err
	}
	if err := w.writeContent(tree, files); err != nil {
		return err
	}
	for _, file := range files {
		first, stored := w.stored[tree.tarPath][file.node.entry]
		if !stored {
			first = file.paths[0]
			if err := w.out.WriteHeader(w.header(first, file.node)); err != nil {
				return err
			}
		}
		for _, path := range file.paths {
			if path == first {
				continue
			}
			if err := w.out.WriteHeader(&tar.Header{Typeflag: tar.TypeLink, Name: path, Linkname: first, Format: tar.FormatPAX}); err != nil {
				return err
			}
		}
	}
	return nil
}

// writeContent writes the regular files that no earlier tree has written.
func (w *Writer) writeContent(tree *Tree, files []*placed) error {
	if w.stored[tree.tarPath] != nil {
		return nil
	}
	stored := map[int]string{}
	w.stored[tree.tarPath] = stored
	byEntry := map[int]*placed{}
	for _, file := range files {
		byEntry[file.node.entry] = file
	}
	buffer := make([]byte, 256<<10)
	return tree.scan(func(entry int, _ *tar.Header, content io.Reader) error {
		file := byEntry[entry]
		if file == nil {
			return nil
		}
		stored[entry] = file.paths[0]
		if err := w.out.WriteHeader(w.header(file.paths[0], file.node)); err != nil {
			return err
		}
		_, err := io.CopyBuffer(w.out, content, buffer)
		return err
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

func (w *Writer) header(path string, n *inode) *tar.Header {
	records := map[string]string{}
	for name, value := range n.xattrs {
		records[xattrRecord+name] = ext4Value(name, value)
	}
	records[LabelRecord] = w.label
	return &tar.Header{
		Typeflag: n.kind, Name: path, Linkname: n.target, Size: n.size,
		Mode: int64(n.mode), Uid: int(n.uid), Gid: int(n.gid), ModTime: time.Unix(0, n.modified),
		Devmajor: int64(n.major), Devminor: int64(n.minor), PAXRecords: records, Format: tar.FormatPAX,
	}
}
