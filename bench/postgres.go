package main

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	osuser "os/user"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/jackc/pgx/v5"
)

// postgresSettings tunes PostgreSQL for writes. Every commit is still flushed before it is answered.
var postgresSettings = []string{
	"fsync=on", "synchronous_commit=on",
	// The cache is as large as MongoDB's.
	"shared_buffers=2GB", "wal_buffers=64MB",
	// No checkpoint falls within a row, so a page is written whole to the WAL only once.
	"max_wal_size=16GB", "checkpoint_timeout=1h",
	// Each statement is planned once, and uses its indexes even if the tables were small then.
	"plan_cache_mode=force_generic_plan", "enable_seqscan=off", "random_page_cost=1.1", "jit=off",
	// A Unix socket is quicker than TCP.
	"listen_addresses=",
}

// startPostgres starts an empty PostgreSQL, which is removed when the row ends. It returns a connection to it.
func (s *stage) startPostgres(ctx context.Context) (*pgx.Conn, error) {
	programs, err := outputOf(ctx, "../scripts/postgres.sh")
	if err != nil {
		return nil, err
	}
	data, err := s.scratchDir()
	if err != nil {
		return nil, err
	}
	// The socket has its own directory, because its path must be short.
	socketDir, err := os.MkdirTemp("", "pg-")
	if err != nil {
		return nil, err
	}
	s.atEnd(func() { _ = os.RemoveAll(socketDir) })
	owner, err := postgresOwner(data, socketDir)
	if err != nil {
		return nil, err
	}
	command := func(ctx context.Context, program string, args ...string) *exec.Cmd {
		c := exec.CommandContext(ctx, filepath.Join(programs, program), args...)
		c.Dir, c.Env, c.Stderr, c.SysProcAttr = data, []string{}, os.Stderr, &syscall.SysProcAttr{Credential: owner}
		return c
	}
	initdb := command(ctx, "initdb", "-D", ".", "-U", "bench", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync")
	if err := initdb.Run(); err != nil {
		return nil, fmt.Errorf("%s: %w; under root, the user nobody must be able to reach it and %s", initdb, err, data)
	}

	args := []string{"-D", ".", "-k", socketDir, "-c", "log_min_messages=fatal"}
	for _, setting := range postgresSettings {
		args = append(args, "-c", setting)
	}
	running, stop := context.WithCancelCause(ctx)
	server := command(running, "postgres", args...)
	var logged strings.Builder
	server.Stderr = &logged
	// SIGQUIT stops it without a checkpoint, since the data is thrown away.
	server.Cancel, server.WaitDelay = func() error { return server.Process.Signal(syscall.SIGQUIT) }, stopTimeout
	if err := server.Start(); err != nil {
		stop(nil)
		return nil, err
	}
	exited := make(chan struct{})
	go func() {
		defer close(exited)
		err := server.Wait()
		stop(errors.Join(err, fmt.Errorf("PostgreSQL has exited, and logged: %s", logged.String())))
	}()
	s.atEnd(func() {
		stop(nil)
		<-exited
	})
	uri := "postgres://bench@:5432/postgres?sslmode=disable&host=" + url.QueryEscape(socketDir)
	return s.connectPostgres(running, uri)
}

// postgresOwner returns the user that PostgreSQL runs as, or nil for the current one. PostgreSQL refuses to run as
// root, so root gives the directories to the user nobody.
func postgresOwner(dirs ...string) (*syscall.Credential, error) {
	if os.Geteuid() != 0 {
		return nil, nil
	}
	nobody, err := osuser.Lookup("nobody")
	if err != nil {
		return nil, err
	}
	uid, uidErr := strconv.Atoi(nobody.Uid)
	gid, gidErr := strconv.Atoi(nobody.Gid)
	if err := errors.Join(uidErr, gidErr); err != nil {
		return nil, err
	}
	for _, dir := range dirs {
		if err := os.Chown(dir, uid, gid); err != nil {
			return nil, err
		}
	}
	return &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}, nil
}

// connectPostgres waits until PostgreSQL accepts a connection, which is closed when the row ends.
func (s *stage) connectPostgres(ctx context.Context, uri string) (*pgx.Conn, error) {
	starting, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	for {
		conn, err := pgx.Connect(starting, uri)
		if err == nil {
			s.atEnd(func() { _ = conn.Close(context.WithoutCancel(ctx)) })
			return conn, nil
		}
		if ended := sleep(starting, pause); ended != nil {
			return nil, errors.Join(ended, err)
		}
	}
}
