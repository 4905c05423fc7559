package config

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"strings"

	"golang.org/x/mod/semver"

	"github.com/builder/builder/pkg/imageref"
	"github.com/builder/builder/pkg/nodeos"
	"github.com/builder/builder/pkg/release"
)

// APIPort is where each control plane's API server listens.
const APIPort = "6443"

func (c checker) checkKubernetes() {
	k := &c.Kubernetes
	c.checkVersion()
	c.checkEndpoint()
	for i := range k.CertSANs {
		if k.CertSANs[i] = normalHost(k.CertSANs[i]); !isHost(strings.TrimPrefix(k.CertSANs[i], "*.")) {
			c.add(item("kubernetes.certSANs", i), fmt.Sprintf("%q is not a DNS name or an IP address", k.CertSANs[i]), "write it without scheme or port")
		}
	}
	k.ImageRepository = strings.TrimRight(k.ImageRepository, "/")
	c.checkRepository("kubernetes.imageRepository", k.ImageRepository)
	if k.JoinTokenTTL < 0 {
		c.add("kubernetes.joinTokenTTL", "this is negative", "write 0s for a token that never expires")
	}
	c.checkExternalEtcd()
	for i, patch := range k.ConfigPatches {
		c.checkPatch(item("kubernetes.configPatches", i), patch)
	}
	c.checkExtraArgs()
}

func (c checker) checkRepository(field, repository string) {
	if _, err := imageref.Parse(repository + "/pause"); err != nil {
		c.add(field, fmt.Sprintf("%q is not an image repository", repository), "write a registry and an optional lower-case path, as in mirror.example/k8s")
	}
}

func (c checker) checkVersion() {
	const field = "kubernetes.version"
	typed := c.Kubernetes.Version
	if typed == "" {
		return
	}
	version := "v" + strings.TrimLeft(typed, "vV")
	c.Kubernetes.Version = version
	switch {
	case semver.Canonical(version) != version || semver.Major(version) != "v1":
		c.add(field, fmt.Sprintf("%q is not a Kubernetes release", typed), "name one with its patch number, such as "+release.Default())
	case semver.Compare(version, release.Oldest()) < 0:
		c.add(field, version+" is too old", "use "+release.Oldest()+" or newer")
	default:
		if message, fix := c.Unfit(version); message != "" {
			c.add(field, message, fix)
		}
	}
}

// Unfit says why a Kubernetes version cannot run on the config's OS, if so.
func (c *Config) Unfit(kubernetes string) (message, fix string) {
	has, needs := nodeos.ByName(c.OS.Name).Containerd[c.OS.Channel], release.MinContainerd(kubernetes)
	if has == "" || semver.Compare(has, needs) >= 0 {
		return "", ""
	}
	return fmt.Sprintf("Kubernetes %s needs containerd %s or newer, and %s %s has %s", kubernetes, needs, c.OS.Name, c.OS.Channel, has),
		"choose an older Kubernetes, or another os.channel or os.name"
}

func (c checker) checkEndpoint() {
	const field = "kubernetes.endpoint"
	k := &c.Kubernetes
	if k.Endpoint == "" && k.VIP.IsValid() {
		k.Endpoint = k.VIP.String()
	}
	if k.Endpoint == "" {
		if c.BaseDomain == "" && !c.faulty[field] && !c.faulty["kubernetes.vip"] {
			c.add("baseDomain", "one of this, kubernetes.endpoint and kubernetes.vip is required",
				"set kubernetes.endpoint to the control plane's address, kubernetes.vip to a free one, or baseDomain if api.NAME.BASEDOMAIN leads there")
		}
		k.Endpoint = "api." + c.Metadata.Name + "." + c.BaseDomain + ":" + APIPort
		return
	}
	var ok bool
	if k.Endpoint, ok = parseHostPort(k.Endpoint, APIPort); !ok {
		c.add(field, fmt.Sprintf("%q is not a host with an optional port", k.Endpoint), "write it as api.example.internal:6443 or 192.0.2.10:6443")
	}
}

func (c checker) checkExternalEtcd() {
	const field = "kubernetes.externalEtcd"
	e := &c.Kubernetes.ExternalEtcd
	if !e.Enabled() {
		if e.CAFile+e.CertFile+e.KeyFile != "" {
			c.add(field+".endpoints", "required with etcd's certificates", "list the members' client URLs")
		}
		return
	}
	// kubeadm wants all of TLS or none of it.
	scheme := "https"
	if e.CAFile+e.CertFile+e.KeyFile == "" && strings.HasPrefix(e.Endpoints[0], "http://") {
		scheme = "http"
	}
	for i, endpoint := range e.Endpoints {
		if _, ok := parseURL(endpoint, scheme); !ok {
			c.add(item(field+".endpoints", i), "this is not an "+scheme+" URL", "write it as "+scheme+"://etcd-1.example.internal:2379")
		}
	}
	if scheme == "http" {
		return
	}
	e.CA, e.Cert, e.Key = c.readPEM(field+".caFile", e.CAFile), c.readPEM(field+".certFile", e.CertFile), c.readPEM(field+".keyFile", e.KeyFile)
	if !x509.NewCertPool().AppendCertsFromPEM([]byte(e.CA)) {
		c.add(field+".caFile", e.CAFile+" holds no PEM certificate", "name the certificate of etcd's CA")
	}
	if _, err := tls.X509KeyPair([]byte(e.Cert), []byte(e.Key)); err != nil && !c.faulty[field+".keyFile"] {
		c.add(field+".certFile", "it and keyFile are not a pair ("+err.Error()+")", "name a PEM client certificate and its key")
	}
}

func (c checker) readPEM(field, name string) string {
	if !c.required(field, name, "an https etcd needs caFile, certFile and keyFile") {
		return ""
	}
	content, err := ReadText(c.dir.Path(name))
	if err != nil {
		c.add(field, err.Error(), pathAdvice)
	}
	return string(content)
}
