//go:build lab

package lab

import (
	"crypto/tls"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/builder/builder/hack/mirror"
	"github.com/builder/builder/pkg/pki"
	"github.com/builder/builder/pkg/roster"
)

// etcdMembers returns "NAME=ID" for each voting member, sorted, as a machine's etcd has them.
func (m *machine) etcdMembers() []string {
	return slices.Sorted(strings.FieldsSeq(run(m.t, m.shell(`cd /etc/kubernetes/pki/etcd &&
		curl -sSf --cacert ca.crt --cert peer.crt --key peer.key -d {} https://127.0.0.1:2379/v3/cluster/member/list |
		jq -r '.members[] | select(.isLearner | not) | .name + "=" + .ID'`))))
}

func TestThreeControlPlanesBehindKubeVIP(t *testing.T) {
	const vip = "192.0.2.5"
	defer func(usual time.Duration) { patience = usual }(patience)
	patience *= 3 // five machines share the host's cores
	c := newCluster(t, shape{os: "flatcar", controlPlanes: 3, compute: 1, kubernetes: "vip: " + vip,
		inControlPlane: `labels: {node-role.kubernetes.io/etcd: ""}, hosts: [{name: CP-1, mac: "52:54:00:00:00:0A"}, {name: cp-2, mac: 52-54-00-00-00-0b}, {name: cp-3, mac: 5254.0000.000c}]`,
		pools:          `{name: gpu, containerdConfig: *containerd, labels: {node-role.kubernetes.io/gpu: "", example.com/model: a100}, taints: ["gpu=yes:NoSchedule"]}`})
	planes := []*machine{c.newHost("cp-1", "control-plane", 10), c.newHost("cp-2", "control-plane", 11), c.newHost("cp-3", "control-plane", 12)}
	compute, gpu := c.newMachine("compute", "compute.ign", 20), c.newMachine("gpu", "gpu.ign", 21)
	all := append(slices.Clone(planes), compute, gpu)
	for _, m := range all {
		m.boot()
	}
	c.awaitInstall(all...)
	awaitClosed := func() {
		eventually(t, "the control-plane config is closed", prints("config is closed", c.curl("/config/control-plane")))
	}
	awaitClosed()
	for _, m := range all {
		c.awaitReport(m, "joined")
	}
	holds(t, run(t, c.builder("hosts", "list")), "cp-1", "52:54:00:00:00:0a  192.0.2.10", gpu.name)
	check(t, c.shows("gpu=yes:NoSchedule", "get", "nodes", "-l", "node-role.kubernetes.io/gpu,example.com/model=a100",
		"-o", "jsonpath={range .items[*].spec.taints[*]}{.key}={.value}:{.effect}{end}")())
	eventually(t, "each control plane has its label", c.shows("cp-1 cp-2 cp-3", "get", "nodes", "-l", "node-role.kubernetes.io/etcd", "-o", "jsonpath={.items[*].metadata.name}"))

	founder := mirror.Must(roster.Load(c.dir)).Founder
	i := slices.IndexFunc(planes, func(m *machine) bool { return m.name == founder.Name })
	first, others := planes[i], slices.Delete(slices.Clone(planes), i, i+1)
	before := first.etcdMembers()
	check(t, first.says("ip address; readlink /etc/kubernetes/kube-vip.conf", vip+"/32")())
	first.wipe()
	eventually(t, "the API answers without the first", c.shows("ok", "get", "--raw", "/readyz"))
	c.refuses("would break etcd's quorum", "hosts", "remove", others[0].name)
	c.refuses("is still running", "hosts", "remove", compute.name)

	// A compute machine needs no reset.
	gpu.wipe()
	gpu.boot()
	run(t, c.builder("hosts", "reset", first.name))
	first.unreachable = []string{vip, others[0].address, others[1].address}
	first.boot()
	c.awaitReport(first, "no founding grant")
	c.awaitReport(first, "the cluster is founded already")
	check(t, first.says("[ -e /var/lib/builder/attempt ] || [ -e /etc/kubernetes/manifests ] || echo untouched", "untouched")())
	for _, address := range first.unreachable {
		run(t, first.shell("ip route delete blackhole "+address))
	}
	c.awaitReport(first, "joined")
	eventually(t, "the compute machine has joined again", gpu.says("ls /var/lib/builder", "reported"))
	c.awaitInstall(all...)
	after := first.etcdMembers()
	if len(before) != 3 || len(after) != 3 || after[i] == before[i] || !slices.Equal(slices.Delete(before, i, i+1), slices.Delete(after, i, i+1)) {
		t.Errorf("only %s should be a new member: there were %v, and are %v", first.name, before, after)
	}
	awaitClosed()
	c.deploy(gpu, compute)
	c.awaitTraffic()

	// A renewal that a power cut left unfinished, on a local etcd.
	const served = "openssl s_client -connect 127.0.0.1:2379 </dev/null 2>/dev/null | openssl x509 -noout -serial"
	old := run(t, first.shell(served))
	if renewed := run(t, first.shell("touch /var/lib/builder/renewing && systemctl start builder-renew && "+served)); renewed == old {
		t.Errorf("etcd still shows the certificate with %s", old)
	}
	eventually(t, "its API server is back", first.says("curl -sSf --cacert /etc/builder/pki/ca.crt https://"+first.address+":6443/readyz", "ok"))

	first.cutPower()
	eventually(t, "a dead control plane is removed", func() error {
		_, err := try(c.builder("hosts", "remove", first.name))
		return err
	})
	if members, nodes := others[0].etcdMembers(), run(t, c.kubectl("get", "nodes")); len(members) != 2 || strings.Contains(nodes, first.name) {
		t.Errorf("%s is still in %v or in\n%s", first.name, members, nodes)
	}
	check(t, prints(`"ignition"`, c.curl("/config/control-plane"))())

	stranger := c.newMachine("control-plane", "control-plane.ign", 13)
	stranger.boot()
	c.awaitReport(stranger, "controlPlane.hosts has no card of this machine, whose address is "+stranger.mac)
}

const balancer = `defaults
  mode tcp
  timeout connect 1s
  timeout client 1h
  timeout server 1h
  option redispatch 1
listen api
  bind 192.0.2.1:8443
  server first 192.0.2.10:6443 check inter 300ms rise 1
  server second 192.0.2.11:6443 check inter 300ms rise 1
`

func TestExternalEtcdBehindABalancerRenewsCertificates(t *testing.T) {
	ca := mirror.Must(pki.NewCA("etcd", time.Now()))
	client, server := mirror.Must(ca.NewClient("apiserver", "etcd", time.Now())), mirror.Must(ca.NewServer([]string{gateway}, time.Now()))
	c := newCluster(t, shape{os: "fcos", controlPlanes: 2,
		kubernetes: `endpoint: "192.0.2.1:8443", externalEtcd: {endpoints: ["https://192.0.2.1:2379"], caFile: ca.crt, certFile: client.crt, keyFile: client.key}`,
		patches:    "{kind: ClusterConfiguration, certificateValidityPeriod: 2400h}",
		files: map[string]string{"ca.crt": ca.Public, "client.crt": client.Public, "client.key": client.Private,
			"server.pem": server.Public + server.Private, "haproxy.cfg": balancer}})
	if requests := strings.Join(upstream().TakeRequests(), "\n"); strings.Contains(requests, "etcd") || !strings.Contains(requests, "kube-apiserver") {
		t.Errorf("the build should ask for the control plane's images, but not etcd's:\n%s", requests)
	}
	runBeside(t, exec.Command("haproxy", "-f", c.dir.Path("haproxy.cfg")))
	runBeside(t, exec.Command(part("etcd", "etcd"), "--data-dir", t.TempDir(), "--log-level=warn", "--client-cert-auth", "--trusted-ca-file", c.dir.Path("ca.crt"),
		"--cert-file", c.dir.Path("server.pem"), "--key-file", c.dir.Path("server.pem"),
		"--listen-client-urls=https://192.0.2.1:2379", "--advertise-client-urls=https://192.0.2.1:2379"))
	first, second := c.newMachine("control-plane", "control-plane.ign", 10), c.newMachine("control-plane", "control-plane.ign", 11)
	first.boot()
	second.boot()
	c.awaitInstall(first, second)
	c.deploy(first, second)
	c.awaitTraffic()
	for _, m := range []*machine{first, second} {
		c.awaitReport(m, "joined")
		check(t, m.says(`echo mentions=$({ ctr images ls -q; ls /etc/kubernetes/manifests; journalctl -u containerd | grep PullImage; } | grep -c -e etcd -e PullImage)`, "mentions=0")())
	}
	if nodes := run(t, c.kubectl("get", "nodes", "--show-labels")); strings.Contains(nodes, "exclude-from-external-load-balancers") {
		t.Errorf("the only nodes there are take no traffic from a load balancer:\n%s", nodes)
	}

	// The certificates have 100 days, so they are due. The new ones get a year.
	check(t, first.says("systemctl is-active builder-renew.timer", "active")())
	const renew = `sed -i /certificateValidityPeriod/d /var/lib/builder/kubeadm-init.yaml && systemctl start builder-renew &&
		cat /etc/kubernetes/{admin,scheduler}.conf /etc/kubernetes/pki/apiserver.crt | sha256sum`
	renewed := run(t, first.shell(renew))
	eventually(t, "its API server has the new certificate", func() error {
		connection, err := tls.Dial("tcp", first.address+":6443", &tls.Config{InsecureSkipVerify: true})
		if err != nil {
			return err
		}
		if end := connection.ConnectionState().PeerCertificates[0].NotAfter; time.Until(end) < 360*24*time.Hour {
			return fmt.Errorf("it ends on %s", end)
		}
		return connection.Close()
	})
	eventually(t, "its components have restarted", c.shows("1:true 1:true 1:true ", "get", "pods", "-n", "kube-system", "-l", "tier=control-plane",
		"--field-selector", "spec.nodeName="+first.name, "-o", "jsonpath={range .items[*].status.containerStatuses[0]}{.restartCount}:{.ready} {end}."))
	check(t, first.says(renew, renewed)())

	// As if the site had been off for years: the control plane's certificates have ended, and kubelet has none.
	run(t, first.shell(`sed '/^kind: ClusterConfiguration/a certificateValidityPeriod: 1s' /var/lib/builder/kubeadm-init.yaml >/var/short.yaml &&
		kubeadm certs renew all --config /var/short.yaml && rm /var/lib/kubelet/pki/kubelet-client-* && sleep 2`))
	second.cutPower()
	first.cutPower()
	first.boot()
	eventually(t, "its kubelet gets a certificate", first.says("ls /var/lib/kubelet/pki", "kubelet-client-current.pem"))
	eventually(t, "the API reaches its pod", c.shows("web", "exec", "web", "--", "hostname"))

	eventually(t, "a dead control plane is removed", prints("removed its Node", func() *exec.Cmd {
		return exec.Command("sh", append([]string{"-c", `"$@" 2>&1`, "-"}, c.builder("hosts", "remove", second.name).Args...)...)
	}))
}
