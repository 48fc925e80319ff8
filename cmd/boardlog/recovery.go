package main

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/proto"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/cli/remote"
	"github.com/boardlog/boardlog/internal/cli/terminal"
)

// recoveryFlags are the flags that a bulk undo and a rewind share.
type recoveryFlags struct {
	dryRun, yes bool
	resume      string
}

func (f *recoveryFlags) addTo(command *cobra.Command) {
	command.Flags().BoolVar(&f.dryRun, "dry-run", false, "show the plan and its conflicts, and change nothing")
	command.Flags().BoolVarP(&f.yes, "yes", "y", false, "go ahead")
	command.Flags().StringVar(&f.resume, "resume", "", "continue under the `id` of an interrupted run, so that one id undoes both")
}

// check refuses flags that do not say whether to go ahead. It also checks the form of --resume, and of more ids.
func (f recoveryFlags) check(recoveryIDs ...string) error {
	if f.dryRun == f.yes {
		return usagef("give either --dry-run, to see the plan, or --yes, to go ahead")
	}
	for _, id := range append([]string{f.resume}, recoveryIDs...) {
		if api.RecoveryOf(id) != id {
			return usagef("%q is not the id of a bulk undo or a rewind, such as recovery-mfrggzdfmztwq2lk", id)
		}
	}
	return nil
}

// recoveryMessage is a message of a bulk undo's or a rewind's stream.
type recoveryMessage interface {
	proto.Message
	GetRecoveryId() string
	GetStep() *boardlogv1.RecoveryStep
}

// recoveryTotals is the last line of the JSON output.
type recoveryTotals struct {
	RecoveryID string `json:"recoveryId"`
	DryRun     bool   `json:"dryRun"`
	Boards     int    `json:"boards"`
	Events     int    `json:"events"`
	Conflicts  int    `json:"conflicts"`
	Failures   int    `json:"failures"`
}

// recoveryPrinter prints the steps of a bulk undo or a rewind as they come.
type recoveryPrinter struct {
	*app
	totals recoveryTotals
	// where holds the arguments that taking it back needs, such as the board. again holds flags to add when resuming.
	where, again string
	// on is the board whose steps are being printed. narrator is nil before the first.
	on       target
	narrator *terminal.Narrator
	changed  map[string]bool
	// last is the newest step that stored events.
	last *boardlogv1.RecoveryStep
}

func (a *app) newRecoveryPrinter(on target, where string, dryRun bool) *recoveryPrinter {
	return &recoveryPrinter{app: a, totals: recoveryTotals{DryRun: dryRun}, on: on, where: where, changed: map[string]bool{}}
}

func (p *recoveryPrinter) print(ctx context.Context, message recoveryMessage) error {
	p.totals.RecoveryID = message.GetRecoveryId()
	step := message.GetStep()
	if len(step.GetEvents())+len(step.GetConflicts()) == 0 && step.GetFailure() == nil {
		return nil
	}
	p.count(step)
	var err error
	if p.json {
		err = p.printJSON(message)
	} else {
		err = p.printText(ctx, step)
	}
	// A reader that goes away, as head does, must not leave the work half done. finish reports the write error.
	outputErr := p.out.Flush()
	if outputErr != nil && !p.totals.DryRun {
		return nil
	}
	return cmp.Or(err, outputErr)
}

func (p *recoveryPrinter) count(step *boardlogv1.RecoveryStep) {
	p.totals.Events += len(step.GetEvents())
	p.totals.Conflicts += len(step.GetConflicts())
	if step.GetFailure() != nil {
		p.totals.Failures++
	}
	for _, event := range step.GetEvents() {
		p.changed[step.GetBoardId()] = true
		if other := event.GetOtherHalf(); other != nil {
			p.changed[other.GetBoardId()] = true
		}
	}
	p.totals.Boards = len(p.changed)
	if step.GetPosition() != "" {
		p.last = &boardlogv1.RecoveryStep{BoardId: step.GetBoardId(), Position: step.GetPosition()}
	}
}

func (p *recoveryPrinter) printText(ctx context.Context, step *boardlogv1.RecoveryStep) (err error) {
	if failure := step.GetFailure(); failure != nil {
		p.narrator = nil
		fmt.Fprintf(p.out, "Left out %s\n", terminal.Clean(failureText(step.GetBoardId(), failure)))
		return nil
	}
	if step.GetBoardId() != p.on.ID {
		if p.on, err = p.target(ctx, remote.Board{ID: step.GetBoardId(), Name: step.GetBoardName()}); err != nil {
			return err
		}
		p.narrator = nil
	}
	if p.narrator == nil {
		p.narrator = terminal.NewNarrator(p.on.names)
		fmt.Fprintf(p.out, "%s:\n", p.on)
	}
	for _, event := range step.GetEvents() {
		fmt.Fprintf(p.out, "  %s\n", p.narrator.Effect(event))
	}
	for _, conflict := range step.GetConflicts() {
		why := terminal.Clean(conflict.GetFailure().GetMessage())
		if needsAccessFlag(conflict) {
			why += "; add --access"
		}
		if event := conflict.GetEvent(); event != nil {
			fmt.Fprintf(p.out, "  conflict at event %d, %s:\n    %s\n", event.GetSeq(), p.narrator.Sentence(event), why)
		} else {
			fmt.Fprintf(p.out, "  conflict: %s\n", why)
		}
	}
	return nil
}

// needsAccessFlag reports whether an event was left only because it changed who has access.
func needsAccessFlag(conflict *boardlogv1.RecoveryConflict) bool {
	eventType := conflict.GetEvent().GetType()
	return conflict.GetFailure().GetRefusal().GetReason() == boardlogv1.Reason_REASON_NOT_UNDOABLE &&
		(strings.HasPrefix(eventType, "member.") || eventType == api.EventBoardUpdated || eventType == api.EventBoardTransferred)
}

func failureText(boardID string, failure *boardlogv1.Failure) string {
	if boardID == "" {
		return "a board: " + failure.GetMessage()
	}
	return fmt.Sprintf("board %s: %s", boardID, failure.GetMessage())
}

// interrupted says how to go on after an error, if the server had started.
func (p *recoveryPrinter) interrupted(ctx context.Context, err error) error {
	if p.totals.DryRun || p.totals.RecoveryID == "" {
		return err
	}
	advice := fmt.Sprintf("It may be partly done. To do the rest, run it again with %s--resume %s", p.again, p.totals.RecoveryID)
	if ctx.Err() != nil { // The error itself is not printed then.
		p.note("%s", advice)
	}
	return fmt.Errorf("%w\n%s", err, advice)
}

// finish prints the totals, or nothing if there was no work. Conflicts are no failure, but a board that was left out is.
func (p *recoveryPrinter) finish(ctx context.Context, nothing string) error {
	totals := p.totals
	counts := fmt.Sprintf("%s on %s, with %s", terminal.Count(totals.Events, "event"), terminal.Count(totals.Boards, "board"),
		terminal.Count(totals.Conflicts, "conflict"))
	summary := nothing
	switch {
	case totals.Events == 0 && totals.Conflicts+totals.Failures > 0:
		summary = fmt.Sprintf("Nothing changed, with %s.", terminal.Count(totals.Conflicts, "conflict"))
	case totals.Events == 0:
	case totals.DryRun:
		summary = fmt.Sprintf("This would write %s. To go ahead, give --yes in place of --dry-run.", counts)
	default:
		summary = fmt.Sprintf("Wrote %s.\nTo take that back: boardlog undo %s --recovery %s --yes", counts, p.where, totals.RecoveryID)
	}
	err := p.app.print(totals, "%s\n", summary)
	if err == nil && p.last != nil {
		err = p.settle(ctx, p.last.GetBoardId(), p.last.GetPosition())
	}
	if err == nil && totals.Failures > 0 {
		return fmt.Errorf("%s had to be left out", terminal.Count(totals.Failures, "board"))
	}
	return err
}
