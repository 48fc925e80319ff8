#!/bin/sh
# Builds each commit in releases.txt from git history, and fails if this build breaks its Go API, its
# command line, its SDKs or its data. Needs Go, make, Node 20 and a clone with its history.
set -eu
cd "$(dirname "$0")/.."
root=$PWD
module=$(go list -m)

# Public packages, as in docs/reference/compatibility.md. If only part of a package is public, its public names
# follow a colon.
public='
api
api/boardlog/v1
api/boardlog/v1/boardlogv1connect
client
services
projections
projections/projectiontest
projections/standalone
projections/store:Write|Update|Document|Index|Query|Condition|Op|Plan|ErrBadQuery
projections/runner:Read|Runner
'
# The manual says that these interfaces may gain methods. A streaming method has different signatures in a
# service's client and handler, so after one is added the two interfaces no longer implement each other.
allowed='^- ([A-Za-z]+Service(Client|Handler)|State)\.[A-Za-z]+: added$|: no longer implements [A-Za-z]+Service(Client|Handler)$'

check_go_api() {
	for entry in $public; do
		package=$module/${entry%%:*}
		names='.*'
		case $entry in *:*) names=${entry#*:} ;; esac
		(cd "$1" && "$root/.tools/bin/apidiff" -w api.export "$package")
		changes=$(.tools/bin/apidiff -incompatible "$1/api.export" "$package")
		# A changed constant always counts as a break, even in a package that is only partly public.
		if printf '%s\n' "$changes" | grep -E "^- \(?\*?($names)\b|: value changed" | grep -Ev "$allowed"; then
			echo "these changes to $package break programs written against $(basename "$1")" >&2
			return 1
		fi
	done
}

make --silent build .tools/bin/apidiff
BOARDLOG_MONGOD=$(scripts/mongod.sh)
export BOARDLOG_MONGOD

# This binary simulates a later build, in which some boards need a higher format level.
echo '{"Replace": {"cmd/boardlog/future.go": "e2e/release/testdata/future/main.go"}}' >.tools/future.json
go build -overlay .tools/future.json -o bin/boardlog-future ./cmd/boardlog

for commit in $(cut -d ' ' -f 1 migrations-free/releases.txt); do
	release=$root/.tools/releases/$commit
	git cat-file -e "$commit" || {
		echo "the release $commit is not in this clone: run 'git fetch --unshallow'" >&2
		exit 1
	}
	rm -rf "$release"
	mkdir -p "$release"
	git archive "$commit" | tar -x -C "$release"
	cp -R e2e/release/testdata/sdk "$release/cmd/sdk"
	go -C "$release" build -o bin/ ./cmd/boardlog ./cmd/sdk

	check_go_api "$release"
	go test -vet=off -count=1 -tags release ./e2e/release -released="$release/bin" -present="$root/bin"
	(cd "$release/web" && npm ci --silent && npm run -s build:sdk && BOARDLOG_BIN=$root/bin/boardlog npm run -s test:sdk)
done
