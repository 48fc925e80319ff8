package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/api/boardlog/v1/boardlogv1connect"
	"github.com/boardlog/boardlog/projections/standalone"
	"github.com/boardlog/boardlog/services"
)

const (
	// exitDiffers means that the command finished, but found differences or left boards parked.
	exitDiffers   = 3
	exitCancelled = 4
)

// operations is the set of admin operations on projections. Either a server or this process carries them out.
type operations interface {
	Status(context.Context) ([]*boardlogv1.Projection, error)
	Rebuild(context.Context, *boardlogv1.RebuildRequest, func(*boardlogv1.RebuildResponse) error) error
	Revert(ctx context.Context, name string, report func(*boardlogv1.RebuildResponse) error) error
	Cancel(ctx context.Context, name string) ([]string, error)
	RetryParked(context.Context, *boardlogv1.RetryParkedRequest) ([]*boardlogv1.Retry, error)
	Verify(context.Context, *boardlogv1.VerifyRequest, func(*boardlogv1.VerifyResponse) error) error
}

// projectionRun holds what a projection command needs while it runs.
type projectionRun struct {
	operations
	// boardID is the value of --board, as an id.
	boardID string
	// takeOver makes this process take over the work of the named projection, or of all projections if the name
	// is "". It does nothing if the command goes through a server. Call it at most once.
	takeOver func(projection string) error
}

// projectionCommand attaches act to a command that works on projections. The command calls a server by default,
// and connects directly to NATS and MongoDB if --nats or --mongo is given. If boardUsage is not empty, the
// command also gets a --board flag.
func (a *app) projectionCommand(
	command *cobra.Command,
	boardUsage string,
	act func(ctx context.Context, run projectionRun, args []string) error,
) *cobra.Command {
	var (
		config      standalone.Config
		nats        services.NATSConfig
		newDatabase bool
		cacheMiB    uint32
		board       string
	)
	own := pflag.NewFlagSet("", pflag.ContinueOnError)
	own.StringVar(&config.NATSURL, "nats", "", "work in this process, on the log at this NATS `URL`")
	own.StringVar(&config.MongoURI, "mongo", "", "work in this process, on the documents at this MongoDB `URI`")
	own.StringVar(&config.MongoDatabase, "mongo-database", "", mongoDatabaseUsage)
	own.BoolVar(&newDatabase, "new-database", false, "go on even if that database is new, and another has this log's documents")
	addNATSFlags(own, &nats)
	own.Uint32Var(&cacheMiB, "cache-mib", 512, "the memory for cached boards, in MiB")
	command.Flags().AddFlagSet(own)
	if boardUsage != "" {
		command.Flags().StringVar(&board, "board", "", boardUsage)
	}
	return a.local(command, func(ctx context.Context, args []string) error {
		start := func(run projectionRun) error { return act(ctx, run, args) }
		if command.Flags().Changed("board") && board == "" {
			return usagef("--board is empty")
		}
		// Only flags select a direct connection, not environment variables. Otherwise a command run in a
		// server's environment would bypass that server.
		if !own.Changed("nats") && !own.Changed("mongo") {
			return a.throughServer(ctx, command, own, board, start)
		}
		if err := a.flagsFromEnvironment(own); err != nil {
			return usageError{err}
		}
		config.NATSCredentials, config.NATSNamespace, config.NATSDomain = nats.Credentials, nats.Namespace, nats.Domain
		config.NATSTLSCA, config.NATSTLSCert, config.NATSTLSKey = nats.TLSCA, nats.TLSCert, nats.TLSKey
		config.CacheBytes, config.VerifyUsers = int(cacheMiB)<<20, true
		return a.inThisProcess(ctx, config, newDatabase, board, start)
	})
}

func (a *app) throughServer(
	ctx context.Context,
	command *cobra.Command,
	own *pflag.FlagSet,
	board string,
	run func(projectionRun) error,
) (err error) {
	own.VisitAll(func(flag *pflag.Flag) {
		if flag.Changed {
			err = usagef("--%s is for working in this process, so it needs --nats and --mongo", flag.Name)
		}
	})
	if err == nil {
		err = a.dial(command)
	}
	if err == nil && board != "" {
		board, err = a.boardIDOf(ctx, board)
	}
	if err != nil {
		return err
	}
	return run(projectionRun{operations: adminClient{a.client.Admin}, boardID: board, takeOver: func(string) error { return nil }})
}

// boardIDOf returns the id of the board that ref names. If the lookup fails and ref is a valid id, it returns
// ref, because the board may be purged or unreadable.
func (a *app) boardIDOf(ctx context.Context, ref string) (string, error) {
	found, err := a.client.FindBoard(ctx, ref)
	if err != nil && api.ValidID(ref) {
		return ref, nil
	}
	return found.ID, err
}

func (a *app) inThisProcess(ctx context.Context, config standalone.Config, newDatabase bool, boardID string,
	run func(projectionRun) error,
) error {
	switch {
	case config.NATSURL == "" || !strings.HasPrefix(config.MongoURI, "mongodb"):
		return usagef("working in this process takes both --nats URL and --mongo mongodb://..., the same as the servers have")
	case boardID != "" && !api.ValidID(boardID):
		return usagef("with --nats, --board takes a board's id, not its name")
	}
	config.Logger = slog.New(slog.NewTextHandler(a.stderr, &slog.HandlerOptions{Level: slog.LevelWarn}))
	runner, err := standalone.Open(ctx, config, services.Projectors()...)
	if err != nil {
		return err
	}
	defer runner.Close()
	if err := runner.CheckLog(ctx); err != nil {
		return err
	}
	if !newDatabase {
		if err := runner.CheckDatabase(ctx); err != nil {
			return fmt.Errorf("%w; correct --mongo-database, or add --new-database if you mean to fill a new one", err)
		}
	}
	release := func() {}
	defer func() { release() }()
	return run(projectionRun{operations: runner, boardID: boardID, takeOver: func(projection string) (err error) {
		release, err = runner.TakeOver(ctx, projection)
		return err
	}})
}

// adminClient implements operations by calling a server's admin API.
type adminClient struct {
	admin boardlogv1connect.AdminServiceClient
}

func (c adminClient) Status(ctx context.Context) ([]*boardlogv1.Projection, error) {
	answer, err := c.admin.ListProjections(ctx, &boardlogv1.ListProjectionsRequest{})
	return answer.GetProjections(), err
}

func (c adminClient) Rebuild(
	ctx context.Context,
	request *boardlogv1.RebuildRequest,
	report func(*boardlogv1.RebuildResponse) error,
) error {
	stream, err := c.admin.Rebuild(ctx, request)
	if err != nil {
		return err
	}
	defer stream.Close()
	return receiveAll(stream.Receive, report)
}

func (c adminClient) Revert(ctx context.Context, name string, report func(*boardlogv1.RebuildResponse) error) error {
	stream, err := c.admin.Revert(ctx, &boardlogv1.RevertRequest{Projection: name})
	if err != nil {
		return err
	}
	defer stream.Close()
	return receiveAll(stream.Receive, func(step *boardlogv1.RevertResponse) error { return report(step.GetProgress()) })
}

func (c adminClient) Cancel(ctx context.Context, name string) ([]string, error) {
	answer, err := c.admin.CancelRebuild(ctx, &boardlogv1.CancelRebuildRequest{Projection: name})
	return answer.GetProjections(), err
}

func (c adminClient) RetryParked(ctx context.Context, request *boardlogv1.RetryParkedRequest) ([]*boardlogv1.Retry, error) {
	answer, err := c.admin.RetryParked(ctx, request)
	return answer.GetRetries(), err
}

func (c adminClient) Verify(ctx context.Context, request *boardlogv1.VerifyRequest, report func(*boardlogv1.VerifyResponse) error) error {
	stream, err := c.admin.Verify(ctx, request)
	if err != nil {
		return err
	}
	defer stream.Close()
	return receiveAll(stream.Receive, report)
}

func receiveAll[Message any](receive func() (Message, error), take func(Message) error) error {
	for {
		message, err := receive()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err == nil {
			err = take(message)
		}
		if err != nil {
			return err
		}
	}
}
