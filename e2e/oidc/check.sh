#!/bin/sh
# Signs in through the real oidc-provider package. Needs Go, Node and npm.
set -eu
cd "$(dirname "$0")"
npm ci --ignore-scripts
# With these flags, it shares the build cache of `make test`.
GOFLAGS="${GOFLAGS:-} $(../../scripts/race-flags.sh)" go test -vet=off -count=1 -tags oidc .
