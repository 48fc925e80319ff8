#!/bin/sh
# Runs nats-server with the given arguments. After one failed write, NATS refuses all writes until it is
# restarted. This script restarts it once its store is writable again. A server that is only starting, catching
# up or without a quorum is left alone. If the server exits for another reason, the script exits too.
#
# The script reads NATS_STORE and NATS_MONITOR, as single.conf does, and needs nc.
set -u

# NATS allows quotes around a variable's value.
store=${NATS_STORE#\"}
store=${store%\"}
port=${NATS_MONITOR##*:}

# This uses nc, because the error is in the body of a 503 response, which BusyBox's wget would discard.
health() {
	printf 'GET /healthz?details=true HTTP/1.0\r\n\r\n' | nc -w 5 127.0.0.1 "$port" 2>/dev/null
}

# The last two messages appear after a failure has made JetStream shut itself down.
has_failed() {
	health | grep -Eq 'write error|meta layer apply error|meta layer is not running|JetStream not enabled'
}

# Tests that there is room for two of NATS's 8 MB blocks, so that NATS doesn't fail again just after a restart.
store_works() {
	dd if=/dev/zero of="$store/.watchdog" bs=1048576 count=16 conv=fsync 2>/dev/null
	written=$?
	rm -f "$store/.watchdog"
	return "$written"
}

stop_when_restart_helps() {
	sleep "$delay"
	until has_failed && store_works; do
		sleep 1
	done
	echo "watchdog: NATS has failed a write, and $store works again; restarting it" >&2
	kill -ALRM $$
	kill "$server"
	sleep 30
	kill -KILL "$server"
}

server='' stopping='' delay=1
trap 'stopping=yes; kill "$server" 2>/dev/null' TERM INT
trap 'kill -HUP "$server"' HUP
trap 'kill -USR2 "$server"' USR2
trap 'restarting=yes' ALRM
# Ignore SIGXFSZ, so that a write beyond the file size limit fails instead of killing the process.
trap '' XFSZ

while [ -z "$stopping" ]; do
	restarting='' started=$(date +%s)
	nats-server "$@" &
	server=$!
	[ -z "$stopping" ] || kill "$server"
	stop_when_restart_helps &
	watcher=$!

	# A trapped signal ends `wait` early, so wait again until the server has exited.
	while wait "$server"; status=$?; kill -0 "$server" 2>/dev/null; do :; done
	kill -KILL "$watcher" 2>/dev/null
	wait "$watcher" 2>/dev/null
	[ -n "$restarting" ] || exit "$status"

	# If the server fails again soon after a restart, wait longer before the next restart.
	if [ $(($(date +%s) - started)) -gt $((delay + 5)) ]; then
		delay=1
	elif [ "$delay" -lt 60 ]; then
		delay=$((delay * 2))
	fi
done
