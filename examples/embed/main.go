// Embed runs boardlog inside another program, under /boards/ of that program's own mux.
//
//	go run ./examples/embed
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"os/signal"
	"time"

	"github.com/boardlog/boardlog/services"
)

func main() {
	listen := flag.String("listen", "127.0.0.1:8081", "the address to serve on")
	data := flag.String("data", ".data/embed", "where the log is kept")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := run(ctx, *listen, *data, os.Stdout)
	stop()
	if err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, listen, data string, out io.Writer) error {
	boards, err := services.Open(ctx, services.Config{DataDir: data, BasePath: "/boards"})
	if err != nil {
		return err
	}
	defer boards.Close()
	// A real program saves this token, and passes it to OperatorToken the next time it starts.
	token, err := boards.OperatorToken(ctx, "")
	if err != nil {
		return err
	}

	mux := http.NewServeMux()
	mux.Handle("/boards/", boards)
	mux.HandleFunc("GET /{$}", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "This page is the host program's.") })

	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", listen)
	if err != nil {
		return err
	}
	fmt.Fprintf(out, "export BOARDLOG_URL=http://%s/boards BOARDLOG_TOKEN=%s\n", listener.Addr(), token)
	server := &http.Server{Handler: mux, ReadHeaderTimeout: 10 * time.Second}
	served := make(chan error, 1)
	go func() { served <- server.Serve(listener) }()
	select {
	case err := <-served:
		return err
	case <-ctx.Done():
	}

	grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), 10*time.Second)
	defer cancel()
	boards.Drain(grace) // Drain ends the open streams. Shutdown would only wait for them.
	return errors.Join(server.Shutdown(grace), server.Close())
}
