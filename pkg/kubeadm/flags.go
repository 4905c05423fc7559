package kubeadm

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	jsonpatch "github.com/evanphx/json-patch/v5"
	"sigs.k8s.io/yaml"

	"github.com/builder/builder/pkg/config"
)

type flags = []config.Flag

func flag(name, value string) config.Flag { return config.Flag{Name: name, Value: value} }

// override returns all lists as one, in which a flag replaces those of its name
// in earlier lists. kubeadm does the same with the result and its own flags.
func override(lists ...flags) (merged flags) {
	for _, list := range lists {
		merged = append(slices.DeleteFunc(merged, func(f config.Flag) bool { return config.HasFlag(list, f.Name) }), list...)
	}
	return merged
}

// with returns the patched component between our flags and extraArgs. Ours are
// added after the patches, as a merge patch would replace the list whole.
func (c component) with(ours, extraArgs flags) component {
	c.ExtraArgs = override(ours, c.ExtraArgs, extraArgs)
	c.ExtraEnvs = defineVariables(c.ExtraEnvs, c.ExtraArgs)
	return c
}

// defineVariables adds the node's variables that the flags use and defined lacks.
func defineVariables(defined []json.RawMessage, in flags) []json.RawMessage {
	used, _ := config.Variables(fmt.Sprint(in))
	for _, variable := range [][2]string{{config.NodeName, "spec.nodeName"}, {config.NodeIP, "status.hostIP"}} {
		isDefined := slices.ContainsFunc(defined, func(entry json.RawMessage) bool {
			var named struct{ Name string }
			return json.Unmarshal(entry, &named) == nil && named.Name == variable[0]
		})
		if slices.Contains(used, variable[0]) && !isDefined {
			defined = append(defined, fmt.Appendf(nil, `{"name": %q, "valueFrom": {"fieldRef": {"fieldPath": %q}}}`, variable[0], variable[1]))
		}
	}
	return defined
}

func (c *Cluster) cloudFlags() flags {
	if c.config.CloudProvider.Name == "" {
		return nil
	}
	return flags{flag("cloud-provider", "external")}
}

func (c *Cluster) addFlags() (err error) {
	controllers := slices.Concat(c.config.Networking.MaskFlags(), c.cloudFlags(), flags{
		flag("flex-volume-plugin-dir", volumePluginDir),
		// At the default 20 requests a second, starting the controllers takes 5 s.
		flag("kube-api-qps", "100"),
		flag("kube-api-burst", "200"),
		// Its first try comes before the API is ready, and the default pause is up to 4.4 s.
		flag("leader-elect-retry-period", "1s"),
	})
	final, users := c.final, c.config.Kubernetes.ExtraArgs
	apiServer := final.APIServer.with(nil, keepNodeRestriction(users.APIServer)).mounting(users.APIServer)
	controllerManager := final.ControllerManager.with(controllers, users.ControllerManager).mounting(users.ControllerManager)
	scheduler := final.Scheduler.with(nil, users.Scheduler).mounting(users.Scheduler)
	c.NeededFiles = mountedFiles(apiServer, controllerManager, scheduler)
	c.document, err = mergeInto(c.document, struct {
		APIServer         component `json:"apiServer,omitzero"`
		ControllerManager component `json:"controllerManager"`
		Scheduler         component `json:"scheduler,omitzero"`
		Etcd              etcd      `json:"etcd,omitzero"`
	}{apiServer, controllerManager, scheduler, etcd{Local: localEtcd{component: final.Etcd.Local.with(nil, users.Etcd)}}})
	return err
}

// keepNodeRestriction: it is in kubeadm's value of the flag, and without it any
// kubelet could change any node. --disable-admission-plugins can still name it.
func keepNodeRestriction(users flags) flags {
	i := slices.IndexFunc(users, func(f config.Flag) bool { return f.Name == "enable-admission-plugins" })
	if i >= 0 && !strings.Contains(fmt.Sprint(users), "NodeRestriction") {
		users = slices.Clone(users)
		users[i].Value = strings.TrimSuffix("NodeRestriction,"+users[i].Value, ",")
	}
	return users
}

// forKubelet has the node's script expand what Kubernetes does in a pod.
var forKubelet = strings.NewReplacer("$$", "$", "$("+config.NodeName+")", "@NODE_NAME@", "$("+config.NodeIP+")", "@NODE_IP@")

// addKubeletFlags takes a patched InitConfiguration or JoinConfiguration.
func (c *Cluster) addKubeletFlags(document json.RawMessage, pool config.Pool) (json.RawMessage, error) {
	var patch struct {
		NodeRegistration struct {
			Flags flags `json:"kubeletExtraArgs"`
		} `json:"nodeRegistration"`
	}
	if err := json.Unmarshal(document, &patch); err != nil {
		return nil, err
	}
	var users flags
	for _, f := range c.config.Kubernetes.ExtraArgs.Kubelet {
		users = append(users, flag(f.Name, forKubelet.Replace(f.Value)))
	}
	merged := override(c.cloudFlags(), patch.NodeRegistration.Flags, users)
	// The user's labels join the pool's, which `wait-for` goes by.
	labels, _ := pool.SplitLabels()
	for _, f := range merged {
		for pair := range strings.SplitSeq(f.Value, ",") {
			if key, value, _ := strings.Cut(pair, "="); f.Name == "node-labels" && key != "" {
				labels[key] = value
			}
		}
	}
	patch.NodeRegistration.Flags = override(merged, flags{flag("node-labels", strings.Join(labels.Pairs(), ","))})
	return mergeInto(document, patch)
}

// kubeProxyPatch sets the DaemonSet's whole command, so it can be applied any
// number of times. kubeadm has no field for these flags.
func (c *Cluster) kubeProxyPatch() ([]Document, error) {
	users := c.config.Kubernetes.ExtraArgs.KubeProxy
	if len(users) == 0 || c.final.Proxy.Disabled {
		return nil, nil
	}
	merged := override(flags{flag("config", "/var/lib/kube-proxy/config.conf"), flag("hostname-override", "$("+config.NodeName+")")}, users)
	proxy := container{Name: "kube-proxy", Command: []string{"/usr/local/bin/kube-proxy"}, Env: defineVariables(nil, merged)}
	for _, f := range merged {
		proxy.Command = append(proxy.Command, f.String())
	}
	var patch daemonSetPatch
	patch.Spec.Template.Spec.Containers = []container{proxy}
	contents, err := yaml.Marshal(patch)
	return []Document{{AddonsDir + "kube-proxy-patch.yaml", "# kubernetes.extraArgs.kubeProxy\n" + string(contents)}}, err
}

func mergeInto[T any](document json.RawMessage, patch T) (json.RawMessage, error) {
	encoded, err := json.Marshal(patch)
	if err != nil {
		return nil, err
	}
	return jsonpatch.MergePatch(document, encoded)
}
