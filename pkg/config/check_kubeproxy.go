package config

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// kubeProxyFlags are those that kube-proxy still reads when it has a config file.
var kubeProxyFlags = []string{"hostname-override", "v", "vmodule", "logging-format", "log-flush-frequency", "config", "master"}

type valueKind int

const (
	textValue valueKind = iota
	numberValue
	boolValue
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
	"ipvs-strict-arp":          {boolValue, "ipvs.strictARP"},
	"masquerade-all":           {boolValue, "iptables.masqueradeAll nftables.masqueradeAll"},
	"conntrack-max-per-core":   {numberValue, "conntrack.maxPerCore"},
	"conntrack-min":            {numberValue, "conntrack.min"},
	"profiling":                {boolValue, "enableProfiling"},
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
	case numberValue:
		number, err := strconv.Atoi(text)
		return fmt.Append(nil, number), err
	case boolValue:
		truth, err := strconv.ParseBool(text)
		return fmt.Append(nil, truth), err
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
