package kubeadm

import (
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
)

// kubeadmsMounts are in the static pods that need them already.
var kubeadmsMounts = []string{"/etc/kubernetes/pki", "/etc/ssl/certs", "/etc/kubernetes/scheduler.conf", "/etc/kubernetes/controller-manager.conf", "/dev"}

var namesAFile = regexp.MustCompile(`(file|config)$`)

// mounting gives the pod the node's files that the flags name. Without them it
// would not start, or would write its audit log where a restart loses it.
func (c component) mounting(named flags) component {
	for _, f := range named {
		wanted := volume{HostPath: path.Clean(f.Value), ReadOnly: true, PathType: "File"}
		if f.Name == "audit-log-path" {
			wanted = volume{HostPath: path.Dir(f.Value), PathType: "DirectoryOrCreate"}
		} else if !namesAFile.MatchString(f.Name) {
			continue
		}
		mounted := slices.Clone(kubeadmsMounts)
		for _, v := range c.ExtraVolumes {
			mounted = append(mounted, path.Clean(v.MountPath))
		}
		isMounted := slices.ContainsFunc(mounted, func(mount string) bool { return strings.HasPrefix(wanted.HostPath+"/", mount+"/") })
		if path.IsAbs(wanted.HostPath) && wanted.HostPath != "/" && !strings.Contains(wanted.HostPath, "$") && !isMounted {
			wanted.Name, wanted.MountPath = fmt.Sprint(ourVolume, len(c.ExtraVolumes)), wanted.HostPath
			c.ExtraVolumes = append(c.ExtraVolumes, wanted)
		}
	}
	return c
}

const ourVolume = "extra-args-"

// mountedFiles returns those that mounting added, and which a node must have.
func mountedFiles(components ...component) (files []string) {
	for _, c := range components {
		for _, v := range c.ExtraVolumes {
			if strings.HasPrefix(v.Name, ourVolume) && v.ReadOnly {
				files = append(files, v.HostPath)
			}
		}
	}
	return files
}
