#!/bin/sh
# Runs every check that a change to web/ or to the API must pass. Needs Go, make, Node 20, Chromium and Firefox.
# It changes no tracked file.
set -eu
cd "$(dirname "$0")"

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

same() {
	diff -rq "$1" "$2" || {
		echo "$1 is stale: run 'npm ci && npm run build' in web/, and commit the result." >&2
		exit 1
	}
}

npm ci
npm ci --prefix ../e2e/oidc --ignore-scripts
make -s -C .. build .tools/bin/buf .tools/proto/buf/validate/validate.proto

npm run -s generate -- --output "$scratch"
same src/gen "$scratch/web/src/gen"
npm run -s build:sdk
npm run -s lint
npm run -s build:page -- --outDir "$scratch/page" --logLevel warn
same ../internal/server/page/build "$scratch/page"

npm run -s test:sdk
npm run -s test:page
npm run -s test:firefox
