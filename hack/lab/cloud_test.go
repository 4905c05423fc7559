//go:build lab

package lab

import (
	"crypto/sha1"
	"fmt"
	"os/exec"
	"testing"
	"time"

	"github.com/builder/builder/hack/mirror"
	"github.com/builder/builder/pkg/pki"
	"github.com/builder/builder/pkg/release"
)

// masterPods know the control plane by its old name alone.
const masterPods = `
apiVersion: v1
kind: Pod
metadata: {name: selects, labels: {knows: master}}
spec:
  nodeSelector: {node-role.kubernetes.io/master: ""}
  tolerations: [{key: node-role.kubernetes.io/master, effect: NoSchedule}]
  containers: [{name: app, image: "` + string(mirror.SampleApp) + `"}]
---
apiVersion: v1
kind: Pod
metadata: {name: requires, labels: {knows: master}}
spec:
  affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [
    {matchExpressions: [{key: node-role.kubernetes.io/master, operator: In, values: ["true"]}]}]}}}
  containers: [{name: app, image: "` + string(mirror.SampleApp) + `"}]
`

// noPodNetwork keeps a node NotReady until the test ends that.
const noPodNetwork = "networking: {networkType: none}\n"

// awaitPlacedTooEarly sees the scheduler place a pod on a node that is neither Ready nor initialised.
func (c *cluster) awaitPlacedTooEarly(m *machine, selector string, moreTaints ...string) {
	c.t.Helper()
	eventually(c.t, "the controller manager's pod is placed", c.shows(m.name, "get", "pods", "-A", "-l", selector, "-o", "jsonpath={.items[*].spec.nodeName}"))
	eventually(c.t, "that was the scheduler", c.shows("controller-manager", "get", "events", "-A", "--field-selector", "reason=Scheduled"))
	holds(c.t, run(c.t, c.kubectl("get", "node", m.name, "-o", "jsonpath={.spec.taints}")), append(moreTaints, "uninitialized", "not-ready")...)
}

func (c *cluster) awaitMasterPods(m *machine) {
	c.t.Helper()
	write(c.t, m.file("/etc/cni/net.d/lab.conflist"),
		`{"cniVersion": "0.3.1", "name": "lab", "plugins": [{"type": "bridge", "isDefaultGateway": true, "ipam": {"type": "host-local", "subnet": "10.244.0.0/24"}}]}`)
	eventually(c.t, "the pods that know only master run there", c.shows(m.name+" Running;"+m.name+" Running;",
		"get", "pods", "-l", "knows=master", "-o", "jsonpath={range .items[*]}{.spec.nodeName} {.status.phase};{end}"))
}

func TestVSphereOnAControlPlaneAlone(t *testing.T) {
	const password = `it's "$secret" #1`
	certificate := mirror.Must(mirror.Must(pki.NewCA("vcenter", time.Now())).NewServer([]string{"vcenter.example"}, time.Now()))
	c := newCluster(t, shape{os: "flatcar", controlPlanes: 1,
		extra: noPodNetwork + "manifests: [master.yaml]\n" + fmt.Sprintf(
			`cloudProvider: {name: vsphere, server: "192.0.2.1:8989", datacenters: [DC0], thumbprint: "%x", credentialsFile: login.yaml}`, sha1.Sum(mirror.Must(certificate.TLS()).Certificate[0])),
		files: map[string]string{"master.yaml": masterPods, "login.yaml": fmt.Sprintf("username: admin\npassword: %q\n", password), "vcenter.pem": certificate.Public + certificate.Private}})
	m := c.newMachine("control-plane", "control-plane.ign", 10)
	m.boot()
	c.awaitPlacedTooEarly(m, "name=vsphere-cloud-controller-manager")

	runBeside(t, exec.Command(part("vsphere", "vcenter"), "192.0.2.1:8989", c.dir.Path("vcenter.pem"), c.dir.Path("vcenter.pem"), "admin", password, m.name+"="+m.address))
	eventually(t, "the controller manager finds the machine", c.shows("vsphere://", "get", "node", m.name, "-o", "jsonpath={.spec.providerID}"))
	c.awaitMasterPods(m)
	c.awaitInstall(m)
}

// usersControllerManager lacks the tolerations that it needs, as published ones do.
const usersControllerManager = `
apiVersion: apps/v1
kind: Deployment
metadata: {name: cloud-controller-manager, namespace: kube-system}
spec:
  selector: {matchLabels: {app: cloud}}
  template:
    metadata: {labels: {app: cloud}}
    spec:
      hostNetwork: true
      nodeSelector: {node-role.kubernetes.io/master: ""}
      containers: [{name: manager, image: "%s", command: [sleep, "3600"]}]
`

// Compute replicas that never boot leave the control plane its taint.
func TestUsersControllerManagerOnATaintedControlPlane(t *testing.T) {
	c := newCluster(t, shape{os: "fcos", controlPlanes: 1, compute: 1,
		extra: noPodNetwork + "manifests: [cloud.yaml, master.yaml]\ncloudProvider: {name: external}",
		files: map[string]string{"master.yaml": masterPods,
			"cloud.yaml": fmt.Sprintf(usersControllerManager, mirror.UpstreamImages(release.For(kubernetesVersion))["vsphere"])}})
	m := c.newMachine("control-plane", "control-plane.ign", 10)
	m.boot()
	c.awaitPlacedTooEarly(m, "app=cloud", "node-role.kubernetes.io/control-plane")
	run(t, c.kubectl("taint", "node", m.name, "node.cloudprovider.kubernetes.io/uninitialized-"))
	c.awaitMasterPods(m)
}
