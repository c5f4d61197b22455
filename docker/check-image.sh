#!/usr/bin/env bash
# Build the CPU image with no Docker engine, start it, and classify the chair.
# Needs root, debootstrap, buildah and curl.
set -euo pipefail
cd "$(dirname "$0")/.."

work=$(mktemp -d)
stop() {
    if [ -s "$work/shared/pid" ]; then
        kill "$(cat "$work/shared/pid")" || true
        wait
    fi
    rm -rf "$work"
}
trap stop EXIT
port=${PORT:-8077}
export STORAGE_DRIVER=vfs BUILDAH_ISOLATION=chroot
buildah() { command buildah --root "$work/storage" --runroot "$work/run" "$@"; }

debootstrap --variant=minbase --include=ca-certificates bookworm "$work/base" >/dev/null
# Trust what this host trusts, in case its package index is a private one.
install -D /etc/ssl/certs/ca-certificates.crt "$work/base/etc/host-certificates.crt"
printf '[global]\ncert = /etc/host-certificates.crt\n' >"$work/base/etc/pip.conf"
base=$(buildah from scratch)
buildah add --quiet "$base" "$work/base" /
buildah commit --quiet --rm "$base" localhost/debian-base

buildah build --format docker --build-arg BASE=localhost/debian-base --target cpu --tag pointserve .
container=$(buildah from localhost/pointserve)
[ "$(buildah run "$container" -- id -u)" != 0 ]
buildah run "$container" -- python -c \
    "import importlib.util, open3d; assert not importlib.util.find_spec('torch')"

# Chroot isolation shares this host's process ids, so the server can note its own.
install -d -m 777 "$work/shared"
buildah run --volume "$work/shared:/mnt" "$container" -- \
    sh -c "echo \$\$ >/mnt/pid && exec pointserve serve --host 127.0.0.1 --port $port" &
curl --silent --fail --retry 100 --retry-delay 2 --retry-connrefused "127.0.0.1:$port/readyz"
curl --silent --fail -F file=@examples/chair.ply "127.0.0.1:$port/classify" | grep '^{"label":"chair"'
