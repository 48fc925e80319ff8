package eventlog

import "github.com/boardlog/boardlog/internal/storage/natsconn"

// names are an installation's streams, and the prefixes of their subjects.
type names struct {
	log, snapshots, heads                 string
	logPrefix, snapshotPrefix, headPrefix string
}

// Each stream's share of the size limit, and whether it is disposable. The other stores get the rest.
var (
	logUse      = natsconn.Use{Percent: 70}
	snapshotUse = natsconn.Use{Percent: 19, Disposable: true}
	headsUse    = natsconn.Use{Percent: 2, Disposable: true}
)

func namesIn(conn *natsconn.Conn) names {
	return names{
		log: conn.StreamName("BOARDLOG"), logPrefix: conn.Subject("boardlog.log."),
		snapshots: conn.StreamName("BOARDLOG_SNAPSHOTS"), snapshotPrefix: conn.Subject("boardlog.snapshot."),
		heads: conn.StreamName("BOARDLOG_HEADS"), headPrefix: conn.Subject("boardlog.head."),
	}
}

func (n names) subject(key Key) string { return n.logPrefix + string(key) }
