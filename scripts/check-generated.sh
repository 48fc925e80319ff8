#!/bin/sh
# Fails unless the generated Go code and reference pages match the .proto files exactly. It changes no files.
# The command line's reference page is checked by a test in cmd/boardlog.
set -eu
cd "$(dirname "$0")/.."

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
mkdir "$scratch/present"

.tools/bin/buf generate --output "$scratch/expected"
{
	find api internal -name '*.pb.go' -o -name '*.connect.go' -o -name '*.gen.go'
	grep -rl '^> Generated from the ..proto. files' docs
} | tar -cf - -T - | tar -xf - -C "$scratch/present"

if ! (cd "$scratch" && diff -rq present expected); then
	echo "Generated files are stale: run 'make generate', and delete any file that is only in 'present'." >&2
	exit 1
fi
