#!/bin/sh
# Prints the absolute path of a working mongod, or fails with the cause. It uses the first of these that works:
#
#   1. BOARDLOG_MONGOD, or the mongod on PATH
#   2. the one that an earlier run put under .tools/mongod
#   3. conda-forge's, installed there with micromamba, mamba or conda
#   4. MongoDB's own archive, checked against its published SHA-256
#
# MONGODB_MIRROR replaces the download site. MONGODB_PLATFORM, such as ubuntu2404, picks the Linux build.
set -eu

series=8.0
archive_version=8.0.17
mirror=${MONGODB_MIRROR:-https://fastdl.mongodb.org}
home=$(cd "$(dirname "$0")/.." && pwd)/.tools/mongod

say() { echo "mongod: $*" >&2; }
have() { command -v "$1" >/dev/null 2>&1; }
runs() { "$1" --version >/dev/null 2>&1; }

# answer PROGRAM prints the program's absolute path and ends the script.
answer() {
	path=$(command -v "$1")
	case $path in
	/*) echo "$path" ;;
	*) echo "$PWD/$path" ;;
	esac
	exit 0
}

install_with() {
	say "installing MongoDB $series from conda-forge with $1, into $home/conda"
	rm -rf "$home/conda"
	"$1" create --yes --quiet --prefix "$home/conda" --override-channels --channel conda-forge "mongodb=$series" >&2 &&
		runs "$home/conda/bin/mongod" && return
	rm -rf "$home/conda"
	say "$1 could not install a mongod that runs here"
	return 1
}

linux_platform() {
	# shellcheck source=/dev/null
	[ -r /etc/os-release ] && . /etc/os-release
	case "${ID:-}-${VERSION_ID:-}" in
	ubuntu-20.*) echo ubuntu2004 ;;
	ubuntu-22.*) echo ubuntu2204 ;;
	ubuntu-*) echo ubuntu2404 ;;
	debian-*) [ "$(uname -m)" = x86_64 ] && echo debian12 || echo ubuntu2204 ;;
	rhel-8* | rocky-8* | almalinux-8*) echo rhel8 ;;
	rhel-* | rocky-* | almalinux-* | centos-* | fedora-*) echo rhel93 ;;
	amzn-*) echo amazon2023 ;;
	*) echo ubuntu2204 ;; # Needs only glibc, OpenSSL 3 and libcurl.
	esac
}

archive_path() {
	case $(uname -s) in
	Linux) echo "linux/mongodb-linux-$(uname -m)-${MONGODB_PLATFORM:-$(linux_platform)}-$archive_version.tgz" ;;
	Darwin) echo "osx/mongodb-macos-$(uname -m)-$archive_version.tgz" ;;
	*) say "MongoDB has no archive for $(uname -s)" && return 1 ;;
	esac
}

fetch() {
	curl --fail --silent --show-error --location --connect-timeout 15 --speed-limit 1000 --speed-time 60 --output "$2" "$1" && return
	say "could not download $1"
	return 1
}

sha256() {
	if have sha256sum; then sha256sum; else shasum -a 256; fi <"$1" | cut -d ' ' -f 1
}

# The download is moved into place only after its checksum matches and mongod runs. An interrupted run therefore
# leaves no broken mongod.
install_archive() {
	have curl || { say "curl is needed to download MongoDB" && return 1; }
	url=$mirror/$(archive_path) || return 1
	mkdir -p "$home" && scratch=$(mktemp -d "$home/download.XXXXXX") || return 1
	trap 'rm -rf "$scratch"' EXIT
	trap 'exit 130' INT TERM
	say "downloading $url"
	fetch "$url.sha256" "$scratch/sum" && fetch "$url" "$scratch/archive.tgz" || return 1
	published=$(cut -d ' ' -f 1 "$scratch/sum")
	actual=$(sha256 "$scratch/archive.tgz")
	if [ -z "$actual" ] || [ "$actual" != "$published" ]; then
		say "the archive's SHA-256 is $actual, not the published one, so it was thrown away"
		return 1
	fi
	mkdir "$scratch/files" && tar -xzf "$scratch/archive.tgz" -C "$scratch/files" --strip-components 1 || return 1
	if ! "$scratch/files/bin/mongod" --version >/dev/null; then
		say "the archive's mongod does not run here; MONGODB_PLATFORM picks another build"
		return 1
	fi
	rm -rf "$home/archive" && mv "$scratch/files" "$home/archive"
}

if [ -n "${BOARDLOG_MONGOD:-}" ]; then
	runs "$BOARDLOG_MONGOD" && answer "$BOARDLOG_MONGOD"
	say "BOARDLOG_MONGOD is $BOARDLOG_MONGOD, which does not run: correct it or unset it"
	exit 1
fi

for program in mongod "$home/conda/bin/mongod" "$home/archive/bin/mongod"; do
	runs "$program" && answer "$program"
done

for installer in micromamba mamba conda; do
	have "$installer" && install_with "$installer" && answer "$home/conda/bin/mongod"
done

install_archive && answer "$home/archive/bin/mongod"

say "none could be found or fetched: install MongoDB $series, and put mongod on PATH or name it in BOARDLOG_MONGOD"
exit 1
