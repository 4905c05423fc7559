package node

import (
	"fmt"
	"strings"

	"github.com/builder/builder/pkg/butane"
	"github.com/builder/builder/pkg/config"
	"github.com/builder/builder/pkg/kubeadm"
	"github.com/builder/builder/pkg/nodeimage"
	"github.com/builder/builder/pkg/shell"
)

// StatusConfigMap, in kube-system, says whether the manifests have taken.
const StatusConfigMap = "builder-manifests"

// LabelledLabel marks a compute Node that has had its pool's restricted labels.
const LabelledLabel = "node.kubernetes.io/pool-labelled"

// Settings returns what the scripts read.
func Settings(c *config.Config, pool config.Pool, image nodeimage.Image) butane.Fragment {
	s := newSetup(c, pool)
	var parts, environment strings.Builder
	for _, part := range image.Parts {
		fmt.Fprintln(&parts, part.Name, part.SHA256, part.DownloadSHA256, part.DownloadOffset, part.DownloadSize)
	}
	for _, setting := range append(s.variables(), [2]string{"NODE_IMAGE_SHA256", image.SHA256}, [2]string{"NODE_IMAGE_LABEL", image.Label}) {
		fmt.Fprintf(&environment, "%s=%s\n", setting[0], shell.Quote(setting[1]))
	}
	s.file(kubeadm.NodeDir+"node.env", public, environment.String())
	s.file(kubeadm.NodeDir+"parts.txt", public, parts.String())
	return s.Fragment
}

func (s *setup) variables() [][2]string {
	c := s.config
	words := func(list []string) string { return strings.Join(list, " ") }
	var families, kubeletFlags []string
	for _, family := range c.Networking.Families() {
		families = append(families, strings.TrimPrefix(string(family), "IPv"))
	}
	for _, flag := range c.Kubernetes.ExtraArgs.Kubelet {
		kubeletFlags = append(kubeletFlags, flag.Name)
	}
	endpointHost, _ := c.Kubernetes.EndpointHostPort()
	vip, _ := c.Kubernetes.VIP.MarshalText()
	variables := [][2]string{
		{"POOL", s.pool.Name},
		{"ARCHITECTURE", s.pool.Architecture},
		{"BIN_DIR", s.system.BinDir},
		{"SERVER_URL", c.Server.URL},
		{"NODE_IMAGE_URL", c.Server.NodeImageURL},
		{"ENDPOINT_URL", c.Kubernetes.EndpointURL()},
		{"ENDPOINT_HOST", endpointHost},
		{"VIP", string(vip)},
		{"FAMILIES", words(families)},
		{"MACHINE_NETWORKS", words(config.Texts(c.Networking.MachineRanges()))},
		{"SERVICE_NETWORKS", words(config.Texts(c.Networking.ServiceNetwork))},
		{"USERS_KUBELET_FLAGS", words(kubeletFlags)},
	}
	if !s.pool.IsControlPlane() {
		return variables
	}
	_, byAdmin := s.pool.SplitLabels()
	labels := byAdmin.Pairs()
	if c.ComputeReplicas() == 0 {
		// With kubeadm's label, no load balancer would send traffic anywhere.
		labels = append(labels, "node.kubernetes.io/exclude-from-external-load-balancers-")
	}
	owner, _ := c.EndpointOwner()
	return append(variables, [][2]string{
		{"ENDPOINT_OWNER", owner.Name},
		{"ONLY_LISTED_HOSTS", fmt.Sprint(len(s.pool.Hosts) >= s.pool.Replicas)},
		{"ADMIN_LABELS", words(labels)},
		{"POOL_LABEL", config.PoolLabel},
		{"LABELLED_LABEL", LabelledLabel},
		{"STATUS_CONFIGMAP", StatusConfigMap},
	}...)
}
