package verify

import (
	"context"
	"slices"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
)

// repairHistory repairs what it can, checks again, and marks the differences that have gone.
func (v *verification) repairHistory(ctx context.Context, checked *findings) error {
	key, differences := checked.key, checked.differences
	if checked.unpurged != nil {
		if err := v.target.Log.Purge(ctx, key, *checked.unpurged); err != nil {
			return err
		}
	}
	if slices.ContainsFunc(differences, func(d *boardlogv1.Difference) bool {
		return d.GetKind() == kindSnapshot
	}) {
		if err := v.target.Log.DeleteSnapshots(ctx, key); err != nil {
			return err
		}
		v.target.ResetCaches()
	}
	for _, p := range v.target.Projections {
		if slices.ContainsFunc(differences, func(d *boardlogv1.Difference) bool { return d.GetProjection() == p.Name }) {
			if err := p.Redo(ctx, key); err != nil {
				return err
			}
		}
	}
	again, err := v.checkAgain(ctx, key)
	if err != nil {
		return err
	}
	// A difference counts as repaired only if its whole part is clean now: its projection, the log, or the
	// snapshots. Looking for the same document again would not do, since a parked board's documents are not
	// compared.
	left := map[string]bool{}
	part := func(d *boardlogv1.Difference) string {
		if d.GetProjection() != "" {
			return d.GetProjection()
		}
		return d.GetKind().String()
	}
	for _, difference := range again.differences {
		left[part(difference)] = true
	}
	for _, difference := range differences {
		checkedAgain := !again.broken && (difference.GetProjection() == "" || v.unreachable == nil)
		difference.Repaired = checkedAgain && !left[part(difference)]
	}
	return nil
}
