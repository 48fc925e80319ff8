package store

import (
	"context"
	"errors"

	"go.mongodb.org/mongo-driver/v2/bson"
)

// OnDisk is a Store that keeps its documents on a disk. The store in memory is not one.
type OnDisk interface {
	// DiskBytes returns the size of one copy of the database's files, with every collection and index. That includes
	// free space inside the files. MongoDB writes its files about once a minute, so the newest writes may be missing.
	DiskBytes(ctx context.Context) (uint64, error)
}

func (s *mongoStore) DiskBytes(ctx context.Context) (uint64, error) {
	ctx, cancel := begin(ctx, queryTimeout)
	defer cancel()
	var stats struct {
		Documents *float64 `bson:"storageSize"`
		Indexes   *float64 `bson:"indexSize"`
	}
	if err := s.database().RunCommand(ctx, bson.D{{Key: "dbStats", Value: 1}}).Decode(&stats); err != nil {
		return 0, err
	}
	if stats.Documents == nil || stats.Indexes == nil {
		return 0, errors.New("the database's answer to dbStats has no sizes")
	}
	return uint64(*stats.Documents + *stats.Indexes), nil
}
