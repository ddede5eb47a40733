#!/usr/bin/env bash
# Usage: hack/with-tools.sh test|lint|generate COMMAND...
# Installs what that job needs into the user's cache, once, and runs COMMAND with it on PATH.
set -euo pipefail

root=$(cd "$(dirname "$0")/.." && pwd)
cache=${XDG_CACHE_HOME:-$HOME/.cache}/chokepoint
requirements=$root/test/python/requirements.txt

controller_gen=v0.23.0
golangci_lint=v2.16.0
helm=4.2.0
conda_packages=(
  python=3.12 nodejs=26 "kubernetes-helm=$helm" kubernetes-client=1.34.3 valkey-server=9.1.0
)

say() { echo "$*" >&2; }
has() { command -v "$1" >/dev/null; }
checksum() { cksum | cut -d' ' -f1; }

# provide NAME FUNCTION ARGS... fills $cache/NAME by FUNCTION unless it has succeeded before, and
# puts its programs on PATH. NAME holds the versions, so that a change installs afresh.
provide() {
  local prefix=$cache/$1 install=$2
  shift 2
  if [[ ! -e $prefix/.installed ]]; then
    say "Installing into $prefix"
    rm -rf "$prefix"
    mkdir -p "$cache"
    "$install" "$prefix" "$@" >&2 || return
    touch "$prefix/.installed"
  fi
  PATH=$prefix/bin:$PATH
}

from_conda_forge() {
  local python_packages
  read -rd '' -a python_packages <"$requirements" || true
  micromamba create --quiet --yes --prefix "$1" --override-channels --channel conda-forge \
    "${conda_packages[@]}" "${python_packages[@]}"
}
from_pip() { python3 -m venv "$1" && "$1/bin/pip" install --quiet --requirement "$requirements"; }
from_go() { GOBIN=$1/bin go install "$2"; }

# Installing Debian's prometheus would start its server, and conda-forge's has no promtool.
promtool_from_debian() {
  if ((EUID == 0)); then apt-get update -qq; fi
  mkdir -p "$1/bin" && (cd "$1" && apt-get download -qq -o APT::Sandbox::User=root prometheus && dpkg-deb --extract ./*.deb package &&
    mv package/usr/bin/promtool bin/ && rm -r package ./*.deb)
}

install_node_modules() {
  local lock dir
  while read -r lock; do
    dir=$(dirname "$lock")
    if ! cmp -s "$lock" "$dir/node_modules/.installed"; then
      say "Installing into $dir/node_modules"
      npm ci --prefix "$dir" --ignore-scripts --no-audit --no-fund --loglevel=error >&2
      cp "$lock" "$dir/node_modules/.installed"
    fi
  done < <(find "$root/test" -name node_modules -prune -o -name package-lock.json -print)
}

install_debian_packages() {
  local missing=()
  has chromium || missing+=(chromium)
  has nginx || missing+=(nginx-light)
  if ((${#missing[@]} && EUID == 0)) && has apt-get; then
    say "Installing ${missing[*]}"
    apt-get update -qq && DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends "${missing[@]}" >/dev/null
  fi
}

job=$1
shift
PATH=$PATH:/usr/sbin

if has micromamba; then
  provide "tools-$({ echo "${conda_packages[@]}" && cat "$requirements"; } | checksum)" from_conda_forge
else
  case $job in
  test | lint) provide "python-$(checksum <"$requirements")" from_pip || say "Going on without the Python packages." ;;
  generate) provide "helm-$helm" from_go "helm.sh/helm/v4/cmd/helm@v$helm" ;;
  esac
fi

case $job in
lint)
  # It must be built by a Go as new as the code's.
  provide "golangci-lint-$golangci_lint" from_go "github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$golangci_lint"
  # Its cache holds file paths, and so cannot serve two checkouts.
  GOLANGCI_LINT_CACHE=$cache/lint-$(checksum <<<"$root")
  export GOLANGCI_LINT_CACHE
  ;;
generate)
  provide "controller-gen-$controller_gen" from_go "sigs.k8s.io/controller-tools/cmd/controller-gen@$controller_gen"
  ;;
test)
  if has npm; then install_node_modules; fi
  install_debian_packages || say "Going on without Debian's packages."
  if ! has promtool && has apt-get; then
    provide promtool promtool_from_debian || say "Going on without promtool."
  fi
  ;;
esac

exec "$@"
