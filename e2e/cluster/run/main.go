//go:build cluster

// Command run is `make cluster`: it runs docker/compose.cluster.yaml as processes until it is interrupted.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/boardlog/boardlog/e2e/cluster"
	"github.com/boardlog/boardlog/internal/cli/terminal"
)

func main() {
	dir := flag.String("data", ".cluster", "the `directory` for every node's data and log")
	listen := flag.String("listen", "127.0.0.1:8080", "HAProxy's `address`")
	flag.Parse()
	if err := run(*dir, *listen); err != nil {
		fmt.Fprintln(os.Stderr, "cluster:", err)
		os.Exit(1)
	}
}

func run(dir, listen string) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	root, err := os.Getwd()
	if err != nil {
		return err
	}
	config := cluster.Config{Root: root, Compose: filepath.Join(root, "docker/compose.cluster.yaml"), Listen: listen}
	if config.Dir, err = filepath.Abs(dir); err != nil {
		return err
	}
	if strings.HasSuffix(listen, ":0") {
		config.Listen = ""
	}
	fmt.Println("Starting the cluster...")
	running, err := cluster.Start(ctx, config)
	if err != nil {
		return err
	}
	defer running.Stop()
	if _, err := running.MongoPrimary(ctx); err != nil {
		return err
	}
	fmt.Printf("The cluster is ready at %s. Its %d nodes log to %s. Ctrl-C stops it.\n\n  eval \"$(bin/boardlog env --data %s)\"\n",
		running.Operator.URL, len(running.Nodes), filepath.Join(dir, "*.log"), terminal.ShellWord(dir))
	<-ctx.Done()
	return nil
}
