# Where `make run` keeps its data and listens: make run DATA=/tmp/boards LISTEN=127.0.0.1:0
DATA ?= $(or $(BOARDLOG_DATA),.data)
LISTEN ?= $(or $(BOARDLOG_LISTEN),127.0.0.1:8080)

# What `make test` runs: make test PACKAGES=./internal/domain/board/... TESTFLAGS='-run Undo'
PACKAGES ?= ./...
TESTFLAGS ?=

# Options for `make chaos`: make chaos FAULTS=6 SEED=1. With SEED=0, the test picks a seed.
FAULTS ?= 100
SEED ?= 0

# Where `make cluster` keeps its data and logs.
CLUSTER_DATA ?= .cluster

# Every module that has Go code.
MODULES := . bench examples/projection tools/validateproto

TOOLS := .tools/bin
BUF := $(TOOLS)/buf
GOLANGCI_LINT := $(TOOLS)/golangci-lint
PLUGINS := $(TOOLS)/protoc-gen-go
NATS_SERVER := $(TOOLS)/nats-server
VALIDATE_PROTO := .tools/proto/buf/validate/validate.proto

.PHONY: build run cluster chaos oldest-nats bench test lint generate check-generated
.DELETE_ON_ERROR:

build:
	go build -o bin/ ./cmd/boardlog

run: build
	@exec scripts/run.sh --data "$(DATA)" --listen "$(LISTEN)"

# Vet is off, because `make lint` runs it. GORACE stops the race detector from sleeping for a second at each exit.
test:
	@BOARDLOG_MONGOD="$$(scripts/mongod.sh)" && export BOARDLOG_MONGOD && \
		BOARDLOG_WEED="$$(scripts/seaweedfs.sh)" && export BOARDLOG_WEED && \
		set -x && GORACE=atexit_sleep_ms=0 GOFLAGS="$$GOFLAGS $$(scripts/race-flags.sh)" go test -vet=off $(TESTFLAGS) $(PACKAGES)

cluster: build $(NATS_SERVER)
	go build -tags cluster -o $(TOOLS)/cluster ./e2e/cluster/run
	@BOARDLOG_MONGOD="$$(scripts/mongod.sh)" && export BOARDLOG_MONGOD && \
		exec $(TOOLS)/cluster -data "$(CLUSTER_DATA)" -listen "$(LISTEN)"

chaos: build $(NATS_SERVER)
	@BOARDLOG_MONGOD="$$(scripts/mongod.sh)" && export BOARDLOG_MONGOD && \
		set -x && go test -vet=off -tags cluster -count=1 -timeout=$$(($(FAULTS) + 5))m -v ./e2e/chaos -faults=$(FAULTS) -seed=$(SEED) $(TESTFLAGS)

# The test builds the oldest supported version of NATS into .tools.
oldest-nats:
	@BOARDLOG_MONGOD="$$(scripts/mongod.sh)" && export BOARDLOG_MONGOD && \
		set -x && go test -vet=off -tags cluster -count=1 -v ./e2e -run OldestNATS

bench:
	cd bench && go run . $(BENCHFLAGS)

lint: $(GOLANGCI_LINT) $(BUF) $(VALIDATE_PROTO)
	$(BUF) lint
	$(BUF) format --diff --exit-code --exclude-path .tools/proto/buf
	for module in $(MODULES); do (cd $$module && "$(CURDIR)/$(GOLANGCI_LINT)" run --allow-serial-runners ./...) || exit; done

generate: $(BUF) $(PLUGINS) $(VALIDATE_PROTO)
	$(BUF) format --write --exclude-path .tools/proto/buf
	$(BUF) generate
	go test -vet=off ./cmd/boardlog -run TestCLIReferenceIsCurrent -update

check-generated: $(BUF) $(PLUGINS) $(VALIDATE_PROTO)
	scripts/check-generated.sh

$(BUF) $(GOLANGCI_LINT): scripts/install-tool.sh
	scripts/install-tool.sh $(@F)

# go build does not rewrite a binary that is up to date, so each rule touches its target to update the timestamp.
$(PLUGINS): go.mod go.sum
	go build -o $(TOOLS)/ tool
	@touch $@

$(TOOLS)/apidiff: Makefile
	GOBIN="$(CURDIR)/$(TOOLS)" go install golang.org/x/exp/cmd/apidiff@v0.0.0-20261113113407-e3970619a1a4
	@touch $@

$(NATS_SERVER): go.mod go.sum
	go build -o $@ github.com/nats-io/nats-server/v2
	@touch $@

$(VALIDATE_PROTO): tools/validateproto/go.mod tools/validateproto/main.go
	cd tools/validateproto && go run . ../../.tools/proto
