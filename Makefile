# Each target installs what it needs: see docs/development.md.

export CGO_ENABLED = 0
# internal/bytescan reads JSON with vector instructions where this is set.
export GOEXPERIMENT = simd

# Otherwise, where the linker happens to put the JSON parser changes a large request's cost by a seventh.
ALIGNED = -funcalign=64

WITH_TOOLS = $(CURDIR)/hack/with-tools.sh
MODULES = $(dir $(shell git ls-files go.mod '*/go.mod'))
SHIPPED_PYTHON = $(shell git ls-files 'docs/*.py')
# The path of a call, where the concurrency is.
RACE_PACKAGES = $(patsubst %,./internal/%,credential incident mcp policy router wire) ./test/proxy

PACKAGES = ./...

.PHONY: help demo build test test-race e2e bench lint generate verify

help: ## List the targets.
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / {printf "  make %-10s %s\n", $$1, $$2}' Makefile

demo: ## Run Chokepoint on this machine. ARGS go to `chokepoint dev`.
	go build -o bin/ ./cmd/chokepoint
	@exec bin/chokepoint dev $(ARGS)

build: ## Build every program into bin/.
	go build -ldflags=$(ALIGNED) -o bin/ ./cmd/...

test: ## Run the tests of PACKAGES. ARGS go to `go test`.
	$(WITH_TOOLS) test go test -timeout 15m $(PACKAGES) $(ARGS)

test-race: ## Test the concurrent packages under the race detector, which needs a C compiler.
	$(WITH_TOOLS) test env CGO_ENABLED=1 go test -race -timeout 15m -parallel 8 -skip Gibibyte $(RACE_PACKAGES) $(ARGS)

e2e: ## Test the chart on real pods, in a new cluster that KUBECONFIG names. ARGS go to `go test`.
	$(WITH_TOOLS) test test/e2e/run.sh $(ARGS)

bench: build ## Measure the built programs: see docs/performance.md. ARGS go to test/bench.
	go build -o bin/ ./test/bench
	@$(WITH_TOOLS) test bin/bench $(ARGS)

lint: ## Run go vet, golangci-lint, ruff and mypy.
	set -e; for module in $(MODULES); do (cd $$module && go vet -tags e2e ./... && $(WITH_TOOLS) lint golangci-lint run); done
	GOEXPERIMENT= $(WITH_TOOLS) lint golangci-lint run ./internal/bytescan
	$(WITH_TOOLS) lint ruff check
	$(WITH_TOOLS) lint ruff format --check
	$(if $(SHIPPED_PYTHON),$(WITH_TOOLS) lint mypy --strict --ignore-missing-imports $(SHIPPED_PYTHON))

generate: ## Regenerate deep copies, CRDs, RBAC, the manifests made from them, and the CLI reference.
	$(WITH_TOOLS) generate controller-gen object crd paths=./api/... output:crd:dir=config/crd/bases
	$(WITH_TOOLS) generate controller-gen rbac:roleName=chokepoint-operator paths=./controllers output:rbac:dir=config/rbac
	$(WITH_TOOLS) generate hack/sync-manifests.sh
	go run ./internal/cli/reference > docs/cli.md

verify: ## Fail if a generated file is stale or a go.mod is untidy.
	hack/fail-if-changed.sh $(MAKE) generate
	set -e; for module in $(MODULES); do go -C $$module mod tidy -diff; done
