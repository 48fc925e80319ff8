package main

import (
	"context"
	"errors"
	"log/slog"
	"path/filepath"
	"strings"

	"github.com/boardlog/boardlog/internal/system/mongod"
)

// documents is where the projections are kept.
type documents struct {
	// uri is empty if the documents are kept in memory.
	uri string
	// kind is mongoLocal, mongoMemory or mongoExternal.
	kind string
	stop func()
}

func openDocuments(ctx context.Context, choice, dataDir string, logger *slog.Logger) (documents, error) {
	inMemory := documents{kind: mongoMemory, stop: func() {}}
	switch {
	case choice == mongoMemory:
		return inMemory, nil
	case strings.HasPrefix(choice, "mongodb://") || strings.HasPrefix(choice, "mongodb+srv://"):
		return documents{uri: choice, kind: mongoExternal, stop: func() {}}, nil
	case choice != "" && choice != mongoLocal:
		return documents{}, usagef("--mongo takes local, memory, or a URI that starts with mongodb:// or mongodb+srv://")
	}
	program, err := mongod.Find()
	if choice == "" && errors.Is(err, mongod.ErrNotFound) {
		return inMemory, nil
	}
	if err != nil {
		return documents{}, err
	}
	local, err := mongod.Supervise(ctx, program, filepath.Join(dataDir, "mongo"), logger)
	if err != nil {
		return documents{}, err
	}
	return documents{uri: local.URI(), kind: mongoLocal, stop: local.Stop}, nil
}
