package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/cli/terminal"
	"github.com/boardlog/boardlog/internal/domain/refusal"
)

type auditFlags struct {
	actor, user, workspace, board, since, until string
}

func (a *app) auditCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "audit",
		Short: "Print the audit log: sign-ins, tokens, roles, erasures and backups",
		Long: `Print the audit log, one entry a line, oldest first. Operators and auditors see all of it, and a
workspace's admins see what concerns the workspace. The exit code is 3 if entries are lost.

` + timesHelp,
		Example: `  boardlog audit --since yesterday
  boardlog audit --action token --user release-bot --json
  boardlog audit --workspace Platform --follow`,
	}
	var f auditFlags
	request, flags := new(boardlogv1.ReadAuditLogRequest), command.Flags()
	flags.Uint64Var(&request.AfterSeq, "after", 0, "start after the entry with this `seq`")
	flags.BoolVarP(&request.Follow, "follow", "f", false, "go on printing entries as they happen, across restarts of the server")
	flags.StringSliceVar(&request.Actions, "action", nil, "only these `actions`, such as token.created, or token for all of its kind")
	flags.StringVar(&f.actor, "actor", "", "only what this `user` did")
	flags.StringVar(&f.user, "user", "", "only what was done to this `user`")
	flags.StringVar(&f.workspace, "workspace", "", "only what concerns this `workspace`; give a deleted one's id")
	flags.StringVar(&f.board, "board", "", "only what was done to this `board`; give a purged one's id")
	flags.StringVar(&f.since, "since", "", "only entries from the start of this `time`")
	flags.StringVar(&f.until, "until", "", "only entries up to the end of this `time`")
	return a.calling(a.withZone(command, "UTC"), func(ctx context.Context, _ []string) error {
		zone, err := a.zone("")
		if err != nil {
			return err
		}
		if err := a.setAuditTimes(request, f, time.Now().In(zone)); err != nil {
			return err
		}
		if err := a.setAuditIDs(ctx, request, f); err != nil {
			return err
		}
		printer := &auditPrinter{app: a, names: terminal.Names{Zone: zone, User: a.client.UserLookup(ctx)}}
		if request.GetFollow() {
			return printer.follow(ctx, request)
		}
		return printer.once(ctx, request)
	})
}

func (a *app) setAuditTimes(request *boardlogv1.ReadAuditLogRequest, f auditFlags, now time.Time) error {
	if f.until != "" && request.GetFollow() {
		return usagef("--follow never ends, so it cannot go with --until")
	}
	times, err := parseRange(timeFlag{"--since", f.since}, timeFlag{"--until", f.until}, now)
	if err != nil {
		return err
	}
	if f.since != "" {
		request.Since = timestamppb.New(times.from.First)
	}
	if f.until != "" {
		request.Until = timestamppb.New(times.until.Last.Add(time.Nanosecond))
	}
	if times.dependsOnZone() && !a.json {
		a.noteRange("Entries", times)
	}
	return nil
}

func (a *app) setAuditIDs(ctx context.Context, request *boardlogv1.ReadAuditLogRequest, f auditFlags) (err error) {
	findBoard := func(ctx context.Context, ref string) (string, error) {
		found, err := a.client.FindBoard(ctx, ref)
		return found.ID, err
	}
	for _, filter := range []struct {
		ref       string
		id        *string
		find      func(context.Context, string) (string, error)
		mayBeGone bool
	}{
		{f.actor, &request.ActorId, a.client.FindUser, false},
		{f.user, &request.UserId, a.client.FindUser, false},
		{f.workspace, &request.WorkspaceId, a.client.FindWorkspace, true},
		{f.board, &request.BoardId, findBoard, true},
	} {
		if filter.ref == "" {
			continue
		}
		*filter.id, err = filter.find(ctx, filter.ref)
		if err == nil {
			continue
		}
		if !filter.mayBeGone || !api.ValidID(filter.ref) {
			return err
		}
		*filter.id = filter.ref
		if !a.json {
			a.note("Taking %s for the id of something that is gone: %s", filter.ref, terminal.Explain(err, api.RefusalOf(err), a.connection.URL))
		}
	}
	return nil
}

// auditPrinter prints the audit log, and counts what it has seen.
type auditPrinter struct {
	*app
	names                   terminal.Names
	messages, printed, lost uint64
}

// print prints the entries of one call, and moves the request past them.
func (p *auditPrinter) print(ctx context.Context, request *boardlogv1.ReadAuditLogRequest) error {
	for page, err := range p.client.AuditLog(ctx, request) {
		if err != nil {
			return err
		}
		p.messages, p.lost, request.AfterSeq = p.messages+1, p.lost+page.GetLost(), page.GetSeq()
		if page.GetLost() > 0 && request.GetFollow() {
			p.note("boardlog: warning: %s", lostEntries(page.GetLost()))
		}
		for _, entry := range page.GetEntries() {
			p.printed++
			if !p.json {
				fmt.Fprintln(p.out, p.names.AuditLine(entry))
			} else if err := p.printJSON(entry); err != nil {
				return err
			}
		}
		if err := p.out.Flush(); err != nil {
			return exitError{err, exitFailure}
		}
	}
	return nil
}

func lostEntries(count uint64) error {
	return fmt.Errorf("the audit log has lost %d of its entries to damage on disk; an older backup may have them", count)
}

func (p *auditPrinter) once(ctx context.Context, request *boardlogv1.ReadAuditLogRequest) error {
	if err := p.print(ctx, request); err != nil {
		return err
	}
	if p.lost > 0 {
		return exitError{lostEntries(p.lost), exitDiffers}
	}
	if p.printed == 0 && !p.json {
		p.note("No entries match%s.", wordIf(len(request.GetActions()) > 0, " the action "+terminal.Clean(strings.Join(request.GetActions(), " or "))))
	}
	return nil
}

// follow prints until ctx ends. Once the server has answered, it reconnects after any fault that may pass.
func (p *auditPrinter) follow(ctx context.Context, request *boardlogv1.ReadAuditLogRequest) error {
	for noted := uint64(0); ; {
		err := p.print(ctx, request)
		if ctx.Err() != nil {
			return nil // An interrupt is the normal way to stop --follow.
		}
		reason := api.RefusalOf(err).GetReason()
		passes := reason == refusal.Unavailable || reason == refusal.Busy || reason == boardlogv1.Reason_REASON_UNSPECIFIED
		if p.messages == 0 || !passes || errors.As(err, new(exitError)) {
			return err
		}
		if noted != p.messages && !p.json {
			p.note("Lost the server at %s; trying again.", p.connection.URL)
		}
		noted = p.messages
		select {
		case <-time.After(time.Second):
		case <-ctx.Done():
		}
	}
}

// writeAuditLog writes the entries that concern a workspace, as `audit --json` prints them.
func (a *app) writeAuditLog(ctx context.Context, to io.Writer, request *boardlogv1.ReadAuditLogRequest) error {
	for page, err := range a.client.AuditLog(ctx, request) {
		if err != nil {
			return err
		}
		if page.GetLost() > 0 {
			a.note("boardlog: warning: %s", lostEntries(page.GetLost()))
		}
		for _, entry := range page.GetEntries() {
			if err := writeJSON(to, entry); err != nil {
				return err
			}
		}
		request.AfterSeq = page.GetSeq()
	}
	return nil
}
