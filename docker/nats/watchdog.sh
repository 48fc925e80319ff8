#!/bin/sh
# Runs nats-server with these arguments. After one failed write, NATS refuses all writes until it is
# restarted, so this restarts it once its store takes writes again. A server that is only starting,
# catching up or without a quorum is left alone. If the server ends for another reason, so does this.
#
# It reads NATS_STORE and NATS_MONITOR, as single.conf does, and needs nc.
set -u

# NATS allows quotes around a variable's value.
store=${NATS_STORE#\"}
store=${store%\"}
port=${NATS_MONITOR##*:}

# The error is in the body of a 503, which BusyBox's wget would discard.
health() {
	printf 'GET /healthz?details=true HTTP/1.0\r\n\r\n' | nc -w 5 127.0.0.1 "$port" 2>/dev/null
}

# The last two are what remains of a failure that made JetStream shut itself down.
has_failed() {
	health | grep -Eq 'write error|meta layer apply error|meta layer is not running|JetStream not enabled'
}

# It asks for room for two of NATS's 8 MB blocks, so that a restart doesn't fail again at once.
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
# Under a limit on file sizes, a write should fail and not end the writer.
trap '' XFSZ

while [ -z "$stopping" ]; do
	restarting='' started=$(date +%s)
	nats-server "$@" &
	server=$!
	[ -z "$stopping" ] || kill "$server"
	stop_when_restart_helps &
	watcher=$!

	# A trapped signal ends a wait early.
	while wait "$server"; status=$?; kill -0 "$server" 2>/dev/null; do :; done
	kill -KILL "$watcher" 2>/dev/null
	wait "$watcher" 2>/dev/null
	[ -n "$restarting" ] || exit "$status"

	# Restarts that don't help come less and less often.
	if [ $(($(date +%s) - started)) -gt $((delay + 5)) ]; then
		delay=1
	elif [ "$delay" -lt 60 ]; then
		delay=$((delay * 2))
	fi
done
