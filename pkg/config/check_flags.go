package config

import (
	"encoding/json"
	"fmt"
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

// kubeProxyFlags are those that kube-proxy still reads when it has a config file.
var kubeProxyFlags = []string{"hostname-override", "v", "vmodule", "logging-format", "log-flush-frequency", "config", "master"}

type valueKind int

const (
	textValue valueKind = iota
	// jsonValue is a number or a boolean.
	jsonValue
	listValue
	gatesValue
)

// kubeProxyFields are where other flags go in that file.
var kubeProxyFields = map[string]struct {
	kind  valueKind
	paths string
}{
	"proxy-mode":               {textValue, "mode"},
	"bind-address":             {textValue, "bindAddress"},
	"healthz-bind-address":     {textValue, "healthzBindAddress"},
	"metrics-bind-address":     {textValue, "metricsBindAddress"},
	"cluster-cidr":             {textValue, "clusterCIDR"},
	"detect-local-mode":        {textValue, "detectLocalMode"},
	"iptables-sync-period":     {textValue, "iptables.syncPeriod"},
	"iptables-min-sync-period": {textValue, "iptables.minSyncPeriod"},
	"ipvs-scheduler":           {textValue, "ipvs.scheduler"},
	"ipvs-strict-arp":          {jsonValue, "ipvs.strictARP"},
	"masquerade-all":           {jsonValue, "iptables.masqueradeAll nftables.masqueradeAll"},
	"conntrack-max-per-core":   {jsonValue, "conntrack.maxPerCore"},
	"conntrack-min":            {jsonValue, "conntrack.min"},
	"profiling":                {jsonValue, "enableProfiling"},
	"nodeport-addresses":       {listValue, "nodePortAddresses"},
	"feature-gates":            {gatesValue, "featureGates"},
}

// checkKubeProxyFlag also patches the config file, as kube-proxy would silently
// ignore the flag alone.
func (c checker) checkKubeProxyFlag(field string, flag Flag) {
	if slices.Contains(kubeProxyFlags, flag.Name) {
		return
	}
	target, known := kubeProxyFields[flag.Name]
	if expanded, _ := Variables(flag.Value); !known || len(expanded) > 0 {
		c.add(field, "kube-proxy ignores this flag, as kubeadm gives it a config file", "set its field in a KubeProxyConfiguration patch instead")
		return
	}
	value, err := encodeValue(target.kind, flag.Value)
	if err != nil {
		c.add(field, fmt.Sprintf("%q is not a value of --%s", flag.Value, flag.Name), "see `kube-proxy --help`")
		return
	}
	for path := range strings.FieldsSeq(target.paths) {
		patch := value
		for _, key := range slices.Backward(strings.Split(path, ".")) {
			patch, _ = json.Marshal(map[string]json.RawMessage{key: patch})
		}
		c.Kubernetes.ConfigPatches = append(c.Kubernetes.ConfigPatches, Patch{KubeProxyKind, patch})
	}
}

func encodeValue(kind valueKind, text string) (_ json.RawMessage, err error) {
	switch kind {
	case jsonValue:
		return json.Marshal(json.RawMessage(text))
	case listValue:
		return json.Marshal(strings.Split(text, ","))
	case gatesValue:
		gates := map[string]bool{}
		for pair := range strings.SplitSeq(text, ",") {
			name, value, _ := strings.Cut(pair, "=")
			if gates[name], err = strconv.ParseBool(value); err != nil {
				return nil, err
			}
		}
		return json.Marshal(gates)
	}
	return json.Marshal(text)
}
