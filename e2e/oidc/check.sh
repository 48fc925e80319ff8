#!/bin/sh
# Signs in through the real oidc-provider package. Needs Go, Node and npm.
set -eu
cd "$(dirname "$0")"
npm ci --ignore-scripts
# With -race, it shares the build cache of `make test`.
go test -race -vet=off -count=1 -tags oidc .
