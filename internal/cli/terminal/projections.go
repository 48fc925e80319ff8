package terminal

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"time"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
)

// Projections returns a table of projections, and under it their jobs and their parked boards.
func Projections(all []*boardlogv1.Projection) string {
	var (
		rows  [][]string
		notes strings.Builder
	)
	for _, projection := range all {
		name, live := Clean(projection.GetName()), projection.GetLive()
		rows = append(rows, []string{
			name, strconv.Itoa(int(projection.GetVersion())), cmp.Or(live.GetId(), "none yet"), describeLag(live),
			strconv.Itoa(int(live.GetParkedCount())), cmp.Or(projection.GetLeaseHolder(), "nobody"),
		})
		if building := projection.GetBuilding(); building != nil {
			fmt.Fprintf(&notes, "%s: %s %s, %s to go%s\n", name, describeJob(projection.GetJob()), Clean(building.GetId()),
				Count(building.GetLag(), "commit"), describeThrottle(projection.GetJob()))
		}
		if previous := projection.GetPrevious(); previous != nil {
			fmt.Fprintf(
				&notes,
				"%s: can revert to %s until %s\n",
				name,
				Clean(previous.GetId()),
				Time(projection.GetPreviousKeptUntil(), time.UTC),
			)
		}
		for _, parked := range live.GetParked() {
			fmt.Fprintf(&notes, "%s: %s\n", name, describeParked(parked))
		}
	}
	table := Table([]string{"NAME", "VERSION", "GENERATION", "LAG", "PARKED", "LEASE"}, rows)
	if notes.Len() == 0 {
		return table
	}
	return table + "\n" + notes.String()
}

// Retries returns a line for each retry of a parked board.
func Retries(retries []*boardlogv1.Retry) string {
	var lines strings.Builder
	for _, retry := range retries {
		outcome := describeParked(retry.GetBoard())
		if retry.GetMended() {
			outcome = describeOwner(retry.GetBoard()) + " is no longer parked"
		}
		fmt.Fprintf(&lines, "%s: %s\n", Clean(retry.GetProjection()), outcome)
	}
	return cmp.Or(lines.String(), "No board is parked.\n")
}

func describeLag(generation *boardlogv1.Generation) string {
	switch {
	case generation == nil:
		return ""
	case generation.GetLag() == 0:
		return "none"
	}
	return fmt.Sprintf("%s, %.1f s", Count(generation.GetLag(), "commit"), generation.GetLagSeconds())
}

func describeJob(job *boardlogv1.RebuildJob) string {
	switch {
	case job.GetRevert():
		return "reverting to"
	case job.GetNoSwitch():
		return "filling, only to compare,"
	}
	return "filling"
}

func describeThrottle(job *boardlogv1.RebuildJob) string {
	if job.GetMaxEventsPerSecond() == 0 {
		return ""
	}
	return fmt.Sprintf(", at up to %s a second", Count(job.GetMaxEventsPerSecond(), "event"))
}

// owned is a message that belongs to a board or to a workspace.
type owned interface {
	GetBoardId() string
	GetWorkspaceId() string
}

func describeOwner(of owned) string {
	if of.GetWorkspaceId() != "" {
		return "workspace " + Clean(of.GetWorkspaceId())
	}
	return "board " + Clean(of.GetBoardId())
}

func describeParked(parked *boardlogv1.ParkedBoard) string {
	return fmt.Sprintf("%s is parked at event %d: %s", describeOwner(parked), parked.GetSeq(), Clean(parked.GetCause()))
}

func describeDifference(difference *boardlogv1.Difference) string {
	var subject string
	switch difference.GetKind() {
	case boardlogv1.DifferenceKind_DIFFERENCE_KIND_LOG:
		subject = cmp.Or(difference.GetId(), "log of "+describeOwner(difference))
	case boardlogv1.DifferenceKind_DIFFERENCE_KIND_SNAPSHOT:
		subject = "snapshot " + difference.GetId() + " of " + describeOwner(difference)
	case boardlogv1.DifferenceKind_DIFFERENCE_KIND_FILE:
		subject = "file " + difference.GetId() + " of " + describeOwner(difference)
	case boardlogv1.DifferenceKind_DIFFERENCE_KIND_DOCUMENT:
		subject = difference.GetProjection() + " document " + difference.GetId()
	default:
		subject = difference.GetProjection() + " of " + describeOwner(difference)
	}
	line := Clean(subject + ": " + difference.GetDetail())
	if difference.GetRepaired() {
		line += " (repaired)"
	}
	return line
}
