package main

import (
	"context"
	"errors"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/cli/terminal"
	"github.com/boardlog/boardlog/internal/storage/blobstore"
	"github.com/boardlog/boardlog/internal/storage/natsconn"
	"github.com/boardlog/boardlog/services"
	"github.com/boardlog/boardlog/services/backup"
)

// continuousFlags are the flags of `backup --to`.
type continuousFlags struct {
	to     string
	follow bool
}

func (f *continuousFlags) check(args []string) error {
	switch {
	case f.to == "" && f.follow:
		return errors.New("--follow needs --to, with a directory or an s3:// URL")
	case f.to == "" && len(args) == 0:
		return errors.New("FILE is missing; or give --to with a directory or an s3:// URL")
	case f.to != "" && len(args) > 0:
		return errors.New("give either FILE or --to, and not both")
	}
	return nil
}

func (a *app) backUpTo(ctx context.Context, command *cobra.Command, flags continuousFlags, options *boardlogv1.BackupRequest) error {
	to, err := blobstore.Open(flags.to)
	if err != nil {
		return usagef("--to: %w", err)
	}
	defer to.Close()
	writer := &backup.Continuous{
		Source: currentServer{a}, To: to, Options: options,
		Warn: func(err error) { a.note("boardlog: warning: %s", a.explain(err)) },
	}
	show := func(added backup.Summary) error {
		return a.print(added, "Added %s to %s, which is complete as of %s.\n",
			describeBackup(added), terminal.Clean(to.String()), startOf(added))
	}
	if !flags.follow {
		added, err := writer.Add(ctx)
		if err != nil {
			return err
		}
		return show(added)
	}
	if err := to.Prepare(ctx); err != nil { // Waiting would not cure a mistyped bucket or key.
		return err
	}
	// Only a change between working and failing is printed, apart from each addition with --json.
	following, failing := false, false
	return writer.Follow(ctx, func(added backup.Summary, failure error) {
		if failure != nil {
			if !failing {
				a.note("boardlog: warning: %s\nThe backup will keep trying.", a.explain(failure))
			}
			following, failing = false, true
			a.redial(command)
			return
		}
		if !following || a.json && added.Events+uint64(added.Users) > 0 {
			_ = show(added) // A closed standard output must not stop the backup.
			_ = a.out.Flush()
		}
		following, failing = true, false
	})
}

func (a *app) explain(err error) string {
	return terminal.Explain(err, api.RefusalOf(err), a.connection.URL)
}

// redial finds the server again, because it may have restarted at another address.
func (a *app) redial(command *cobra.Command) {
	client, connection := a.client, a.connection
	if a.dial(command) != nil {
		a.connection = connection
		return
	}
	client.Close()
}

// currentServer is the server that the app last found.
type currentServer struct{ *app }

func (s currentServer) BackupChanges(
	ctx context.Context, request *boardlogv1.BackupChangesRequest, onLoss func(string),
) (io.ReadCloser, error) {
	return s.client.BackupChanges(ctx, request, onLoss)
}

func (s currentServer) BackupUpload(ctx context.Context, fileID string) (io.ReadCloser, error) {
	return s.client.BackupUpload(ctx, fileID)
}

func (s currentServer) ConfirmBackup(ctx context.Context, request *boardlogv1.ConfirmBackupRequest) error {
	return s.client.ConfirmBackup(ctx, request)
}

// pointFlags are the flags of `restore --from`.
type pointFlags struct {
	from, until               string
	hasUntil, acceptShortened bool
}

func (f *pointFlags) check(args []string) error {
	switch {
	case f.from == "" && f.hasUntil:
		return errors.New("--until needs --from, with the directory or URL of a continuous backup")
	case f.from == "" && f.acceptShortened:
		return errors.New("--accept-shortened needs --from; a backup file is restored whole or not at all")
	case f.from == "" && len(args) == 0:
		return errors.New("FILE is missing; or give --from with the directory or URL of a continuous backup")
	case f.from != "" && len(args) > 0:
		return errors.New("give either FILE or --from, and not both")
	}
	return nil
}

// openPoint reads and checks a continuous backup. The caller must call done.
func (a *app) openPoint(ctx context.Context, flags pointFlags) (_ *backup.Point, done func(), _ error) {
	var until *time.Time
	if flags.hasUntil {
		zone, err := a.zone("")
		if err != nil {
			return nil, nil, err
		}
		span, err := terminal.ParseTime(flags.until, time.Now().In(zone))
		if err != nil {
			return nil, nil, usagef("--until: %w", err)
		}
		until = &span.Last
	}
	from, err := blobstore.Open(flags.from)
	if err != nil {
		return nil, nil, usagef("--from: %w", err)
	}
	open := backup.OpenPoint
	if flags.acceptShortened {
		open = backup.OpenShortenedPoint
	}
	point, err := open(ctx, from, until)
	if err != nil {
		from.Close()
		return nil, nil, err
	}
	if until != nil && until.After(point.Summary.StartedAt) {
		a.note("boardlog: warning: the backup ends at %s, which is before --until.", startOf(point.Summary))
	}
	for _, warning := range point.Warnings {
		a.note("boardlog: warning: %s", terminal.Clean(warning))
	}
	return point, func() {
		point.Close()
		from.Close()
	}, nil
}

// restorePoint restores a continuous backup. If into is nil, it only checks it.
func (a *app) restorePoint(ctx context.Context, flags pointFlags, into *services.NATSConfig, filesURL string) error {
	point, done, err := a.openPoint(ctx, flags)
	if err != nil {
		return err
	}
	defer done()
	if into == nil {
		return a.printSound(point.Summary)
	}
	return a.restore(*into, filesURL, func(config natsconn.Config, blobs blobstore.Store) (backup.Summary, error) {
		return point.Summary, point.Restore(ctx, config, blobs)
	})
}
