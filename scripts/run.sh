#!/bin/sh
# Starts bin/boardlog with the sample board, on a real MongoDB if one can be found or fetched.
# Run it from the top of the repository. Its arguments go to `boardlog serve`.
set -eu

if [ "${BOARDLOG_MONGO:-local}" = local ]; then
	if BOARDLOG_MONGOD=$(scripts/mongod.sh); then
		export BOARDLOG_MONGOD
	else
		echo "Running without MongoDB: documents are kept in memory, and refilled from the log at each start." >&2
		export BOARDLOG_MONGO=memory
	fi
fi

exec bin/boardlog serve --sample "$@"
