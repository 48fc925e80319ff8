#!/bin/sh
# Puts the pinned version of buf or golangci-lint into .tools/bin. It uses conda-forge's build if micromamba can
# fetch it. Otherwise it compiles the tool, which takes minutes.
set -eu
tools=$(cd "$(dirname "$0")/.." && pwd)/.tools

case ${1:-} in
buf) version=1.66.0 package=github.com/bufbuild/buf/cmd/buf ;;
golangci-lint) version=2.12.2 package=github.com/golangci/golangci-lint/v2/cmd/golangci-lint ;;
*)
	echo "usage: $0 buf | golangci-lint" >&2
	exit 2
	;;
esac

mkdir -p "$tools/bin"
rm -rf "$tools/bin/$1" "$tools/conda/$1"
if command -v micromamba >/dev/null &&
	micromamba create --yes --quiet --prefix "$tools/conda/$1" --override-channels --channel conda-forge "$1=$version"; then
	cp "$tools/conda/$1/bin/$1" "$tools/bin/"
	rm -rf "$tools/conda/$1"
else
	GOFLAGS='' GOBIN=$tools/bin go install "$package@v$version"
fi
