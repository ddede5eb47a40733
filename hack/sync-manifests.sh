#!/usr/bin/env bash
# Copies the generated CRDs and roles into the chart, then renders the kustomize bases from the
# chart, so that each manifest has one source.
set -euo pipefail
cd "$(dirname "$0")/.."
chart=charts/chokepoint

rm -rf $chart/files/crds
cp -R config/crd/bases $chart/files/crds
cp config/rbac/role.yaml $chart/files/operator-roles.yaml

# render FILE TEMPLATE...
render() {
  local file=config/$1 template only=()
  for template in "${@:2}"; do only+=(--show-only "templates/$template.yaml"); done
  {
    echo "# Generated from the chart by hack/sync-manifests.sh. DO NOT EDIT."
    # kustomize restarts the operator by renaming its ConfigMap, so the checksum goes.
    helm template chokepoint $chart --namespace chokepoint-system "${only[@]}" \
      --set monitoring.podMonitors=true,monitoring.rules=true,monitoring.dashboard=true,networkPolicy.enabled=true |
      grep -v -e '^# Source: ' -e '^ *checksum/config: ' -e '^$'
  } >"$file"
}

render default/state-namespace.yaml state-namespace
render manager/operator.yaml operator
render rbac/accounts.yaml operator-rbac token-service-rbac
render rbac/user-roles.yaml user-roles
render certmanager/issuer.yaml issuer
render prometheus/monitoring.yaml monitoring
render network-policy/network-policies.yaml network-policies
