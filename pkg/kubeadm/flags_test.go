package kubeadm_test

import (
	"strings"
	"testing"

	"github.com/builder/builder/hack/fixture"
	"github.com/builder/builder/hack/mirror"
	"github.com/builder/builder/pkg/config"
	"github.com/builder/builder/pkg/kubeadm"
	"github.com/builder/builder/pkg/release"
)

func TestAFlagIsReplacedAndNeverDoubled(t *testing.T) {
	const founding, joining, proxy = "kubeadm-init.yaml", "kubeadm-join.yaml", "addons/kube-proxy-patch.yaml"
	for _, test := range []struct{ kubernetes, document, flag, want string }{
		{"extraArgs: {controllerManager: [--kube-api-qps=7]}", founding, "kube-api-qps", `value: "7"`},
		{"extraArgs: {controllerManager: [--kube_api_qps=7, --kube-api-qps=7]}", founding, "kube-api-qps", `value: "7"`},
		{"extraArgs: {controllerManager: [--kube-api-qps=7]}, configPatches: [{kind: ClusterConfiguration, controllerManager: {extraArgs: [{name: kube-api-qps, value: '8'}]}}]",
			founding, "kube-api-qps", `value: "7"`},
		{"extraArgs: {apiServer: [--profiling]}, configPatches: [{kind: ClusterConfiguration, apiServer: {extraArgs: [{name: a, value: b}], certSANs: [c]}}]",
			founding, "profiling", `value: "true"`},
		{"extraArgs: {apiServer: [--enable-admission-plugins=PodNodeSelector]}", founding, "enable-admission", "value: NodeRestriction,PodNodeSelector"},
		{"extraArgs: {apiServer: [--audit-policy-file=/etc/a.yaml, --oidc-ca-file=/etc/ssl/certs/a.pem]}", founding, "hostPath", "mountPath: /etc/a.yaml"},
		{"extraArgs: {scheduler: [--config=/etc/a/b]}, configPatches: [{kind: ClusterConfiguration, scheduler: {extraVolumes: [{name: a, hostPath: /b, mountPath: /etc/a/}]}}]",
			founding, "hostPath", "hostPath: /b"},
		{"extraArgs: {etcd: ['--a=$(NODE_NAME)']}", founding, "fieldPath: spec.nodeName", "imageTag: 3."},
		{"extraArgs: {etcd: ['--a=$(OWN)$(NODE_IP)']}, configPatches: [{kind: ClusterConfiguration, etcd: {local: {extraEnvs: [{name: OWN, value: a}, {name: NODE_IP, value: b}]}}}]",
			founding, "name: NODE_IP", "value: b"},
		{"extraArgs: {kubelet: ['--node-labels=b=$(NODE_NAME)']}", joining, "node-labels", "value: a=pool,b=@NODE_NAME@,node.kubernetes.io/pool=control-plane\n"},
		{"configPatches: [{kind: JoinConfiguration, nodeRegistration: {kubeletExtraArgs: [{name: node-labels, value: c=patch}]}}]",
			joining, "node-labels", "value: a=pool,c=patch,node.kubernetes.io/pool=control-plane\n"},
		{"extraArgs: {kubeProxy: ['--hostname-override=$(NODE_NAME)', '--hostname-override=$(NODE_NAME)']}", proxy, "hostname-override", "=$(NODE_NAME)\n"},
		{"extraArgs: {kubeProxy: [--proxy-mode=nftables]}", founding, "nftables", "mode: nftables"},
	} {
		c := mirror.Must(config.Parse(".", []byte(fixture.MinimalConfig+"controlPlane: {labels: {a: pool, node-role.kubernetes.io/etcd: }}\nkubernetes: {"+test.kubernetes+"}")))
		var text string
		for _, document := range mirror.Must(mirror.Must(kubeadm.NewCluster(c, release.For(release.Default()))).Documents(c.ControlPlane, "token")) {
			if document.Name == test.document {
				text = document.Contents
			}
		}
		if strings.Count(text, test.flag) != 1 || !strings.Contains(text, test.want) {
			t.Errorf("with %s, %s should have %s once, and %q:\n%s", test.kubernetes, test.document, test.flag, test.want, text)
		}
	}
}
