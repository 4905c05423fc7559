package layer_test

import (
	"archive/tar"
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	. "github.com/builder/builder/hack/mirror"
	"github.com/builder/builder/pkg/layer"
)

func tarFile(t *testing.T, entries ...Entry) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "layer.tar")
	Must(0, os.WriteFile(path, Tar(entries...), 0o644))
	return path
}

// list writes each tree at a folder named by its place, and returns one line an entry.
func list(t *testing.T, trees ...*layer.Tree) string {
	t.Helper()
	var stream bytes.Buffer
	out := tar.NewWriter(&stream)
	writer := layer.NewWriter(out, "label")
	for i, tree := range trees {
		Must(0, writer.Write(tree, fmt.Sprint(i)))
	}
	Must(0, out.Close())
	var lines []string
	for in := tar.NewReader(&stream); ; {
		header, err := in.Next()
		if errors.Is(err, io.EOF) {
			return strings.Join(lines, "; ")
		}
		line := fmt.Sprintf("%s %s %d %s", header.Name, header.FileInfo().Mode(), header.Uid, Must(io.ReadAll(in)))
		if header.Typeflag == tar.TypeLink {
			line = header.Name + " = " + header.Linkname
		} else if header.PAXRecords[layer.LabelRecord] != "label" {
			t.Errorf("%s has no label", header.Name)
		}
		for _, record := range slices.Sorted(maps.Keys(header.PAXRecords)) {
			if record != layer.LabelRecord {
				line += fmt.Sprintf(" %s=%+q", strings.TrimPrefix(record, "SCHILY.xattr."), header.PAXRecords[record])
			}
		}
		if strings.Contains(header.Name, "/") {
			lines = append(lines, strings.Join(strings.Fields(line), " "))
		}
	}
}

func TestTreeIsWhatContainerdUnpacks(t *testing.T) {
	acl := "\x02\x00\x00\x00" + "\x01\x00\x07\x00\xff\xff\xff\xff" + "\x02\x00\x04\x00\x09\x00\x00\x00"
	for _, test := range []struct {
		name         string
		below, above []Entry
		want         string
	}{
		{name: "whiteouts", above: []Entry{File(".wh.gone", ""), File("d/.wh..wh..opq", ""), Dir("d", 0o700)},
			want: `0/d drwx------ 0 trusted.overlay.opaque="y"; 0/gone Dc--------- 0`},
		{name: "the last entry wins, and a link keeps the old one", above: []Entry{File("a", "old"), HardLink("b", "a"), File("a", "new")},
			want: "0/b -rwxr-xr-x 0 old; 0/a -rwxr-xr-x 0 new"},
		{name: "a file replaces a directory, and back", above: []Entry{File("a/b", "1"), File("a", "2"), File("c", "3"), Dir("c", 0o700)},
			want: "0/c drwx------ 0; 0/a -rwxr-xr-x 0 2"},
		{name: "a link's entry sets the shared owner and mode", above: []Entry{File("b", "x"), HardLink("a", "./b").Owned(9, 0o4711)},
			want: "0/a urwx--x--x 9 x; 0/b = 0/a"},
		{name: "implicit parents come from below, without their opacity",
			below: []Entry{Dir("tmp", 0).Owned(7, 0o1777).WithXattrs(map[string]string{"user.a": "b"}), File("tmp/.wh..wh..opq", ""), File("file", "")},
			above: []Entry{File("tmp/new/a", ""), File("file/a", "")},
			want:  `0/file drwxr-xr-x 0; 0/tmp dtrwxrwxrwx 7 user.a="b"; 0/tmp/new drwxr-xr-x 0; 0/tmp/new/a -rwxr-xr-x 0; 0/file/a -rwxr-xr-x 0`},
		{name: "paths and symlinks stay inside", above: []Entry{Dir("./", 0o700), File("../../a", ""), Symlink("l", "/../usr"), File("l/b", "")},
			want: "0/usr drwxr-xr-x 0; 0/a -rwxr-xr-x 0; 0/usr/b -rwxr-xr-x 0; 0/l Lrwxrwxrwx 0"},
		{name: "xattrs", above: []Entry{File("a", "").WithXattrs(map[string]string{
			"security.capability": "c", "security.selinux": "theirs", "trusted.overlay.redirect": "/x", "com.apple.provenance": "p", "system.posix_acl_access": acl})},
			want: `0/a -rwxr-xr-x 0 security.capability="c" system.posix_acl_access="\x01\x00\x00\x00\x01\x00\a\x00\x02\x00\x04\x00\t\x00\x00\x00"`},
	} {
		t.Run(test.name, func(t *testing.T) {
			below := Must(layer.Read(tarFile(t, test.below...), nil))
			if got := list(t, Must(layer.Read(tarFile(t, test.above...), below))); got != test.want {
				t.Errorf("got  %s\nwant %s", got, test.want)
			}
		})
	}
}

func TestLayerOnTwoParentsIsStoredOnce(t *testing.T) {
	shared := tarFile(t, File("d/a", "content"))
	on := func(mode int64) *layer.Tree {
		return Must(layer.Read(shared, Must(layer.Read(tarFile(t, Dir("d", mode)), nil))))
	}
	const want = "0/d drwx------ 0; 0/d/a -rwxr-xr-x 0 content; 1/d drwxrwxrwx 0; 1/d/a = 0/d/a"
	if got := list(t, on(0o700), on(0o777)); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestWhatContainerdRefusesIsRefused(t *testing.T) {
	for want, entries := range map[string][]Entry{
		"not a file in this layer": {HardLink("a", "absent")},
		"not a directory":          {File("a", ""), File("a/b", "")},
		"loop":                     {Symlink("a", "a"), File("a/b", "")},
		"refuses this whiteout":    {File("a/.wh...", "")},
	} {
		if _, err := layer.Read(tarFile(t, entries...), nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
