package verify

import (
	"context"
	"slices"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/storage/eventlog"
	"github.com/boardlog/boardlog/projections/internal/checkpoint"
	"github.com/boardlog/boardlog/projections/internal/compare"
	"github.com/boardlog/boardlog/projections/internal/failure"
	"github.com/boardlog/boardlog/projections/internal/scan"
	"github.com/boardlog/boardlog/projections/store"
)

// orphans reports the documents that belong to no board or workspace. Only a rebuild is sure to remove them.
func (v *verification) orphans(ctx context.Context, p Projection, live *checkpoint.Generation, keys []eventlog.Key) error {
	found, err := v.findOrphans(ctx, p.Name, v.target.Store.Collection(live.Collection), keys)
	if err != nil {
		return failure.Unavailable(ctx, err)
	}
	if v.repair && len(found) > 0 {
		switched := false
		if err := p.Rebuild(ctx, func(progress *boardlogv1.RebuildResponse) error {
			switched = progress.GetDone() && !progress.GetCancelled()
			return v.send(nil)
		}); err != nil {
			return err
		}
		for _, difference := range found {
			difference.Repaired = switched
		}
	}
	return v.send(found)
}

func (v *verification) findOrphans(
	ctx context.Context, projection string, documents store.Collection, keys []eventlog.Key,
) ([]*boardlogv1.Difference, error) {
	var orphans []*boardlogv1.Difference
	note := func(document store.Document) {
		orphans = append(orphans, compare.NewDifference(kindDocument, "", projection, scan.ID(document),
			"belongs to no board or workspace in the log"))
	}
	ownerless, err := documents.Find(ctx, store.Query{
		Where: []store.Condition{{Field: store.FieldOwner}}, Limit: compare.MaxPerReport,
	})
	if err != nil {
		return nil, err
	}
	for _, document := range ownerless {
		note(document)
	}
	// Each query skips to the next owner with one seek in the index.
	for owner := ""; len(orphans) < compare.MaxPerReport; {
		next, err := documents.Find(ctx, store.Query{
			Where: []store.Condition{{Field: store.FieldOwner, Op: store.Above, Value: owner}},
			Sort:  []string{store.FieldOwner, store.FieldID}, Limit: 1,
		})
		if err != nil || len(next) == 0 {
			return orphans, err
		}
		var isString bool
		owner, isString = next[0].Lookup(store.FieldOwner).StringValueOK()
		if !isString {
			note(next[0])
			break
		}
		if _, listed := slices.BinarySearch(keys, eventlog.Key(owner)); listed {
			continue
		}
		// The board may have been created after the boards were listed.
		if key := eventlog.Key(owner); api.ValidID(key.BoardID() + key.WorkspaceID()) {
			if head, err := v.target.Log.Head(ctx, key); head != nil || failure.IsUnreadable(err) {
				continue
			} else if err != nil {
				return nil, err
			}
		}
		note(next[0])
	}
	return orphans, nil
}
