#!/bin/sh
# Fails if the .proto files of the API or of the stored formats are incompatible with the baseline.
# With --refresh, the baseline is updated after the check passes.
set -eu
cd "$(dirname "$0")/.."

case "${1:-}" in
'' | --refresh) ;;
*)
	echo "usage: $0 [--refresh]" >&2
	exit 2
	;;
esac

baseline=migrations-free/baseline.binpb
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

make --silent .tools/bin/buf .tools/proto/buf/validate/validate.proto
.tools/bin/buf build --exclude-source-info --exclude-path .tools/proto/buf --output "$scratch/present.binpb"
.tools/bin/buf breaking "$scratch/present.binpb" --against "$baseline" --exclude-imports \
	--config '{"version": "v2", "breaking": {"use": ["FILE"]}}'
if [ -n "${1:-}" ]; then
	cp "$scratch/present.binpb" "$baseline"
fi
