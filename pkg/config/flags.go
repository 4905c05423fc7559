package config

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// ExtraArgs are the flags that the user gives each component.
type ExtraArgs struct {
	APIServer         []Flag `yaml:"apiServer"`
	ControllerManager []Flag `yaml:"controllerManager"`
	Scheduler         []Flag `yaml:"scheduler"`
	Etcd              []Flag `yaml:"etcd"`
	Kubelet           []Flag `yaml:"kubelet"`
	KubeProxy         []Flag `yaml:"kubeProxy"`

	Place Place
}

// Flag has the form that kubeadm takes.
type Flag struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

func (f Flag) String() string { return "--" + f.Name + "=" + f.Value }

// HasFlag tells whether one of flags has the name.
func HasFlag(flags []Flag, name string) bool {
	return slices.ContainsFunc(flags, func(flag Flag) bool { return flag.Name == name })
}

// The variables that every component's flags may use.
const (
	NodeName = "NODE_NAME"
	NodeIP   = "NODE_IP"
)

// variable matches an escaped dollar, $(NAME), ${NAME} or $NAME.
var variable = regexp.MustCompile(`\$(?:\$|\((\w+)\)|\{(\w+)[^}]*\}|([A-Z][A-Z0-9_]+))`)

// Variables returns the names that Kubernetes expands in text, and the spellings
// that only a shell would, each with the one that Kubernetes reads.
func Variables(text string) (expanded []string, shellOnly [][2]string) {
	for _, match := range variable.FindAllStringSubmatch(text, -1) {
		if match[1] != "" {
			expanded = append(expanded, match[1])
		} else if name := match[2] + match[3]; name != "" {
			shellOnly = append(shellOnly, [2]string{match[0], "$(" + name + ")"})
		}
	}
	return expanded, shellOnly
}

// repeatable flags collect their values; of any other, only the last would count.
var repeatable = []string{
	"service-account-issuer", "service-account-key-file", "tls-sni-cert-key", "oidc-required-claim", "api-audiences",
	"feature-gates", "runtime-config", "enable-admission-plugins", "disable-admission-plugins", "node-labels",
}

var probed = []string{"bind-address", "advertise-address", "secure-port", "listen-metrics-urls"}

const extraArgs = "kubernetes.extraArgs."

func (c checker) checkExtraArgs() {
	all := &c.Kubernetes.ExtraArgs
	if len(all.Etcd) > 0 && c.Kubernetes.ExternalEtcd.Enabled() {
		c.add(extraArgs+"etcd", "there is no local etcd with kubernetes.externalEtcd", "remove one of the two")
	}
	if len(all.KubeProxy) > 0 && !c.Kubernetes.KubeProxy {
		c.add(extraArgs+"kubeProxy", "kubernetes.kubeProxy is false", "remove one of the two")
	}
	c.checkFlags("apiServer", &all.APIServer, c.checkAPIServerFlag)
	c.checkFlags("controllerManager", &all.ControllerManager, c.checkControllerManagerFlag)
	c.checkFlags("scheduler", &all.Scheduler, nil)
	c.checkFlags("etcd", &all.Etcd, c.checkEtcdFlag)
	c.checkFlags("kubelet", &all.Kubelet, c.checkKubeletFlag)
	c.checkFlags("kubeProxy", &all.KubeProxy, c.checkKubeProxyFlag)
}

// checkFlags keeps one of each flag that is listed twice.
func (c checker) checkFlags(component string, flags *[]Flag, checkOne func(field string, flag Flag)) {
	var kept []Flag
	for i, flag := range *flags {
		field := item(extraArgs+component, i)
		if flag.Name == "" || slices.Contains(kept, flag) {
			continue
		}
		if HasFlag(kept, flag.Name) && !slices.Contains(repeatable, flag.Name) {
			c.add(field, "--"+flag.Name+" is listed twice, with different values", "keep one, and join a list's values with commas")
		}
		c.checkVariables(field, component, flag)
		if checkOne != nil {
			checkOne(field, flag)
		}
		kept = append(kept, flag)
	}
	*flags = kept
}

func (c checker) checkVariables(field, component string, flag Flag) {
	expanded, shellOnly := Variables(flag.Value)
	if len(expanded) > 0 && slices.Contains(probed, flag.Name) {
		c.add(field, "kubeadm copies this flag into a health probe, where variables are not expanded", "use 0.0.0.0 to listen on every address")
	}
	for _, spelling := range shellOnly {
		c.add(field, "Kubernetes never expands "+spelling[0], fmt.Sprintf("write %s, or $%s for the text itself", spelling[1], spelling[0]))
	}
	for _, name := range expanded {
		if name != NodeName && name != NodeIP && !c.patchesDefine(component, name) {
			c.add(field, fmt.Sprintf("$(%s) has no value here, so it would stay as it is", name), "use $(NODE_NAME) or $(NODE_IP)")
		}
	}
}

// patchesDefine tells whether a patch gives a static pod the variable.
func (c checker) patchesDefine(component, name string) bool {
	return slices.ContainsFunc(c.Kubernetes.ConfigPatches, func(patch Patch) bool {
		variables, _ := lookUp(patch.JSON, strings.Replace(component, "etcd", "etcd.local", 1)+".extraEnvs")
		return strings.Contains(string(variables), `"name":"`+name+`"`)
	})
}
