package store

// DefaultDatabase returns the database of an installation that names none. Each NATS namespace has
// its own, since two logs would keep rebuilding each other's documents.
func DefaultDatabase(natsNamespace string) string {
	if natsNamespace == "" {
		return "boardlog"
	}
	return "boardlog_" + natsNamespace
}
