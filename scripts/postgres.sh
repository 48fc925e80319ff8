#!/bin/sh
# Prints the directory that holds PostgreSQL's programs, or fails with the cause. Only the benchmarks use it.
# It uses the first of these that works:
#
#   1. the directory in BOARDLOG_POSTGRES
#   2. the one that an earlier run put under .tools/postgres
#   3. conda-forge's, installed there with micromamba, mamba or conda
set -eu

series=18
home=$(cd "$(dirname "$0")/.." && pwd)/.tools/postgres

say() { echo "postgres: $*" >&2; }
runs() { "$1/postgres" --version >/dev/null 2>&1 && "$1/initdb" --version >/dev/null 2>&1; }

# answer DIRECTORY prints the directory's absolute path and ends the script.
answer() {
	cd "$1" && pwd
	exit 0
}

if [ -n "${BOARDLOG_POSTGRES:-}" ]; then
	runs "$BOARDLOG_POSTGRES" && answer "$BOARDLOG_POSTGRES"
	say "BOARDLOG_POSTGRES is $BOARDLOG_POSTGRES, which has no postgres and initdb that run: correct it or unset it"
	exit 1
fi

runs "$home/bin" && answer "$home/bin"

for installer in micromamba mamba conda; do
	command -v "$installer" >/dev/null 2>&1 || continue
	say "installing PostgreSQL $series from conda-forge with $installer, into $home"
	rm -rf "$home"
	"$installer" create --yes --quiet --prefix "$home" --override-channels --channel conda-forge "postgresql=$series" >&2 &&
		runs "$home/bin" && answer "$home/bin"
	rm -rf "$home"
	say "$installer could not install a PostgreSQL that runs here"
done

say "none could be found or fetched: install PostgreSQL $series, and name its bin directory in BOARDLOG_POSTGRES"
exit 1
