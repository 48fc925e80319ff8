package standalone

import (
	"context"
	"fmt"
)

// liveLogID is where a runner's checkpoint names the log of its live generation.
const liveLogID = "live.logId"

// CheckDatabase catches a mistyped database name. It fails if no projection has ever run in the
// database, while another on the same MongoDB has this log's documents. If it sees no such other
// database, this may be the first fill, so it only logs a warning.
func (r *Runner) CheckDatabase(ctx context.Context) error {
	used, err := r.documents.HasCheckpoints(ctx)
	if err != nil {
		return fmt.Errorf("read the database %q: %w", r.database, err)
	}
	if used {
		return nil
	}
	others, err := r.documents.OtherDatabases(ctx, liveLogID, r.logID)
	if err != nil {
		return fmt.Errorf("the database %q has no documents, and the search for one that has failed: %w", r.database, err)
	}
	if len(others) > 0 {
		return fmt.Errorf("the database %q has no documents, and this log's are in %q", r.database, others)
	}
	r.logger.Warn("this database has no documents yet; check that the servers use the same MongoDB and database",
		"database", r.database)
	return nil
}
