//go:build cluster

// Package cluster runs the services of a Compose file from docker/ as local processes on loopback. It uses the
// commands, environment variables and configuration files from the Compose file, and changes only addresses and
// paths. All the processes end when the calling process ends.
package cluster

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/gofrs/flock"

	"github.com/boardlog/boardlog/internal/cli/remote"
	"github.com/boardlog/boardlog/internal/system/mongod"
)

// Kind is the program that a node runs. Its value is the name of the Docker image.
type Kind string

// The kinds, in the order in which they start.
const (
	Mongo    Kind = "mongo"
	NATS     Kind = "nats"
	Boardlog Kind = "boardlog"
	HAProxy  Kind = "haproxy"
)

const (
	mongoPort = "27017"
	natsPort  = "4222"
	apiPort   = "8080"
)

// Config says what to run, and where. Its paths are absolute.
type Config struct {
	// Root is the repository, in which `make` has built boardlog and nats-server.
	Root string
	// Compose is the Compose file.
	Compose string
	// Dir holds each node's data and log, and a connection.json for the whole cluster.
	Dir string
	// Listen is HAProxy's address. The default is a free port on loopback.
	Listen string
	// SmallDisks keeps each NATS server's data on a tmpfs, if mounting is possible. Stop discards that data.
	SmallDisks bool
	// Released is the binary of an earlier release, for one API node and one projector to run. It may be empty.
	Released string
	// WebhookAllow is the private range that webhooks may call. It may be empty.
	WebhookAllow string
}

// Cluster is a running Compose file. Its methods must not be called concurrently.
type Cluster struct {
	// Operator is the operator's connection to the API. It goes through HAProxy if there is one, as users do.
	Operator remote.Connection
	// Nodes are in the order of their names.
	Nodes []*Node

	config    Config
	owner     *flock.Flock
	addresses addresses
	// links are the proxies on the routes between NATS servers. The key holds the names of the two servers.
	links map[[2]string]*Link
	// mountErr is the error from mounting the tmpfs disks, if that failed.
	mountErr error
}

// Start starts the cluster, and returns once every node is ready. The caller must call Stop.
func Start(ctx context.Context, config Config) (*Cluster, error) {
	if err := os.MkdirAll(config.Dir, 0o700); err != nil {
		return nil, err
	}
	c := &Cluster{config: config, owner: flock.New(filepath.Join(config.Dir, "lock")), links: map[[2]string]*Link{}}
	if locked, err := c.owner.TryLock(); !locked {
		return nil, errors.Join(fmt.Errorf("another cluster is using %s", config.Dir), err)
	}
	err := c.plan()
	if err == nil && config.SmallDisks {
		c.mountDisks()
	}
	if err == nil {
		err = c.start(ctx)
	}
	if err != nil {
		c.Stop()
		return nil, err
	}
	return c, nil
}

func (c *Cluster) plan() error {
	services, err := readCompose(c.config.Compose)
	if err != nil {
		return err
	}
	if c.addresses, err = loadAddresses(c.config.Dir); err != nil {
		return err
	}
	delete(c.addresses, "haproxy:"+apiPort)
	if c.config.Listen != "" {
		c.addresses["haproxy:"+apiPort] = c.config.Listen
	}
	for name, address := range c.addresses {
		if err := checkFree(address); err != nil {
			return fmt.Errorf("the address of %s is not free: %w", name, err)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(services)) {
		if slices.Contains(services[name].Entrypoint, "mongosh") {
			continue // Skip this service, which needs mongosh. initiateReplicaSet does the same work.
		}
		if err := c.add(name, services[name]); err != nil {
			return err
		}
	}
	return c.addresses.save(c.config.Dir)
}

func (c *Cluster) add(name string, spec service) error {
	image, _, _ := strings.Cut(spec.Image, ":")
	// The NATS watchdog script looks for nats-server in PATH.
	path := filepath.Join(c.config.Root, ".tools/bin") + ":" + os.Getenv("PATH")
	node := &Node{Name: name, Kind: Kind(image), cluster: c, env: []string{"PATH=" + path}}
	local, err := c.localize(name, spec)
	if err != nil {
		return err
	}
	if node.program, err = c.program(node.Kind); err != nil {
		return err
	}
	if c.config.Released != "" && (name == "api3" || name == "projector2") {
		node.program = c.config.Released
	}
	if c.config.Released != "" && node.Kind == HAProxy {
		spec.Environment["READY_PATH"] = "/readyz"
	}
	for _, word := range slices.Concat(spec.Entrypoint, spec.Command) {
		node.args = append(node.args, local(word))
	}
	if spec.Entrypoint != nil {
		node.program, node.args = node.args[0], node.args[1:]
	}
	if node.Kind == Mongo {
		node.args = append(node.args, "--nounixsocket")
	}
	if node.Kind == Boardlog {
		node.env = append(node.env, "BOARDLOG_WEBHOOK_ALLOW="+c.config.WebhookAllow)
	}
	for variable, value := range spec.Environment {
		if value, err = c.throughLink(name, variable, value); err != nil {
			return err
		}
		value = local(value)
		if variable == "NATS_STORE" {
			// Quote the path, because NATS parses a variable's value with the syntax of its configuration file.
			value = strconv.Quote(value)
		}
		node.env = append(node.env, variable+"="+value)
	}
	c.Nodes = append(c.Nodes, node)
	return nil
}

func (c *Cluster) program(kind Kind) (string, error) {
	switch kind {
	case Mongo:
		return mongod.Find()
	case NATS:
		if _, err := exec.LookPath("nc"); err != nil {
			return "", fmt.Errorf("%w: NATS's watchdog needs it; install it as by `apt-get install netcat-openbsd`", err)
		}
		return exec.LookPath(filepath.Join(c.config.Root, ".tools/bin/nats-server"))
	case Boardlog:
		return exec.LookPath(filepath.Join(c.config.Root, "bin/boardlog"))
	}
	program, err := exec.LookPath(string(kind))
	if err != nil {
		return "", fmt.Errorf("%w: install it with your package manager, as by `apt-get install %s`", err, kind)
	}
	return program, nil
}

func (c *Cluster) start(ctx context.Context) error {
	// Start MongoDB in parallel: it takes the longest, and the other nodes can start without it.
	var mongoErr error
	var mongo sync.WaitGroup
	mongo.Go(func() {
		if mongoErr = startAll(ctx, c.Of(Mongo)); mongoErr == nil {
			mongoErr = c.initiateReplicaSet(ctx)
		}
	})
	var err error
	for _, kind := range []Kind{NATS, Boardlog, HAProxy} {
		if err == nil {
			err = startAll(ctx, c.Of(kind))
		}
	}
	if mongo.Wait(); err != nil || mongoErr != nil {
		return errors.Join(err, mongoErr)
	}
	if c.Operator, err = remote.Load(c.Of(Boardlog)[0].dataDir()); err != nil {
		return err
	}
	for _, proxy := range c.Of(HAProxy) {
		c.Operator.URL = "http://" + proxy.address(apiPort)
	}
	return c.Operator.Save(c.config.Dir)
}

func startAll(ctx context.Context, nodes []*Node) error {
	errs := make([]error, len(nodes))
	var starting sync.WaitGroup
	for i, node := range nodes {
		starting.Go(func() { errs[i] = node.Start(ctx) })
	}
	starting.Wait()
	return errors.Join(errs...)
}

// Of returns the nodes of one kind.
func (c *Cluster) Of(kind Kind) []*Node {
	return slices.DeleteFunc(slices.Clone(c.Nodes), func(node *Node) bool { return node.Kind != kind })
}

// APIs returns the boardlog nodes that serve the API.
func (c *Cluster) APIs() []*Node {
	return slices.DeleteFunc(c.Of(Boardlog), func(node *Node) bool { return slices.Contains(node.args, "projector") })
}

// Command returns a boardlog command that calls the cluster as its operator.
func (c *Cluster) Command(ctx context.Context, args ...string) *exec.Cmd {
	return exec.CommandContext(ctx, c.Of(Boardlog)[0].program, append(args, "--data", c.config.Dir)...)
}

// Stop kills every node. No acknowledged write is lost, because the nodes flush a write before they acknowledge it.
func (c *Cluster) Stop() {
	for _, node := range c.Nodes {
		node.Kill()
		if node.disk != nil {
			node.disk.close()
		}
	}
	for _, link := range c.links {
		link.Close()
	}
	_ = c.owner.Unlock() // The error is ignored, because the lock is also released when the process exits.
}
