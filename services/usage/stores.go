// Package usage measures disk use by store, workspace and board. It loads no board, and keeps only the largest boards
// and one total for each workspace in memory. A figure that cannot be measured is reported as a fault, never as zero.
package usage

import (
	"cmp"
	"context"
	"slices"
	"sync"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/system/fault"
)

// Store is one place that takes disk space.
type Store struct {
	Name  string
	Bytes func(context.Context) (uint64, error)
}

func (s Store) measure(ctx context.Context) (_ uint64, err error) {
	defer fault.Recover(&err)
	return s.Bytes(ctx)
}

// measureStores returns the largest store first. It measures all stores at once, so that one that does not answer
// cannot use up the others' time.
func measureStores(ctx context.Context, stores []Store) []*boardlogv1.StoreUsage {
	measured := make([]*boardlogv1.StoreUsage, len(stores))
	var measuring sync.WaitGroup
	for i, store := range stores {
		measured[i] = &boardlogv1.StoreUsage{Name: store.Name}
		measuring.Go(func() {
			if bytes, err := store.measure(ctx); err != nil {
				measured[i].Fault = faultText(err)
			} else {
				measured[i].Bytes = &bytes
			}
		})
	}
	measuring.Wait()
	slices.SortStableFunc(measured, func(a, b *boardlogv1.StoreUsage) int {
		return cmp.Or(cmp.Compare(b.GetBytes(), a.GetBytes()), cmp.Compare(a.GetFault(), b.GetFault()))
	})
	return measured
}
