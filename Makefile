# Where `make run` keeps its data and listens: make run DATA=/tmp/boards LISTEN=127.0.0.1:0
DATA ?= $(or $(BOARDLOG_DATA),.data)
LISTEN ?= $(or $(BOARDLOG_LISTEN),127.0.0.1:8080)

# What `make test` runs: make test PACKAGES=./internal/board/... TESTFLAGS='-run Undo'
PACKAGES ?= ./...
TESTFLAGS ?=

TOOLS := .tools/bin
BUF := $(TOOLS)/buf
GOLANGCI_LINT := $(TOOLS)/golangci-lint
PLUGINS := $(TOOLS)/protoc-gen-go
VALIDATE_PROTO := .tools/proto/buf/validate/validate.proto

.PHONY: build run test lint generate check-generated
.DELETE_ON_ERROR:

build:
	go build -o bin/ ./cmd/boardlog

run: build
	@scripts/run.sh --data "$(DATA)" --listen "$(LISTEN)"

test:
	@BOARDLOG_MONGOD="$$(scripts/mongod.sh)" && export BOARDLOG_MONGOD && \
		set -x && go test -race $(TESTFLAGS) $(PACKAGES)

lint: $(GOLANGCI_LINT) $(BUF) $(VALIDATE_PROTO)
	$(BUF) lint
	$(BUF) format --diff --exit-code --exclude-path .tools/proto/buf
	$(GOLANGCI_LINT) run --allow-serial-runners ./...
	cd tools/buf && ../../$(GOLANGCI_LINT) run --allow-serial-runners ./...

generate: $(BUF) $(PLUGINS) $(VALIDATE_PROTO)
	$(BUF) format --write --exclude-path .tools/proto/buf
	$(BUF) generate

check-generated: $(BUF) $(PLUGINS) $(VALIDATE_PROTO)
	scripts/check-generated.sh

# go build leaves a current binary untouched, hence each touch.
$(BUF): tools/buf/go.mod tools/buf/go.sum
	cd tools/buf && go build -o ../../$(TOOLS)/ tool
	@touch $@

$(GOLANGCI_LINT): tools/lint/go.mod tools/lint/go.sum
	cd tools/lint && go build -o ../../$(TOOLS)/ tool
	@touch $@

$(PLUGINS): go.mod go.sum
	go build -o $(TOOLS)/ tool
	@touch $@

$(VALIDATE_PROTO): tools/buf/go.mod tools/buf/validateproto/main.go
	cd tools/buf && go run ./validateproto ../../.tools/proto
