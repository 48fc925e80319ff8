// Command bench compares the boardlog binary with what a team would otherwise use. Each comparison is called a
// row. Within a run, boardlog and the row's baseline take turns, and every receiver checks what it gets. See
// README.md.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"runtime"
	"syscall"
	"time"
)

type options struct {
	runs     int
	scale    float64
	profiles string
	keep     string
	program  string
}

func main() {
	log.SetFlags(log.Ltime)
	var o options
	flag.IntVar(&o.runs, "runs", 0, "the turns of each side (default 3, or 1 if slow); a figure is their median")
	flag.Float64Var(&o.scale, "scale", 1, "multiplies every size and time; 0.01 only checks that the rows work")
	flag.StringVar(&o.profiles, "profiles", "", "write the server's CPU and heap profiles of each turn to this `directory`")
	flag.StringVar(&o.keep, "keep", "", "keep the fixtures in this `directory`, and use those that it has")
	flag.StringVar(&o.program, "program", "", "measure this boardlog `binary` instead of building one")
	flag.Usage = printHelp
	flag.Parse()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, o, flag.Args())
	if stop(); err != nil {
		log.Fatal(err)
	}
}

func printHelp() {
	out := flag.CommandLine.Output()
	fmt.Fprint(
		out,
		"Usage: go run . [FLAG...] [ROW...]\n\nA row may be a pattern, such as 'write-*'. With none, all but the extra ones run.\n\n",
	)
	for _, row := range rows {
		if row.isExtra() {
			fmt.Fprintf(out, "  %s (extra)\n", row.name)
		} else {
			fmt.Fprintf(out, "  %s\n", row.name)
		}
	}
	fmt.Fprintln(out)
	flag.PrintDefaults()
}

// run runs the chosen benchmarks. It prints the results of those that succeeded, even if others failed. A
// missed target is not a failure.
func run(ctx context.Context, o options, args []string) error {
	if len(args) > 0 && args[0] == peerCommand {
		return servePeer(ctx, args[1:])
	}
	chosen, err := chooseRows(args)
	if err != nil {
		return err
	}
	if o.runs < 0 || !(o.scale > 0 && o.scale <= 10) {
		return errors.New("-runs must not be negative, and -scale must be above 0 and at most 10")
	}
	// As in the boardlog server, this unused allocation keeps the garbage collector from running many times a second.
	defer runtime.KeepAlive(make([]byte, 64<<20))
	b, err := openBench(ctx, o)
	if err != nil {
		return err
	}
	defer b.close()

	var outcomes []outcome
	var failures []error
	for _, row := range chosen {
		start := time.Now()
		measured, err := b.runRow(ctx, row)
		if err == nil {
			logOutcome(measured, time.Since(start))
			outcomes = append(outcomes, measured)
			continue
		}
		log.Printf("%s failed: %v", row.name, err)
		failures = append(failures, fmt.Errorf("%s: %w", row.name, err))
		if ctx.Err() != nil {
			break
		}
	}
	return errors.Join(append(failures, printOutcomes(os.Stdout, o, outcomes))...)
}
