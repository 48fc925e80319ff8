#!/bin/sh
# Prints the absolute path of SeaweedFS's weed, the S3 server that the tests use, or fails with the cause.
# It uses the first of these that works:
#
#   1. BOARDLOG_WEED, or the weed on PATH
#   2. the one that an earlier run put under .tools/seaweedfs
#   3. conda-forge's, installed there with micromamba, mamba or conda
set -eu

series=4
home=$(cd "$(dirname "$0")/.." && pwd)/.tools/seaweedfs

say() { echo "seaweedfs: $*" >&2; }
runs() { "$1" version >/dev/null 2>&1; }

# answer PROGRAM prints the program's absolute path and ends the script.
answer() {
	path=$(command -v "$1")
	case $path in
	/*) echo "$path" ;;
	*) echo "$PWD/$path" ;;
	esac
	exit 0
}

if [ -n "${BOARDLOG_WEED:-}" ]; then
	runs "$BOARDLOG_WEED" && answer "$BOARDLOG_WEED"
	say "BOARDLOG_WEED is $BOARDLOG_WEED, which does not run: correct it or unset it"
	exit 1
fi

for program in weed "$home/conda/bin/weed"; do
	runs "$program" && answer "$program"
done

for installer in micromamba mamba conda; do
	command -v "$installer" >/dev/null 2>&1 || continue
	say "installing SeaweedFS $series from conda-forge with $installer, into $home/conda"
	rm -rf "$home/conda"
	"$installer" create --yes --quiet --prefix "$home/conda" --override-channels --channel conda-forge "seaweedfs=$series" >&2 &&
		runs "$home/conda/bin/weed" && answer "$home/conda/bin/weed"
	rm -rf "$home/conda"
	say "$installer could not install a weed that runs here"
done

say "none could be found or fetched: install micromamba, or install SeaweedFS $series and put weed on PATH"
exit 1
