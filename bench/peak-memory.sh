#!/bin/bash
# Prints a server's peak resident memory under one user's parallel calls on boards of 20 MiB.
# It needs Linux and curl. Each case gets a freshly started server.
#
#   bench/peak-memory.sh BINARY [CASE...]
#
# The cases are idle, same-past, many-pasts, diffs, copies, cold-boards and history.
# Set DATA to a directory to keep the boards for another run.
set -euo pipefail

binary=$1
shift
scratch=$(mktemp -d)
boards=${DATA:-$scratch/boards}
server=
trap '[ -z "$server" ] || stop; rm -rf "$scratch"' EXIT

field() { sed -E "s/.*\"$1\": ?\"([^\"]*)\".*/\1/"; }

start() {
	rm -f "$1/connection.json"
	"$binary" serve --data "$1" --listen 127.0.0.1:0 --mongo local --cache-mib 64 >"$scratch/log" 2>&1 &
	server=$!
	until [ -s "$1/connection.json" ]; do
		kill -0 "$server" || { cat "$scratch/log" >&2; exit 1; }
		sleep 0.2
	done
	url=$(field url <"$1/connection.json")
}

stop() {
	kill "$server" && wait "$server" || true
	server=
}

# call METHOD [CURL OPTION...] sends its standard input as the request.
call() {
	curl -sS --noproxy '*' --max-time 120 "$url/boardlog.v1.$1" -H "Authorization: Bearer $token" \
		-H 'Content-Type: application/json' --data-binary @- "${@:2}"
}

# Board b0 has 350 cards with descriptions of 60,000 characters, and b1 to b31 are copies of it.
# Board h has one card, whose description has 60 versions of that size.
make_boards() {
	start "$boards"
	token=$(field token <"$boards/connection.json")
	token=$(call UserService/CreateUser --fail <<<'{"name":"user"}' | field token)
	submit() { call BoardService/Submit --fail -o /dev/null <<<"{\"boardId\":\"$1\",\"commands\":[$2]}"; }
	for board in h b0; do
		submit $board '{"createBoard":{"name":"Board"}},{"createList":{"listId":"l","name":"List"}}'
	done
	text=$(printf 'Some text. %.0s' $(seq 5455))
	submit h '{"createCard":{"cardId":"c","listId":"l","title":"Card"}}'
	for i in $(seq 60); do
		submit h "{\"editDescription\":{\"cardId\":\"c\",\"text\":\"$i $text\"}}"
	done
	for _ in $(seq 350); do
		submit b0 "{\"createCard\":{\"listId\":\"l\",\"title\":\"Card\",\"description\":\"$text\"}}"
	done
	for i in $(seq 31); do
		call BoardService/CopyBoard --fail -o /dev/null <<<"{\"boardId\":\"b0\",\"newBoardId\":\"b$i\"}"
	done
	# The projectors must have nothing left to do when a case starts.
	position=$(call BoardService/Submit --fail <<<'{"boardId":"b31","commands":[{"createList":{"name":"Last"}}]}' | field position)
	for query in SearchCards ListActivity CountEvents; do
		call "QueryService/$query" --fail --retry 60 --retry-delay 1 -o "$scratch/answer" \
			<<<"{\"boardId\":\"b31\",\"minPosition\":\"$position\"}"
	done
	stop
	echo "$token" >"$boards/token"
}

# flood COUNT METHOD REQUEST makes COUNT calls in parallel. In the request, %N becomes the call's number, and %S
# becomes the seq of a recent event, which differs for each call.
flood() {
	for i in $(seq 0 $(($1 - 1))); do
		request=${3//%N/$i}
		call "$2" -o /dev/null -w '%{http_code}\n' <<<"${request//%S/$((351 - i))}" &
	done | sort | uniq -c | xargs printf '%s x HTTP %s  '
}

[ -s "$boards/token" ] || { mkdir -p "$boards" && make_boards; }
token=$(cat "$boards/token")
[ $# -gt 0 ] || set -- idle same-past many-pasts diffs copies cold-boards history
for name; do
	cp -a "$boards" "$scratch/run"
	start "$scratch/run"
	SECONDS=0
	case $name in
	idle) answers=$(flood 1 ReplayService/GetBoard '{"boardId":"b0"}') ;;
	same-past) answers=$(flood 64 ReplayService/GetBoard '{"boardId":"b0","atSeq":351}') ;;
	many-pasts) answers=$(flood 64 ReplayService/GetBoard '{"boardId":"b0","atSeq":%S}') ;;
	diffs) answers=$(flood 64 ReplayService/DiffBoard '{"boardId":"b0","fromSeq":%S,"toSeq":280}') ;;
	copies) answers=$(flood 16 BoardService/CopyBoard '{"boardId":"b0"}') ;;
	cold-boards) answers=$(flood 32 ReplayService/GetBoard '{"boardId":"b%N"}') ;;
	history) answers=$(flood 64 QueryService/ListDescriptionVersions '{"boardId":"h","cardId":"c"}') ;;
	*) echo "there is no case $name" >&2 && exit 2 ;;
	esac
	printf '%-12s %5d MiB %4d s  %s\n' "$name" "$(awk '/VmHWM/ {print int($2 / 1024)}' "/proc/$server/status")" "$SECONDS" "$answers"
	stop
	rm -rf "$scratch/run"
done
