GO       ?= go
MODULES  := $(patsubst %/go.mod,%,$(wildcard ./go.mod bench/go.mod))
BENCH    ?= run --svg bin/performance.svg
VERSION  ?= $(shell git describe --tags --always --dirty)
DIST     ?= dist
PACKAGES ?= ./...
AS_ROOT   = $(if $(filter 0,$(shell id -u)),,sudo)
CASES    ?= ../shared/cases
PLANS    ?= ../shared/scql-plans
LINTER   := github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.15.0
GOLANGCI ?= $(or $(shell command -v golangci-lint),$(CURDIR)/bin/golangci-lint)
RUFF     ?= $(or $(shell command -v ruff),$(CURDIR)/bin/ruff-env/bin/ruff)

# The tests of bench/ drive this binary.
export QUERN_BIN := $(CURDIR)/bin/quern

.PHONY: build demo examples test test-race test-purego lint cross generate bench conformance dist interop soak clean

build:
	$(GO) build -o bin/quern ./cmd/quern

demo: build
	@dir=$$(mktemp -d) && trap 'rm -rf "$$dir"' EXIT && cd "$$dir" && \
	"$(QUERN_BIN)" sql --workers 3 --timer -f "$(CURDIR)/examples/demo.sql"

examples:
	$(GO) test -count=1 -v -run 'Example|Rehearsals' . ./cmd/quern

test: build
	@set -e; for module in $(MODULES); do (cd $$module && $(GO) test ./...); done

test-race:
	$(GO) test -race -short -timeout 30m $(PACKAGES)

lint: $(GOLANGCI) $(RUFF) cross
	@set -e; for module in $(MODULES); do (cd $$module && $(GO) vet ./... && $(GOLANGCI) run ./...); done
	GOOS=wasip1 GOARCH=wasm $(GOLANGCI) run ./guest/... ./examples/...
	cd bench/interop/ops && $(GOLANGCI) run --build-tags manifests ./...
	GOLANGCI=$(GOLANGCI) bench/interop/clients/run lint
	$(if $(OZONE_IDL),GOLANGCI=$(GOLANGCI) bench/interop/ozone/run $(OZONE_IDL) lint)
	$(RUFF) check --no-cache .

# One build shows that the code compiles without assembly, without cgo, and for arm64.
cross:
	CGO_ENABLED=0 GOARCH=arm64 $(GO) build ./...

test-purego:
	$(GO) test -tags purego ./...

$(CURDIR)/bin/golangci-lint:
	GOBIN=$(CURDIR)/bin $(GO) install $(LINTER)

$(CURDIR)/bin/ruff-env/bin/ruff:
	micromamba create -y -q -p $(CURDIR)/bin/ruff-env -c conda-forge ruff

generate:
	idl/generate.sh
	$(GO) generate ./...

bench: build
	cd bench && $(GO) build -o ../bin/qbench ./cmd/qbench
	bin/qbench data
	bin/qbench $(BENCH)

conformance: build
	$(CASES)/check $(CASES)/sql $(CASES)/files
	$(CASES)/check $(CASES)/files -- --workers 3
	$(CASES)/check $(CASES)/sql --before "SET join_distribution = 'broadcast';" -- --workers 3
	$(CASES)/check $(CASES)/sql --before "SET join_distribution = 'shuffle';" -- --workers 3
	QUERN_SCQL_PLANS=$(abspath $(PLANS)) $(GO) test -count=1 -v -run TestRehearsals ./cmd/quern

# Checks against outside programs. Each interop-NAME target adds itself to this one, and
# installs what it needs if that is missing.
interop: build

.PHONY: interop-clients bench-clients
interop: interop-clients
interop-clients: build
	bench/interop/clients/run

# Ten million rows through each front door, beside a bare socket and PostgreSQL.
bench-clients: build
	bench/interop/clients/run -run '^$$' -bench . -benchtime 3x -timeout 30m

.PHONY: interop-storage measure-storage
BROKER_IDL ?= $(wildcard ../shared/protocols/upstream/PaloBrokerService.thrift)
interop: interop-storage
interop-storage: build
	bench/interop/storage/run $(GO) test -count=1 ./storage/files/s3 ./worker/broker ./cmd/quern \
		-run 'Behaviour|Upload|ErrorsName|Listing|LastFlush|RemoteTables|Selective|FileCommands'
	$(if $(BROKER_IDL),bench/interop/storage/run python bench/interop/storage/doris_client.py $(BROKER_IDL),@echo "no BROKER_IDL: the generated client is skipped")

.PHONY: interop-containers
OZONE_IDL ?= $(wildcard ../shared/protocols/upstream/DatanodeClientProtocol.proto)
interop: interop-containers
interop-containers: build
	$(if $(OZONE_IDL),bench/interop/ozone/run $(OZONE_IDL),@echo "no OZONE_IDL: the generated client is skipped")

.PHONY: interop-iotdb
IOTDB_IDL ?= $(wildcard ../shared/protocols/upstream/datanode.thrift)
interop: interop-iotdb
interop-iotdb: build
	$(if $(IOTDB_IDL),bench/interop/iotdb/run $(IOTDB_IDL) $(FAMILIES),@echo "no IOTDB_IDL: the generated client is skipped")

.PHONY: interop-views
STARROCKS_IDL ?= $(wildcard ../shared/protocols/upstream/MVMaintenance.thrift)
interop: interop-views
interop-views: build
	$(if $(STARROCKS_IDL),bench/interop/starrocks/run $(STARROCKS_IDL),@echo "no STARROCKS_IDL: the generated client is skipped")

# Ratios of times on SeaweedFS. TPCH is a suite that "qbench data tpch-1" made.
TPCH    ?= bench/data/tpch-1
MEASURE ?= Measure
measure-storage:
	QUERN_MEASURE_TPCH=$(abspath $(TPCH)) bench/interop/storage/run $(GO) test -count=1 -v -timeout 1h ./cmd/quern -run '$(MEASURE)'

# Tests that have a long form take it when QUERN_SOAK is set. The first two parts mostly wait
# for faults to pass, so three run side by side.
SOAK = QUERN_SOAK=1 $(GO) test -count=1 -timeout 2h
.PHONY: soak-together soak-faults soak-properties soak-oracle
soak: build
	$(MAKE) --no-print-directory -k -j3 -Otarget soak-together soak-faults soak-properties soak-oracle

soak-together:
	$(SOAK) -v -run TestEverythingAtOnce ./cmd/quern

soak-faults:
	$(SOAK) -v -skip TestEverythingAtOnce ./cmd/quern

soak-properties:
	$(SOAK) -p 1 $$($(GO) list ./... | grep -v '/cmd/quern$$')

soak-oracle: build
	cd bench && $(SOAK) -p 1 ./...

# A release archive for this platform in dist/, and one without cgo for each of PLATFORMS.
dist:
	GO="$(GO)" deploy/archive.sh "$(VERSION)" "$(DIST)" $(PLATFORMS)

.PHONY: interop-ops check-deploy
interop: interop-ops
interop-ops: build
	@command -v "$${CHROMIUM:-chromium}" >/dev/null || \
		{ $(AS_ROOT) apt-get update -q && $(AS_ROOT) apt-get install -qy --no-install-recommends chromium fonts-dejavu-core; }
	cd bench/interop/ops && $(GO) test -count=1 -timeout 20m .

# Checks the files in deploy/, with no container. It needs kubectl, and Compose as docker-compose.
check-deploy: build
	docker-compose -f deploy/compose.yaml config --quiet
	cd bench/interop/ops && $(GO) test -count=1 -tags manifests -run Manifests .

clean:
	rm -rf bin dist
