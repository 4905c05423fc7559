package config

import (
	"slices"
	"strconv"
	"strings"
)

func (c checker) checkAPIServerFlag(field string, flag Flag) {
	switch {
	case flag.Name == "cloud-provider" || flag.Name == "cloud-config":
		c.add(field, "kube-apiserver no longer has this flag", "remove it, and set cloudProvider")
	case flag.Name == "service-cluster-ip-range":
		c.checkAgrees(field, flag, "networking.serviceNetwork", Texts(c.Networking.ServiceNetwork))
	case flag.Name == "secure-port" && flag.Value != APIPort:
		c.add(field, "kubeadm would go on using port "+APIPort, "put a balancer on the other port, and name it in kubernetes.endpoint")
	case flag.Name == "enable-admission-plugins" && strings.Contains(flag.Value, "AlwaysPullImages"):
		c.warn(field, "with AlwaysPullImages no pod starts without its registry", "remove it, or give each registry a mirror with `nodes: true`")
	}
}

func (c checker) checkControllerManagerFlag(field string, flag Flag) {
	switch {
	case flag.Name == "service-cluster-ip-range":
		c.checkAgrees(field, flag, "networking.serviceNetwork", Texts(c.Networking.ServiceNetwork))
	case flag.Name == "cluster-cidr":
		c.checkAgrees(field, flag, "networking.clusterNetwork", Texts(c.Networking.PodRanges()))
	case strings.HasPrefix(flag.Name, "node-cidr-mask-size") && !HasFlag(c.Networking.MaskFlags(), flag.Name):
		c.add(field, "the controller manager does not start with this beside "+c.Networking.MaskFlags()[0].String(), "set networking.clusterNetwork[].hostPrefix instead")
	}
}

func (c checker) checkEtcdFlag(field string, flag Flag) {
	switch {
	case (flag.Name == "data-dir" || flag.Name == "wal-dir") && !strings.HasPrefix(flag.Value+"/", "/var/lib/etcd/"):
		c.add(field, "etcd's pod keeps nothing outside /var/lib/etcd", "mount the disk there instead")
	case flag.Name == "name" && flag.Value != "$("+NodeName+")", flag.Name == "initial-cluster", flag.Name == "initial-cluster-state":
		c.add(field, "each member needs its own value, which kubeadm sets", "remove it")
	}
}

// checkAgrees is for a flag whose value other assets are built from.
func (c checker) checkAgrees(field string, flag Flag, source string, values []string) {
	if flag.Value != strings.Join(values, ",") {
		c.add(field, "this differs from "+source, "set that field instead")
	}
}

// MaskFlags give the controller manager each node's share of the pod ranges.
func (n Networking) MaskFlags() (flags []Flag) {
	for _, pods := range n.ClusterNetwork {
		flag := Flag{"node-cidr-mask-size", strconv.Itoa(pods.HostPrefix)}
		if len(n.ClusterNetwork) > 1 {
			flag.Name += "-" + strings.ToLower(string(FamilyOf(pods.CIDR.Addr())))
		}
		flags = append(flags, flag)
	}
	return flags
}

func (c checker) checkKubeletFlag(field string, flag Flag) {
	switch {
	case slices.Contains([]string{"config", "kubeconfig", "bootstrap-kubeconfig"}, flag.Name):
		c.add(field, "kubeadm writes this file", nodesRelyOnIt)
	case flag.Name == "hostname-override" && flag.Value != "$("+NodeName+")":
		c.add(field, "a kubelet must register under its machine's name", nameEachMachine)
	case flag.Name == "register-with-taints":
		c.add(field, "this would replace every pool's taints", "use the pool's taints instead")
	case flag.Name == "cloud-provider" && flag.Value != ExternalCloud:
		c.add(field, "kubelet knows no provider but external", "remove it, and set cloudProvider")
	// kubeadm joins kubelet's flags with spaces, and splits them there again.
	case strings.ContainsFunc(flag.Value, func(r rune) bool { return r <= ' ' || r > '~' || strings.ContainsRune(`"'\`, r) }):
		c.add(field, "kubeadm cannot pass kubelet a space, a quote, a backslash or other than ASCII", "set the field in a KubeletConfiguration patch instead")
	case flag.Name == "node-labels":
		for pair := range strings.SplitSeq(flag.Value, ",") {
			if key, _, _ := strings.Cut(pair, "="); key == PoolLabel || !kubeletMaySet(key) {
				c.add(field, "a kubelet may not be given the label "+key, "use the pool's labels instead")
			}
		}
	}
}
