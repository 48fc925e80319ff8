package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/boardlog/boardlog/internal/server/defaults"
	"github.com/boardlog/boardlog/projections/store"
	"github.com/boardlog/boardlog/services"
)

const (
	defaultListen = "127.0.0.1:8080"

	mongoLocal    = "local"
	mongoMemory   = "memory"
	mongoExternal = "external"

	mongoDatabaseUsage = "the MongoDB database's `name` (default boardlog, or boardlog_NAME with --nats-namespace)"
)

type serveFlags struct {
	listen   string
	mongo    string
	tlsCert  string
	tlsKey   string
	sample   bool
	cacheMiB uint32
	logLevel slog.Level
	config   services.Config
}

func (a *app) serveCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "serve",
		Short: "Run the server",
		Long: `Run the server until it gets SIGINT or SIGTERM. Once it is ready, it writes its URL and
the operator's token to connection.json in the data directory.

Without --nats, the log is kept in the data directory. Without --mongo, the documents are
kept by a local mongod if BOARDLOG_MONGOD or PATH has one, and otherwise in memory.

Every flag has a variable: --nats-replicas is BOARDLOG_NATS_REPLICAS. The flag wins.`,
		Example: `  boardlog serve --sample
  boardlog serve --data /var/lib/boardlog --listen 0.0.0.0:8080 --mongo local
  boardlog serve --nats nats://nats1:4222,nats://nats2:4222 --nats-replicas 3 --mongo mongodb://mongo:27017`,
	}
	var f serveFlags
	flags, nats := command.Flags(), &f.config.NATS
	flags.StringVar(&f.listen, "listen", defaultListen, "the `HOST:PORT` to serve on; port 0 picks a free one")
	flags.StringVar((*string)(&f.config.Role), "role", string(services.RoleAll), "this node's share of the work: all, api or projector")
	flags.StringVar(&f.mongo, "mongo", "", "where the documents go: a MongoDB `URI`, local or memory; needed off loopback")
	flags.StringVar(&f.config.MongoDatabase, "mongo-database", "", mongoDatabaseUsage)
	flags.StringVar(&nats.URL, "nats", "", "the `URL` of an external NATS server, or several with commas between")
	addNATSFlags(flags, nats)
	completeNATS := addStreamFlags(flags, nats)
	flags.Uint32Var(&f.cacheMiB, "cache-mib", defaults.CacheBytes>>20, "the memory for cached boards, in MiB")
	flags.TextVar(&f.logLevel, "log-level", slog.LevelInfo, "the lowest `level` to log: debug, info, warn or error")
	flags.DurationVar(&f.config.SlowRequest, "slow-request", defaults.SlowRequest,
		"log each request that takes this long, with its steps")
	flags.DurationVar(
		&f.config.DrainDelay,
		"drain-delay",
		0,
		"on SIGTERM, go on serving this long after failing /readyz, so that a proxy notices",
	)
	flags.DurationVar(&f.config.DrainSpread, "drain-spread", 5*time.Second, "then end the streams over this long at most")
	flags.BoolVar(&f.sample, "sample", false, "make a sample board on the first start, and print commands to try")
	flags.BoolVar(&f.config.IsolateWorkspaces, "isolate-workspaces", false,
		"make each workspace a tenant, whose people and boards no other can see; set it on every node")
	flags.Var((*addressRanges)(&f.config.WebhookAllow), "webhook-allow",
		"let webhooks call this loopback, private or link-local `CIDR`; may be repeated")
	f.addWebFlags(flags)
	completeLimits, completeFiles := f.addLimitFlags(flags), addFileFlags(flags, &f.config.Files)
	return a.local(command, func(ctx context.Context, _ []string) error {
		if err := a.flagsFromEnvironment(flags); err != nil {
			return usageError{err}
		}
		if err := cmp.Or(completeLimits(), completeFiles(), completeNATS(), f.check()); err != nil {
			return err
		}
		f.config.MongoDatabase = cmp.Or(f.config.MongoDatabase, store.DefaultDatabase(nats.Namespace))
		f.config.CacheBytes = int(f.cacheMiB) << 20
		return a.serve(ctx, f)
	})
}

// check rejects settings that would otherwise be silently ignored.
func (f serveFlags) check() error {
	switch {
	case (f.tlsCert == "") != (f.tlsKey == ""):
		return usagef("--tls-cert and --tls-key go together")
	case f.sample && f.config.Role == services.RoleProjector:
		return usagef("--sample needs the API, which a projector doesn't serve")
	case f.cacheMiB == 0:
		return usagef("--cache-mib must be at least 1")
	}
	return nil
}

// flagsFromEnvironment sets each flag that is not on the command line from its BOARDLOG_* environment variable.
func (a *app) flagsFromEnvironment(flags *pflag.FlagSet) error {
	var errs []error
	flags.VisitAll(func(flag *pflag.Flag) {
		variable := "BOARDLOG_" + strings.ToUpper(strings.ReplaceAll(flag.Name, "-", "_"))
		if value := a.getenv(variable); value != "" && !flag.Changed {
			if err := flag.Value.Set(value); err != nil {
				errs = append(errs, fmt.Errorf("%s: %w", variable, err))
			}
		}
	})
	return errors.Join(errs...)
}
