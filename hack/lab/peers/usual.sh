#!/bin/bash
# The usual offline recipe, which the benchmarks run in place of builder's units.
# It gets the same network settings, containerd config, kubelet unit and CAs.
# shellcheck source=data/scripts/lib.sh
. /etc/builder/lib.sh

import() { ctr --namespace k8s.io images import --platform linux/amd64 "$1" >/dev/null; }

# download_and_import ARCHIVE
download_and_import() {
	server "/node-images/$1" --fail --output /var/images.tar
	import /var/images.tar
}

# provision PROGRAMS ARCHIVE
provision() {
	# `builder wait-for` counts nodes by this label.
	sed -i "s|$| --node-labels=node.kubernetes.io/pool=$POOL|" "$state/kubelet.env"
	server "/node-images/$1" --fail | tar --extract --directory /opt/
	download_and_import "$2"
}

# settings holds what a lab machine needs; all else is kubeadm's default.
settings() {
	cat <<-YAML
		{apiVersion: kubeadm.k8s.io/v1beta4, kind: InitConfiguration, bootstrapTokens: [{token: "$token"}], localAPIEndpoint: {advertiseAddress: $ENDPOINT_HOST}}
		{apiVersion: kubeadm.k8s.io/v1beta4, kind: ClusterConfiguration, kubernetesVersion: $(kubeadm version -o short), networking: {podSubnet: 10.244.0.0/16},
		 controllerManager: {extraArgs: [{name: flex-volume-plugin-dir, value: /var/lib/kubelet/volumeplugins}]}}
		{apiVersion: kubeproxy.config.k8s.io/v1alpha1, kind: KubeProxyConfiguration, conntrack: {maxPerCore: 0}}
		{apiVersion: kubelet.config.k8s.io/v1beta1, kind: KubeletConfiguration, volumePluginDir: /var/lib/kubelet/volumeplugins,
		 failSwapOn: false, imageGCHighThresholdPercent: 100, evictionHard: {nodefs.available: 0%, imagefs.available: 0%}}
	YAML
}

init() {
	mkdir -p /etc/kubernetes
	cp -r /etc/builder/pki /etc/kubernetes
	settings | sed 's/^{/---\n# kubeadm takes what starts with a brace for JSON.\n&/' >/var/kubeadm.yaml
	kubeadm init --config /var/kubeadm.yaml --ignore-preflight-errors SystemVerification
	touch /var/initialized
	kubectl --kubeconfig /etc/kubernetes/admin.conf apply -f /var/flannel.yaml
}

join() {
	local hash
	hash=$(openssl x509 -pubkey -noout -in /etc/builder/pki/ca.crt | openssl pkey -pubin -outform der | openssl dgst -sha256 -r)
	# The benchmark says when init has returned, as an operator would.
	until [ -e /var/initialized ]; do sleep 0.1; done
	kubeadm join "${ENDPOINT_URL#https://}" --token "$token" --discovery-token-ca-cert-hash "sha256:${hash%% *}" --ignore-preflight-errors SystemVerification
}

token=abcdef.0123456789abcdef
"$@"
