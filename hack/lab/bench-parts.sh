#!/usr/bin/env bash
# Fetches the benchmarks' peers and their large input, into the lab's folder.
# shellcheck source=hack/lab/parts.sh
. "$(dirname "$0")/parts.sh"

# layers DIR: Debian packages, each as one gzip layer. They are real programs and
# libraries, from a few large files to over 100,000 small ones.
layers() (
	mkdir "$1"
	cd "$1"
	apt-get download -qq ansible ceph-osd chromium clickhouse-common docker.io emacs-common firefox-esr fonts-noto-cjk \
		gcc-12 golang-1.19-go golang-1.19-src libboost1.74-dev libclang-14-dev libllvm15 libnode108 libreoffice-core \
		libstd-rust-dev libtorch1.13 llvm-14-dev mariadb-server mediawiki node-typescript ocaml openjdk-17-jre-headless \
		papirus-icon-theme postgresql-15 prometheus python3-azure python3-botocore python3-django python3-scipy \
		r-base-core racket rclone texlive-latex-extra wordpress
	# shellcheck disable=SC2016 # for the inner shell
	printf '%s\n' *.deb | xargs --max-procs="$(nproc)" -I {} bash -o pipefail -c 'dpkg-deb --fsys-tarfile "$0" | gzip >"${0%%_*}.tgz"' {}
	rm ./*.deb
)

for program in docker-registry mke2fs nginx tc time wrk zstd; do
	type -P $program >/dev/null ||
		{ echo "$program is missing: apt-get install docker-registry e2fsprogs iproute2 nginx-light time wrk zstd" >&2 && exit 1; }
done
part pullers-1 conda crane=0.21.6 skopeo=1.22.0
part layers-1 layers
