#!/usr/bin/env bash
# Builds the images, loads them into the cluster that KUBECONFIG names, and runs the end-to-end
# tests there. Use a new, throwaway cluster.
#
#   E2E_LOAD  the command that loads an image file (default: kind load image-archive)
#   E2E_EXEC  a command to run the tests under, if the cluster cannot be reached from here
set -euo pipefail
cd "$(dirname "$0")/../.."
read -ra load <<<"${E2E_LOAD:-kind load image-archive}"
read -ra within <<<"${E2E_EXEC:-env}"
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

image() {
  go run ./hack/image --tag "chokepoint.test/$1:e2e" --output "$work/image.tar" "${@:2}"
  "${load[@]}" "$work/image.tar" >/dev/null
}
image chokepoint
image upgraded
image fixture ./test/e2e/fixture
image cert-manager -C test/e2e/certmanager .

go test -c -tags e2e -o "$work/e2e.test" ./test/e2e
E2E_CERT_MANAGER=$(go -C test/e2e/certmanager list -m -f '{{.Dir}}' github.com/cert-manager/cert-manager)
export E2E_CERT_MANAGER
cd test/e2e
"${within[@]}" "$work/e2e.test" -test.v -test.timeout 20m "$@"
