#!/bin/sh
# Fails if the .proto files of the API or of the stored formats break what the baseline has.
# With --refresh, the baseline then takes in what has been added. With --replace, it is written
# without that check, which is only for before the first release.
set -eu
cd "$(dirname "$0")/.."

case "${1:-}" in
'' | --refresh | --replace) ;;
*)
	echo "usage: $0 [--refresh | --replace]" >&2
	exit 2
	;;
esac

baseline=migrations-free/baseline.binpb
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

make --silent .tools/bin/buf .tools/proto/buf/validate/validate.proto
.tools/bin/buf build --exclude-source-info --exclude-path .tools/proto/buf --output "$scratch/present.binpb"
if [ "${1:-}" != --replace ]; then
	.tools/bin/buf breaking "$scratch/present.binpb" --against "$baseline" --exclude-imports \
		--config '{"version": "v2", "breaking": {"use": ["FILE"]}}'
fi
if [ -n "${1:-}" ]; then
	cp "$scratch/present.binpb" "$baseline"
fi
