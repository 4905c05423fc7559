package layer_test

import (
	"archive/tar"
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

// list returns one line an entry.
func list(tree *layer.Tree) string {
	var lines []string
	Must(0, tree.Walk("0", func(entry layer.Entry) error {
		line := fmt.Sprintf("%s %s %d:%d", entry.Name, entry.FileInfo().Mode(), entry.Uid, entry.Gid)
		switch entry.Typeflag {
		case tar.TypeLink:
			line = entry.Name + " = " + entry.Linkname
		case tar.TypeReg:
			line += " " + string(Must(io.ReadAll(Must(entry.Open()))))
		}
		for _, name := range slices.Sorted(maps.Keys(entry.Attributes)) {
			line += fmt.Sprintf(" %s=%+q", name, entry.Attributes[name])
		}
		lines = append(lines, strings.Join(strings.Fields(line), " "))
		return nil
	}))
	return strings.Join(lines[1:], "; ")
}

// The lab holds these rules against containerd itself.
func TestTreeIsWhatContainerdUnpacks(t *testing.T) {
	acl := func(owner, mask byte) string {
		return string([]byte{2, 0, 0, 0, 0x01, 0, owner, 0, 0, 0, 0, 0, 0x04, 0, 5, 0, 0, 0, 0, 0, 0x10, 0, mask, 0, 0, 0, 0, 0})
	}
	long := strings.Repeat("n", 200)
	for _, test := range []struct {
		name         string
		below, above []Entry
		want         string
	}{
		{name: "whiteouts", above: []Entry{File(".wh.gone", ""), File("d/.wh..wh..opq", ""), Dir("d", 0o700)},
			want: `0/d drwx------ 0:0 trusted.overlay.opaque="y"; 0/gone Dc--------- 0:0`},
		{name: "the last entry wins, and a link keeps the old one", above: []Entry{File("a", "old"), HardLink("b", "a"), File("a", "new")},
			want: "0/a -rwxr-xr-x 0:0 new; 0/b -rwxr-xr-x 0:0 old"},
		{name: "a file replaces a directory, and back", above: []Entry{File("a/b", "1"), File("a", "2"), File("c", "3"), Dir("c", 0o700)},
			want: "0/a -rwxr-xr-x 0:0 2; 0/c drwx------ 0:0"},
		{name: "a link's entry sets the shared owner and mode", above: []Entry{File("b", "x"), HardLink("a", "./b").Owned(9, 0o4711)},
			want: "0/a urwx--x--x 9:9 x; 0/b = 0/a"},
		{name: "implicit parents come from below, without their opacity",
			below: []Entry{Dir("tmp", 0).Owned(7, 0o1777).WithXattrs(map[string]string{"user.a": "b"}), File("tmp/.wh..wh..opq", ""), File("file", "")},
			above: []Entry{File("tmp/new/a", ""), File("file/a", "")},
			want:  `0/file drwxr-xr-x 0:0; 0/file/a -rwxr-xr-x 0:0; 0/tmp dtrwxrwxrwx 7:7 user.a="b"; 0/tmp/new drwxr-xr-x 0:0; 0/tmp/new/a -rwxr-xr-x 0:0`},
		{name: "paths and symlinks stay inside", above: []Entry{Dir("./", 0o700), File("../../a", ""), Symlink("l", "/../usr"), File("l/b", "")},
			want: "0/a -rwxr-xr-x 0:0; 0/l Lrwxrwxrwx 0:0; 0/usr drwxr-xr-x 0:0; 0/usr/b -rwxr-xr-x 0:0"},
		{name: "xattrs", above: []Entry{File("a", "").WithXattrs(map[string]string{
			"security.capability": "c", "security.selinux": "theirs", "trusted.overlay.redirect": "/x", "com.apple.provenance": "p"})},
			want: `0/a -rwxr-xr-x 0:0 security.capability="c"`},
		{name: "a directory passes on its group", above: []Entry{Dir("d", 0).Owned(7, 0o2755), File("d/e/a", "")},
			want: "0/d dgrwxr-xr-x 7:7; 0/d/e drwxr-xr-x 0:7; 0/d/e/a -rwxr-xr-x 0:0"},
		{name: "and its default ACL, under the file's mode",
			above: []Entry{Dir("d", 0o700).WithXattrs(map[string]string{"system.posix_acl_default": acl(7, 7)}), File("d/a", "").Owned(0, 0o640)},
			want:  fmt.Sprintf("0/d drwx------ 0:0 system.posix_acl_default=%+q; 0/d/a -rw-r----- 0:0 system.posix_acl_access=%+q", acl(7, 7), acl(6, 4))},
		{name: "content is found behind long names", above: []Entry{File(long+"b", long), File("a", "short")},
			want: "0/a -rwxr-xr-x 0:0 short; 0/" + long + "b -rwxr-xr-x 0:0 " + long},
	} {
		t.Run(test.name, func(t *testing.T) {
			below := Must(layer.Read(tarFile(t, test.below...), nil))
			if got := list(Must(layer.Read(tarFile(t, test.above...), below))); got != test.want {
				t.Errorf("got  %s\nwant %s", got, test.want)
			}
		})
	}
}

func TestInheritedDiffersWhereTheTreeDoes(t *testing.T) {
	shared := tarFile(t, File("d/a", "content"))
	on := func(below ...Entry) string {
		return Must(layer.Read(shared, Must(layer.Read(tarFile(t, below...), nil)))).Inherited()
	}
	plain := on(Dir("d", 0o755))
	if on(File("other", "")) != plain {
		t.Error("the same tree has another fingerprint")
	}
	for _, below := range []Entry{Dir("d", 0o700), Dir("d", 0).Owned(1, 0o755), Dir("d", 0o755).WithXattrs(map[string]string{"user.a": ""})} {
		if on(below) == plain {
			t.Errorf("%+v leaves no mark", below.Header)
		}
	}
}

func TestWhatContainerdRefusesIsRefused(t *testing.T) {
	for want, entries := range map[string][]Entry{
		"not a file in this layer": {HardLink("a", "absent")},
		"not a directory":          {File("a", ""), File("a/b", "")},
		"Linux cannot hold":        {Symlink("a", strings.Repeat("n", 256)), File("a/b", "")},
		"an xattr":                 {File("a", "").WithXattrs(map[string]string{"user.a": strings.Repeat("x", 1<<17)})},
		"its target":               {Symlink("a", "")},
		"loop":                     {Symlink("a", "a"), File("a/b", "")},
		"refuses this whiteout":    {File("a/.wh...", "")},
	} {
		if _, err := layer.Read(tarFile(t, entries...), nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
