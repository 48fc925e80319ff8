package main

import (
	"github.com/spf13/pflag"

	"github.com/boardlog/boardlog/services"
)

// addNATSFlags adds the flags for connecting to an external NATS server, except --nats itself.
func addNATSFlags(flags *pflag.FlagSet, nats *services.NATSConfig) {
	flags.StringVar(&nats.Credentials, "nats-credentials", "", "a NATS .creds `file`")
	flags.StringVar(&nats.TLSCA, "nats-tls-ca", "", "a PEM `file` with the authority that signed the NATS server's certificate")
	flags.StringVar(&nats.TLSCert, "nats-tls-cert", "", "a PEM `file` with the certificate to show to NATS")
	flags.StringVar(&nats.TLSKey, "nats-tls-key", "", "a PEM `file` with that certificate's key")
	flags.StringVar(
		&nats.Namespace,
		"nats-namespace",
		"",
		"a `name` that keeps this installation apart from others on the same NATS account",
	)
	flags.StringVar(&nats.Domain, "nats-domain", "", "the JetStream `domain`, for a connection through a leaf node")
}

// addStreamFlags adds the flags for a command that creates NATS streams. Call complete after the flags are
// parsed, to finish and validate the configuration.
func addStreamFlags(flags *pflag.FlagSet, nats *services.NATSConfig) (complete func() error) {
	flags.IntVar(&nats.Replicas, "nats-replicas", 0, "how many copies of the log NATS keeps (default as many as it has, or 1)")
	maxMiB := flags.Uint32("nats-max-mib", 0, "the `MiB` that one copy of all streams may take, for an account that requires max_bytes")
	return func() error {
		nats.MaxBytes = int64(*maxMiB) << 20
		return checkNATS(*nats)
	}
}

func checkNATS(nats services.NATSConfig) error {
	switch {
	case nats.Replicas < 0 || nats.Replicas > 5:
		return usagef("--nats-replicas is %d, and NATS keeps from 1 to 5 copies", nats.Replicas)
	case nats.URL == "" && nats != services.NATSConfig{Replicas: min(nats.Replicas, 1)}:
		return usagef("the --nats-* flags are for an external NATS server: name it with --nats")
	case (nats.TLSCert == "") != (nats.TLSKey == ""):
		return usagef("--nats-tls-cert and --nats-tls-key go together")
	}
	return nil
}
