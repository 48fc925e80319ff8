package main

import (
	"context"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"go.mongodb.org/mongo-driver/v2/bson"
)

func diskPart(name string) measure { return measure{name, "bytes/event", true} }

var diskTotal = diskPart("disk")

func disk(_ context.Context, s *stage) (contest, error) {
	// The boards are long enough to get snapshots.
	written := install{boardIDs(s.size(250)), 500}
	return contest{written.bytesPerEvent(s.ourBytes), written.bytesPerEvent(s.peerBytes)}, nil
}

// bytesPerEvent returns a turn that divides the bytes of each part by the install's events, and adds their total.
func (i install) bytesPerEvent(bytesOf func(context.Context, install) (figures, error)) turn {
	return func(ctx context.Context) (figures, error) {
		parts, err := bytesOf(ctx, i)
		measured := figures{}
		for part, bytes := range parts {
			measured[part] = bytes / float64(len(i.boards)*i.events)
			measured[diskTotal] += measured[part]
		}
		return measured, err
	}
}

// ourBytes writes an install to a new server while its projectors follow. It returns the size of every file in the
// data directory, and of MongoDB's collections and indexes with their free space.
func (s *stage) ourBytes(ctx context.Context, written install) (figures, error) {
	ours, err := s.emptyServer(ctx)
	if err != nil {
		return nil, err
	}
	if err := written.write(ctx, ours, nil); err != nil {
		return nil, err
	}
	if err := ours.settle(ctx); err != nil {
		return nil, err
	}
	ours.stop() // The board index writes what it has in memory to its files.
	if err := s.mongo.Database("admin").RunCommand(ctx, bson.D{{Key: "fsync", Value: 1}}).Err(); err != nil {
		return nil, err
	}
	var stats struct {
		Documents float64 `bson:"storageSize"`
		Indexes   float64 `bson:"indexSize"`
	}
	database := s.mongo.Database(ours.database)
	if err := database.RunCommand(ctx, bson.D{{Key: "dbStats", Value: 1}}).Decode(&stats); err != nil {
		return nil, err
	}
	parts := figures{diskPart("mongodb-documents"): stats.Documents, diskPart("mongodb-indexes"): stats.Indexes}
	return parts, filepath.WalkDir(ours.dir, func(path string, entry fs.DirEntry, err error) error {
		// The reserve is a file of a fixed size, which keeps some space free for a full disk.
		if err != nil || entry.IsDir() || entry.Name() == "reserve" {
			return err
		}
		info, err := entry.Info()
		if err == nil {
			parts[diskPart(storeOf(strings.TrimPrefix(path, ours.dir)))] += float64(info.Size())
		}
		return err
	})
}

// storeOf returns the store that a file belongs to, given its path within the data directory.
func storeOf(path string) string {
	switch folders := strings.Split(filepath.ToSlash(path), "/"); {
	case slices.Contains(folders, logStream):
		return "log"
	case slices.Contains(folders, logStream+"_SNAPSHOTS"):
		return "snapshots"
	case slices.Contains(folders, "index"):
		return "board-index"
	default:
		return "other"
	}
}

// peerBytes writes an install to a new PostgreSQL peer. It returns the size of the tables and indexes with their free
// space. The WAL is left out, as MongoDB's journal is, because neither grows with the history.
func (s *stage) peerBytes(ctx context.Context, written install) (figures, error) {
	peer, err := s.emptyPostgresPeer(ctx)
	if err != nil {
		return nil, err
	}
	// Vacuum often, so that dead rows don't count for more in this short history than they would in a long one.
	if err := written.write(ctx, peer, func(round, _ int) (err error) {
		if round == 1 {
			err = peer.settle(ctx)
		} else if round%5 == 0 {
			_, err = peer.database.Exec(ctx, "VACUUM boards, cards")
		}
		return err
	}); err != nil {
		return nil, err
	}
	// A text index keeps every word that it has ever held, and each of these titles has a new one.
	if _, err := peer.database.Exec(ctx, "REINDEX INDEX cards_by_text"); err != nil {
		return nil, err
	}
	var tables, indexes float64
	const sizes = "SELECT sum(pg_table_size(relid)), sum(pg_indexes_size(relid)) FROM pg_stat_user_tables"
	err = peer.database.QueryRow(ctx, sizes).Scan(&tables, &indexes)
	return figures{diskPart("tables"): tables, diskPart("indexes"): indexes}, err
}
