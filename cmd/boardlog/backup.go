package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/cli/terminal"
	"github.com/boardlog/boardlog/internal/storage/blobstore"
	"github.com/boardlog/boardlog/internal/storage/eventlog"
	"github.com/boardlog/boardlog/internal/storage/natsconn"
	"github.com/boardlog/boardlog/internal/system/wholefile"
	"github.com/boardlog/boardlog/services"
	"github.com/boardlog/boardlog/services/backup"
)

func (a *app) backupCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "backup [FILE]",
		Short: "Copy the log, users and tokens into one file, or add what is new to a directory or S3",
		Long: `Copy the running server's log, users and token hashes into FILE, while writes go on. Redacted
and purged text is left out. FILE is checked as it arrives, and appears whole or not at all;
"-" is standard output. Only operators may run it.

With --to, it keeps a continuous backup in a directory or in S3, which can be restored to any
time. Each run adds only what is new, and removes what has been erased. With --follow it keeps
adding until it is stopped, and waits while the server or the store is away.`,
		Example: `  boardlog backup monday.backup
  boardlog backup - | gpg --encrypt -r ops -o monday.backup.gpg
  boardlog backup --to /mnt/backups/boardlog
  boardlog backup --to s3://backups/boardlog --follow`,
	}
	var continuous continuousFlags
	command.Flags().StringVar(&continuous.to, "to", "", "add to the continuous backup in this `directory` or at this s3:// URL")
	command.Flags().BoolVar(&continuous.follow, "follow", false, "with --to, keep adding what is new, every 2 seconds")
	command.PreRunE = func(_ *cobra.Command, args []string) error { return continuous.check(args) }
	request := new(boardlogv1.BackupRequest)
	command.Flags().BoolVar(
		&request.AcceptShortened,
		"accept-shortened",
		false,
		"take a history that has lost its last commits as it is, and a damaged account as disabled",
	)
	command.Flags().StringSliceVar(
		&request.Without,
		"without",
		nil,
		"leave out the boards or workspaces with these `ids`, such as one that is quarantined",
	)
	return a.calling(command, func(ctx context.Context, args []string) error {
		for _, id := range request.GetWithout() {
			if !api.ValidID(id) {
				return usagef("--without takes ids, and %q is not one; `boardlog boards` shows them", id)
			}
		}
		if continuous.to != "" {
			return a.backUpTo(ctx, command, continuous, request)
		}
		var summary backup.Summary
		write := func(to io.Writer) error {
			file, err := a.client.Backup(ctx, request)
			if err != nil {
				return err
			}
			defer file.Close()
			summary, err = backup.Check(io.TeeReader(file, to))
			for _, loss := range file.Losses {
				a.note("boardlog: warning: %s", terminal.Clean(loss))
			}
			return err
		}
		if args[0] == "-" {
			if _, shown := terminalOf(a.stdout); shown {
				return usagef("a backup is not text: name a file, or send it into a pipe")
			}
			if err := write(a.out); err != nil {
				return err
			}
			return a.out.Flush()
		}
		if err := wholefile.Write(args[0], write); err != nil {
			return err
		}
		return a.print(summary, "Backed up %s to %s.\n", describeBackup(summary), terminal.Clean(args[0]))
	})
}

func (a *app) restoreCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "restore [FILE]",
		Short: "Fill an empty data directory or NATS from a backup",
		Long: `Restore a backup into the data directory, or with --nats into an external NATS, before any
server has run there. A damaged file is refused before anything is written. If the restore is
cut off, no server starts on what it left, and running it again starts over.

With --from, it restores a continuous backup. --until then gives the boards as they were at that
time. What has been erased since stays erased, and users and their tokens are the newest.

It reads the same variables as serve: --nats is BOARDLOG_NATS. The flag wins.`,
		Example: `  boardlog restore monday.backup --data /var/lib/boardlog
  boardlog restore monday.backup --nats nats://nats1:4222 --nats-replicas 3
  boardlog restore monday.backup --check
  boardlog restore --from s3://backups/boardlog --data /var/lib/boardlog --until "2026-03-01 14:30"`,
	}
	var into services.NATSConfig
	flags := command.Flags()
	flags.StringVar(&into.URL, "nats", "", "restore into the external NATS at this `URL`")
	addNATSFlags(flags, &into)
	completeNATS := addStreamFlags(flags, &into)
	files := flags.String("files", "", "put uploaded files into this directory or S3 `URL`; needed with --nats (default files in --data)")
	only := flags.Bool("check", false, "only check the backup, and say what it holds")
	var given pointFlags
	flags.StringVar(&given.from, "from", "", "restore the continuous backup in this `directory` or at this s3:// URL")
	flags.StringVar(&given.until, "until", "", "with --from, restore the boards as they were at this `time`")
	flags.BoolVar(&given.acceptShortened, "accept-shortened", false, "with --from, leave out uploaded files that are missing or damaged")
	a.withZone(command, "UTC")
	command.PreRunE = func(_ *cobra.Command, args []string) error {
		given.hasUntil = flags.Changed("until")
		return given.check(args)
	}
	return a.local(command, func(ctx context.Context, args []string) error {
		// Read these before the environment is applied, so that a variable cannot change what is restored, or turn
		// a restore into a check.
		checkOnly, point := *only, given
		if err := a.flagsFromEnvironment(flags); err != nil {
			return usageError{err}
		}
		switch {
		case point.from != "" && checkOnly:
			return a.restorePoint(ctx, point, nil, "")
		case point.from != "":
			if err := completeNATS(); err != nil {
				return err
			}
			return a.restorePoint(ctx, point, &into, *files)
		case args[0] == "-" && checkOnly:
			return a.checkBackup(a.stdin)
		case args[0] == "-":
			return usagef("a restore reads the backup twice, so save it in a file first; only --check reads standard input")
		}
		file, err := os.Open(args[0])
		if err != nil {
			return err
		}
		defer file.Close()
		if info, err := file.Stat(); err == nil && info.IsDir() {
			return usagef("%s is a directory; give a continuous backup to --from", args[0])
		}
		if checkOnly {
			return a.checkBackup(file)
		}
		if err := completeNATS(); err != nil {
			return err
		}
		return a.restore(into, *files, func(config natsconn.Config, blobs blobstore.Store) (backup.Summary, error) {
			return backup.RestoreWithFiles(ctx, file, config, blobs)
		})
	})
}

func (a *app) checkBackup(file io.Reader) error {
	summary, err := backup.Check(file)
	if err != nil {
		return err
	}
	return a.printSound(summary)
}

func (a *app) printSound(summary backup.Summary) error {
	return a.print(summary, "The backup of %s is sound, and holds %s.\n", startOf(summary), describeBackup(summary))
}

func (a *app) restore(into services.NATSConfig, filesURL string, fill func(natsconn.Config, blobstore.Store) (backup.Summary, error)) error {
	blobs, err := a.fileStore(into, filesURL)
	if err != nil {
		return err
	}
	if blobs != nil {
		defer blobs.Close()
	}
	place := terminal.Clean(cmp.Or(withoutSecrets(into.URL), a.dataDir))
	summary, err := fill(natsconn.Config{
		URL: into.URL, Dir: filepath.Join(a.dataDir, "nats"), Replicas: into.Replicas,
		Credentials: into.Credentials, TLSCA: into.TLSCA, TLSCert: into.TLSCert, TLSKey: into.TLSKey,
		Namespace: into.Namespace, Domain: into.Domain, MaxBytes: into.MaxBytes,
		Logger: slog.New(slog.NewTextHandler(a.stderr, &slog.HandlerOptions{Level: slog.LevelWarn})),
	}, blobs)
	if errors.Is(err, eventlog.ErrNotEmpty) {
		return fmt.Errorf("%s is not empty: %w; give a new directory with --data, or an empty NATS or a new --nats-namespace", place, err)
	}
	if err != nil {
		return err
	}
	if err := a.print(summary, "Restored %s into %s, as of %s.\n", describeBackup(summary), place, startOf(summary)); err != nil || a.json {
		return err
	}
	a.note(outboundPausedNote)
	return nil
}

func describeBackup(summary backup.Summary) string {
	files := wordIf(summary.Files > 0, ", "+terminal.Count(summary.Files, "file"))
	return fmt.Sprintf("%s, %s%s and %s",
		terminal.Count(summary.Boards, "board"), terminal.Count(summary.Events, "event"), files, terminal.Count(summary.Users, "user"))
}

func startOf(summary backup.Summary) string {
	return summary.StartedAt.UTC().Format(time.DateTime) + " UTC"
}
