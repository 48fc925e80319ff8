package main

import (
	"time"

	"github.com/spf13/pflag"

	"github.com/boardlog/boardlog/internal/server/defaults"
)

// addWebFlags adds the flags that say how browsers and issuers reach the server.
func (f *serveFlags) addWebFlags(flags *pflag.FlagSet) {
	config := &f.config
	flags.StringVar(&f.tlsCert, "tls-cert", "", "serve HTTPS with the certificate chain in this PEM `file`, read again when it changes")
	flags.StringVar(&f.tlsKey, "tls-key", "", "a PEM `file` with that certificate's key")
	flags.StringVar(&config.PublicURL, "public-url", "", "the `URL` at which browsers find the server, if it is behind a proxy")
	flags.StringVar(&config.BasePath, "base-path", "", "a `path` before every route, such as /boards")
	flags.StringSliceVar(&config.AllowedOrigins, "allow-origin", nil, "other `origins` whose pages may call the API with a token")
	flags.StringVar(
		&config.OIDC.Issuer,
		"oidc-issuer",
		"",
		"the `URL` of an OpenID Connect issuer; everyone who signs in there becomes a user",
	)
	flags.StringVar(&config.OIDC.ClientID, "oidc-client-id", "", "this server's client `id` there, for signing browsers in")
	flags.StringVar(
		&config.OIDC.ClientSecret,
		"oidc-client-secret",
		"",
		"that client's `secret`, if it has one; best given by its variable",
	)
	flags.StringVar(&config.OIDC.Audience, "oidc-audience", "", "the `audience` that a bearer JWT must name (default the client id)")
	flags.StringSliceVar(&config.RequiredClaims, "oidc-require-claim", nil,
		"accept only people whose token has this `CLAIM=VALUE`, such as hd=example.com; may be repeated")
	flags.StringVar(&config.OIDC.SubjectClaim, "oidc-subject-claim", "", "the `claim` that identifies a person (default sub; oid for Entra ID)")
	flags.BoolVar(&config.OIDC.TrustEmail, "oidc-trust-email", false, "take an address as verified if the issuer does not say whether it is")
	flags.BoolVar(&config.OIDC.LinkByEmail, "oidc-link-by-email", false, "link a first sign-in to the account with the same verified address")
	flags.DurationVar(&config.SessionLifetime, "session-lifetime", defaults.SessionLifetime,
		"how long a browser stays signed in")
	flags.StringVar(&config.Mail.URL, "smtp", "",
		"send e-mail through this `URL`, such as smtp://USER:PASSWORD@HOST:587; best given by its variable")
	flags.StringVar(&config.Mail.From, "mail-from", "", "the `address` that e-mail comes from")
}

// addLimitFlags adds the flags for size limits and timeouts. Call complete after the flags are parsed, to
// finish and validate the configuration.
func (f *serveFlags) addLimitFlags(flags *pflag.FlagSet) (complete func() error) {
	config := &f.config
	var steps []func() error
	// Reject 0: a user would expect it to mean "none", but services.Config treats it as "use the default".
	positive := func(name string, holds func() bool) {
		steps = append(steps, func() error {
			if !holds() {
				return usagef("--%s must be more than 0", name)
			}
			return nil
		})
	}
	count := func(field *int, name string, standard, unit int, usage string) {
		value := flags.Int32(name, int32(standard/unit), usage)
		positive(name, func() bool { *field = int(*value) * unit; return *field > 0 })
	}
	duration := func(field *time.Duration, name string, standard time.Duration, usage string) {
		flags.DurationVar(field, name, standard, usage)
		positive(name, func() bool { return *field > 0 })
	}
	positive("session-lifetime", func() bool { return config.SessionLifetime > 0 })
	count(&config.RequestsPerSecond, "requests-per-second", defaults.RequestsPerSecond, 1,
		"the `rate` of each user but operators, on this node")
	count(&config.RequestBurst, "request-burst", defaults.RequestBurst, 1,
		"the `number` of requests that a user may make ahead of that rate")
	count(&config.CallsInFlight, "calls-in-flight", defaults.CallsInFlight, 1,
		"the `number` of calls under way at which more are refused; half for one user")
	count(&config.BytesInFlight, "in-flight-mib", defaults.BytesInFlight, 1<<20,
		"the `MiB` of requests under way at which more are refused; half for one user")
	count(&config.WorkBytes, "work-mib", defaults.WorkBytes, 1<<20,
		"the `MiB` for loading boards, past states, copies, undos and reports; more work waits")
	count(&config.AnonymousConnections, "anonymous-connections", defaults.AnonymousConnections, 1,
		"the `number` of sockets that may wait to authenticate, and of credentials being looked up")
	count(&config.ConnectionsPerUser, "connections-per-user", defaults.ConnectionsPerUser, 1,
		"the `number` of streams, sockets and waiting polls that a user may hold")
	count(&config.SubscriptionsPerUser, "subscriptions-per-user", defaults.SubscriptionsPerUser, 1,
		"the `number` of boards that a user may watch on all of them")
	count(&config.RingBytes, "ring-mib", defaults.RingBytes, 1<<20,
		"the `MiB` of recent events held for subscribers")
	count(&config.FrameBytes, "frame-kib", defaults.FrameBytes, 1<<10,
		"the `KiB` at which a page or a frame is cut")
	count(&config.ColdReads, "cold-reads", defaults.ColdReads, 1,
		"the `number` of reads of old history that run at once")
	duration(&config.Mail.Delay, "mail-delay", defaults.MailDelay,
		"how long a notification waits to be read, or joined by others, before it is mailed")
	duration(&config.Heartbeat, "heartbeat", defaults.Heartbeat,
		"how long a stream may be silent")
	duration(&config.MaxWait, "max-wait", defaults.MaxWait,
		"the longest that a poll waits")
	duration(&config.ReceiveTimeout, "receive-timeout", defaults.ReceiveTimeout,
		"how long a client may take to send each 64 KiB of a request")
	duration(&config.SendTimeout, "send-timeout", defaults.SendTimeout,
		"how long a client may take to accept each 64 KiB of an answer")
	duration(&config.TicketLifetime, "ticket-lifetime", defaults.TicketLifetime,
		"how long a ticket lasts once no stream uses it")
	duration(&config.PresenceLifetime, "presence-lifetime", defaults.PresenceLifetime,
		"how long a presence lasts unless it is set again")
	return func() error {
		for _, step := range steps {
			if err := step(); err != nil {
				return err
			}
		}
		return nil
	}
}
