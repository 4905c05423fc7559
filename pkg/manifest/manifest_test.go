package manifest_test

import (
	"fmt"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
	"sigs.k8s.io/yaml"

	"github.com/builder/builder/hack/fixture"
	"github.com/builder/builder/hack/mirror"
	"github.com/builder/builder/pkg/assetdir"
	"github.com/builder/builder/pkg/config"
	"github.com/builder/builder/pkg/imagelist"
	"github.com/builder/builder/pkg/kubeadm"
	"github.com/builder/builder/pkg/manifest"
)

const pools = `compute: [{name: compute}, {name: gpu, labels: {model: a100}, taints: ["gpu:NoSchedule"]}, {name: arm, architecture: arm64}]` + "\n"

type loaded struct {
	*manifest.Set
	// images has "POOL=NAME,NAME" for each pool that has any.
	images string
}

// load reads text as a.yaml, under an entry with more fields, in a config with more lines.
func load(t *testing.T, text, entry, more string) (loaded, error) {
	t.Helper()
	t.Chdir(t.TempDir())
	mirror.Must(0, os.WriteFile("a.yaml", []byte(text), 0o644))
	c := mirror.Must(config.Parse(".", []byte(fixture.MinimalConfig+pools+"manifests: [{path: a.yaml, "+entry+"}]\n"+more)))
	set, err := manifest.Load(assetdir.Dir("."), c)
	if err != nil {
		return loaded{}, err
	}
	var lists []string
	for _, pool := range c.Pools() {
		images, err := imagelist.For(c, pool, kubeadm.Images{}, nil, set)
		if err != nil {
			return loaded{}, err
		}
		if len(images) > 0 {
			lists = append(lists, pool.Name+"="+strings.NewReplacer("docker.io/library/", "", " ", ",", "[", "", "]", "").Replace(fmt.Sprint(images)))
		}
	}
	return loaded{set, strings.Join(lists, " ")}, nil
}

func object(apiVersion, kind, rest string) string {
	return fmt.Sprintf("apiVersion: %s\nkind: %s\nmetadata: {name: x}\n%s\n", apiVersion, kind, rest)
}

func podWith(container, spec string) string {
	return object("v1", "Pod", "spec:\n  containers:\n  - {name: c, "+container+"}\n  "+spec)
}

func requiring(expression string) string {
	return "affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [{matchExpressions: [" + expression + "]}]}}}"
}

func TestImagesAreFoundInEveryKind(t *testing.T) {
	const spec = `{initContainers: [{image: "a:1"}], containers: [{image: "b:1"}], volumes: [{image: {reference: "c:1"}}], nodeSelector: {node.kubernetes.io/pool: arm}}`
	const template = "spec: {template: {spec: " + spec + "}}"
	for _, text := range []string{
		object("v1", "Pod", "spec: "+spec),
		object("v1", "PodTemplate", "template: {spec: "+spec+"}"),
		object("v1", "ReplicationController", template),
		object("apps/v1", "Deployment", template),
		object("apps/v1", "DaemonSet", template),
		object("apps/v1", "StatefulSet", template),
		object("apps/v1", "ReplicaSet", template),
		object("batch/v1", "Job", template),
		object("batch/v1", "CronJob", "spec: {jobTemplate: {"+template+"}}"),
		object("argoproj.io/v1alpha1", "Rollout", strings.ReplaceAll(template, `{image: "`, `{name: a, image: "`)),
		object("v1", "Pod", "shared: &shared "+spec+"\nspec: {<<: *shared}"),
		"apiVersion: v1\nkind: List\nitems: [{apiVersion: v1, kind: Pod, metadata: {name: x}, spec: " + spec + "}]",
	} {
		if got, err := load(t, text, "", ""); err != nil || got.images != "arm=a:1,b:1,c:1" {
			t.Errorf("%s\ngave %q, %v", text, got.images, err)
		}
	}
	operand := object("monitoring.coreos.com/v1", "Prometheus", "spec: {image: 'quay.io/p/p:v3', nodeSelector: {kubernetes.io/arch: arm64}}")
	if got, err := load(t, operand, "", ""); err != nil || got.images != "arm=quay.io/p/p:v3" {
		t.Errorf("an operator's resource gave %q, %v", got.images, err)
	}
}

func TestImagesGoWhereTheirPodsCan(t *testing.T) {
	for _, test := range []struct{ spec, entry, want string }{
		{"", "", "control-plane compute gpu arm"},
		{"nodeSelector: {added-later: a}", "", "control-plane compute gpu arm"},
		{"nodeSelector: {kubernetes.io/arch: amd64}", "", "control-plane compute gpu"},
		{"nodeSelector: {kubernetes.io/os: windows}", "", ""},
		{"nodeSelector: {node-role.kubernetes.io/master: ''}", "", "control-plane"},
		{requiring("{key: node-role.kubernetes.io/master, operator: DoesNotExist}"), "", "compute gpu arm"},
		{"nodeSelector: {model: a100}", "pools: [gpu]", "gpu"},
		{"", "pools: [worker, arm]", "compute arm"},
		{"initContainers: [{image: 'a:1', resources: {limits: {nvidia.com/gpu: 1}}}]", "pools: [gpu]", "gpu"},
	} {
		got, err := load(t, podWith("image: 'a:1'", test.spec), test.entry, "")
		if err != nil || strings.ReplaceAll(got.images, "=a:1", "") != test.want {
			t.Errorf("%+v gave %q, %v", test, got.images, err)
		}
	}
}

func TestFaultsNameTheManifestAndLine(t *testing.T) {
	const first = "{apiVersion: v1, kind: Namespace, metadata: {name: a}}\n---\n"
	digest := "@sha256:" + strings.Repeat("0", 64)
	for _, test := range []struct{ text, entry, want string }{
		{podWith("image: 'a:1', imagePullPolicy: Always", ""), "", "a.yaml:8: Pod x: the pod pulls a:1 at every start"},
		{podWith("image: nginx", ""), "", "a.yaml:8: Pod x: the pod pulls nginx at every start"},
		{podWith("image: 'a:latest"+digest+"'", ""), "", "at every start"},
		{podWith("image: 'a:1'", ""), "pools: [gpu]", "a.yaml:8: Pod x: its pod may run on compute, which would have to pull a:1; give the pod a nodeSelector such as {node.kubernetes.io/pool: gpu}"},
		{podWith("image: 'a:1'", "tolerations: [{operator: Exists}]"), "pools: [compute, arm, gpu]", "may run on control-plane"},
		{podWith("image: '${IMAGE}'", ""), "", "a.yaml:8: Pod x: \"${IMAGE}\" is not an image reference"},
		{podWith("image: 'a:1'", "nodeSelector: {gpu: true}"), "", "in quotes"},
		{"kind: Pod\nimage: {{ .Values.image }}:1\n", "", "a.yaml:4: this looks like a template"},
		{object("operator.tigera.io/v1", "Installation", ""), "", "a.yaml:4: Installation x: Calico's operator will start images"},
		{"resources: [b.yaml]\n", "", "a.yaml:3: this is not a Kubernetes object"},
		{"apiVersion: batch/v1\nkind: Job\nmetadata: {generateName: a-}\n", "", "a.yaml:4: Job: it has no metadata.name"},
		{"a: b\n\tc: d\n", "", "line 4 is indented with a tab"},
		{"--- {apiVersion: v1, kind: Pod}\n", "", "a.yaml:3: kubectl takes nothing but a comment after ---"},
		{strings.Repeat("#", 33<<20), "", "install-config.yaml:6: manifests[0].path: a.yaml is larger than 32 MiB"},
	} {
		if _, err := load(t, first+test.text, test.entry, ""); err == nil || !strings.Contains(err.Error(), test.want) {
			t.Errorf("%.300s\ngave %v\nwant %s", test.text, err, test.want)
		}
	}
	for container, more := range map[string]string{
		"image: nginx, imagePullPolicy: IfNotPresent": "",
		"image: 'a" + digest + "'":                    "",
		"image: nginx":                                "mirrors: [{source: docker.io, mirror: a.example, nodes: true}]",
	} {
		if _, err := load(t, podWith(container, ""), "", more); err != nil {
			t.Errorf("%s needs no pull from outside, and gave %v", container, err)
		}
	}
}

func TestWarnings(t *testing.T) {
	for text, want := range map[string]string{
		podWith("image: 'a:1', command: [a, '--name=${NODE_NAME}']", ""):                      "a.yaml:6: Pod x: no shell runs this, and Kubernetes never expands ${NODE_NAME}; write $(NODE_NAME)",
		podWith("image: 'a:1', args: ['--name=${NODE_NAME}']", ""):                            "never expands",
		podWith("image: 'a:1', command: [a, -c, '${FILE}']", ""):                              "never expands",
		podWith("image: 'a:1', command: [/bin/bash, -ec], args: ['echo ${NODE_NAME}']", ""):   "",
		podWith("image: 'a:1', args: [-c, 'echo ${NODE_NAME}']", ""):                          "",
		podWith("image: 'a:1', command: [a, '$(NODE_NAME)', '$${TEXT}']", ""):                 "",
		podWith("image: 'a:1', env: [{name: RELATED_IMAGE_B, value: 'quay.io/b/b:1'}]", ""):   "it names quay.io/b/b:1 outside a pod",
		podWith("image: 'a:1', args: [--reloader=quay.io/b/b:v1, '--peer=a.example:80']", ""): "it names quay.io/b/b:v1 outside a pod",
		"# nothing": "a.yaml:1: it holds no object",
		object("a.example/v1", "Network", "spec: {ipPools: [{cidr: 192.168.0.0/16}]}"): "its pod range 192.168.0.0/16",
		podWith("image: auto", ""):                                                                              "",
		object("a.example/v1", "Cache", "spec: {image: 'redis:7'}"):                                             "it names redis:7",
		object("a.example/v1", "Policy", "spec: {containers: [{image: registry.example/a}]}"):                   "",
		strings.Replace(podWith("image: busybox", ""), "name: x", "annotations: {helm.sh/hook: pre-delete}", 1): "it is Helm's hook for pre-delete, not for an install; it is not applied",
		object("kyverno.io/v1", "ClusterPolicy", "spec: {containers: [{image: '!*:latest'}]}"):                  "",
		object("v1", "ConfigMap", `data: {net-conf.json: '{"Network": "10.42.0.0/16"}'}`):                       "its pod range 10.42.0.0/16 is not networking.clusterNetwork (10.244.0.0/16)",
		object("v1", "ConfigMap", "data: {cluster-pool-ipv4-cidr: 10.244.0.0/16}"):                              "",
	} {
		got, err := load(t, text, "", "")
		if err != nil || (want == "") != (len(got.Warnings) == 0) || !strings.Contains(got.Warnings.Error(), want) {
			t.Errorf("%s\ngave %+v, %v\nwant %q", text, got.Set, err, want)
		}
	}
}

func TestWhatKnowsOnlyMasterIsAmended(t *testing.T) {
	const old, added = "{key: node-role.kubernetes.io/master, effect: NoSchedule}", "{key: node-role.kubernetes.io/control-plane, operator: Exists, effect: NoSchedule}"
	const app, both = "image: 'a:1'", "{key: node-role.kubernetes.io/master, operator: Exists}]}, {matchExpressions: [{key: node-role.kubernetes.io/control-plane, operator: Exists}"
	const manager = "image: 'registry.k8s.io/provider-aws/cloud-controller-manager:v1.34.0'"
	for _, test := range []struct{ text, want string }{
		{podWith(app, "tolerations: ["+old+"]"), podWith(app, "tolerations: ["+old+", "+added+"]")},
		{podWith(app, "nodeSelector: {node-role.kubernetes.io/master: 'true'}\n  priority: 2000001000"),
			podWith(app, "nodeSelector: {node-role.kubernetes.io/control-plane: ''}\n  priority: 2000001000\n  tolerations: ["+added+"]")},
		{podWith(app, requiring("{key: node-role.kubernetes.io/master, operator: NotIn, values: ['']}")),
			podWith(app, requiring("{key: node-role.kubernetes.io/control-plane, operator: DoesNotExist}"))},
		{object("a.example/v1", "Operand", "spec: {tolerations: ["+old+"]}"), object("a.example/v1", "Operand", "spec: {tolerations: ["+old+", "+added+"]}")},
		{podWith(app, "affinity: {nodeAffinity: {required: {key: node-role.kubernetes.io/master}, preferred: {key: node-role.kubernetes.io/control-plane}}}"),
			podWith(app, "affinity: {nodeAffinity: {required: {key: node-role.kubernetes.io/control-plane, operator: Exists}, preferred: {key: node-role.kubernetes.io/control-plane}}}")},
		{podWith(manager, "tolerations: ["+added+"]"), podWith(manager, "tolerations: ["+added+
			", {key: node.kubernetes.io/not-ready, operator: Exists, effect: NoSchedule}, {key: node.cloudprovider.kubernetes.io/uninitialized, operator: Exists, effect: NoSchedule}]")},
		{podWith(app, "tolerations: ["+old+", {operator: Exists}]\n  "+requiring(both)), ""},
	} {
		got := mirror.Must(load(t, test.text, "", "cloudProvider: {name: external}"))
		if test.want == "" {
			if !strings.HasSuffix(got.Files[0].Contents, test.text) || len(got.Warnings) > 0 {
				t.Errorf("%s\nneeds no change, and became\n%s\n%v", test.text, got.Files[0].Contents, got.Warnings)
			}
		} else if applied := got.Files[0].Contents; !reflect.DeepEqual(asJSON(applied), asJSON(test.want)) || !strings.Contains(got.Warnings.Error(), "the copy that is applied") {
			t.Errorf("%s\nbecame\n%s\nwith %v", test.text, applied, got.Warnings)
		}
	}
}

func asJSON(text string) []byte { return mirror.Must(yaml.YAMLToJSON([]byte(text))) }

func TestSpellingsOfOneManifest(t *testing.T) {
	clean := podWith("image: 'a:1'", "") + "---\n" + object("apiextensions.k8s.io/v1", "CustomResourceDefinition", "")
	want := mirror.Must(load(t, clean, "", ""))
	if names := []string{want.Files[0].Name, want.Files[1].Name}; !slices.Equal(slices.Sorted(slices.Values(names)), []string{"0000-crds.yaml", "0001-a.yaml"}) {
		t.Errorf("the CRD should come first, in %v", names)
	}
	for name, text := range map[string]string{
		"BOM and CRLF":    "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n"),
		"UTF-16":          mirror.Must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)),
		"empty documents": "---\n# Source: a\n--- # b\n" + clean + "---",
	} {
		if got, err := load(t, text, "", ""); err != nil || !reflect.DeepEqual(got.Files, want.Files) || got.images != want.images {
			t.Errorf("%s gave %+v, %v", name, got.Set, err)
		}
	}
}
