package layer

import (
	"archive/tar"
	"maps"
	"strings"
)

const (
	xattrRecord = "SCHILY.xattr."
	opaqueXattr = "trusted.overlay.opaque"
	accessACL   = "system.posix_acl_access"
	defaultACL  = "system.posix_acl_default"
)

// takesXattr leaves out what containerd or Linux would: trusted.*, foreign
// namespaces such as com.apple.*, and user.* on special files. It also leaves
// out SELinux labels, which a container's mount hides and a node may not know.
func (n *inode) takesXattr(name string) bool {
	switch {
	case strings.HasPrefix(name, "user."):
		return n.kind == tar.TypeReg || n.isDir()
	case name == accessACL:
		return n.kind != tar.TypeSymlink
	case name == defaultACL:
		return n.isDir()
	}
	return strings.HasPrefix(name, "security.") && name != "security.selinux"
}

func (n *inode) setXattr(name, value string) {
	if n.xattrs == nil {
		n.xattrs = map[string]string{}
	}
	n.xattrs[name] = value
}

// createdIn gives a new file what Linux passes on from its directory.
func (n *inode) createdIn(dir *inode) *inode {
	const setGID = 0o2000
	if dir.mode&setGID != 0 {
		n.gid = dir.gid
	}
	if acl, passed := dir.xattrs[defaultACL]; passed {
		for _, name := range []string{accessACL, defaultACL} {
			if n.takesXattr(name) {
				n.setXattr(name, acl)
			}
		}
	}
	return n
}

// finalXattrs has the ACL as containerd's last step, a chmod, leaves it.
func (n *inode) finalXattrs() map[string]string {
	if n.xattrs[accessACL] == "" {
		return n.xattrs
	}
	const headerSize, entrySize, owner, group, mask, others = 4, 8, 0x01, 0x04, 0x10, 0x20
	acl := []byte(n.xattrs[accessACL])
	// The group's bits go to the mask if there is one, which comes after the group.
	byShift := map[int]int{}
	for at := headerSize; at+entrySize <= len(acl); at += entrySize {
		if shift, inMode := map[byte]int{owner: 6, group: 3, mask: 3, others: 0}[acl[at]]; inMode {
			byShift[shift] = at
		}
	}
	for shift, at := range byShift {
		acl[at+2] = byte(n.mode >> shift & 7)
	}
	final := maps.Clone(n.xattrs)
	final[accessACL] = string(acl)
	return final
}
