package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"log"
	"os"
	"path/filepath"
	"time"
)

// fixture starts a server on the data that fill creates, and returns once all the data is projected. The data
// is created once per name and then reused, so the name must include the data's sizes.
func (s *stage) fixture(ctx context.Context, name string, fill func(context.Context, *server) error) (*server, error) {
	ours := s.newServer(filepath.Join(s.keep, name), name)
	// The users file is written last, so if it exists, the fixture is complete.
	usersFile := filepath.Join(ours.dir, "users.json")
	saved, err := os.ReadFile(usersFile)
	if err == nil {
		if err := json.Unmarshal(saved, &ours.users); err != nil {
			return nil, err
		}
		return ours, ours.restart(ctx)
	}
	if !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	if err := s.failedFixtures[name]; err != nil {
		return nil, fmt.Errorf("the fixture %s failed earlier: %w", name, err)
	}
	log.Printf("making the fixture %s", name)
	start := time.Now()
	if err := ours.makeAnew(ctx, fill); err != nil {
		s.failedFixtures[name] = err
		return nil, err
	}
	log.Printf("%s took %v to make", name, time.Since(start).Round(time.Second))
	if saved, err = json.Marshal(ours.users); err != nil {
		return nil, err
	}
	return ours, os.WriteFile(usersFile, saved, 0o600)
}

func (s *server) makeAnew(ctx context.Context, fill func(context.Context, *server) error) error {
	if err := errors.Join(os.RemoveAll(s.dir), s.stage.mongo.Database(s.database).Drop(ctx)); err != nil {
		return err
	}
	if err := s.start(ctx); err != nil {
		return err
	}
	if err := s.addUsers(ctx); err != nil {
		return err
	}
	if err := fill(ctx, s); err != nil {
		return err
	}
	return s.settle(ctx)
}

// logDir returns the store directory of the server's embedded NATS.
func (s *server) logDir() string { return filepath.Join(s.dir, "nats") }

// indexDir returns the directory of the server's board index.
func (s *server) indexDir() string { return filepath.Join(s.dir, "index") }
