package main

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"time"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
)

// clockSlack is how far the nodes' clocks may differ, and so how far the log may be out of the order of time.
const clockSlack = 10 * time.Minute

// errProbed ends a read of the feed at its first commit.
var errProbed = errors.New("the commit has been read")

// skipOlder changes a request to start not long before --since, so that a recent span costs little in a long log.
// Like findTail, it looks further and further back from the end.
func (p *feedPrinter) skipOlder(ctx context.Context, request *boardlogv1.ReplayLogRequest) error {
	end, err := p.logEnd(ctx)
	if err != nil {
		return err
	}
	for window := uint64(firstTailWindow); window < end; window *= tailWindowGrowth {
		after := strconv.FormatUint(end-window, 10)
		at, err := p.timeAfter(ctx, request.GetWorkspaceId(), after)
		if err != nil {
			return err
		}
		if !at.IsZero() && at.Before(p.filter.Since.Add(-clockSlack)) {
			request.AfterPosition = after
			break
		}
	}
	return nil
}

// timeAfter returns when the first visible commit after a position was stored, or zero if there is none. It passes over
// imported commits, whose times are older than their place in the log. An imported move may lack that mark, so it
// passes over moves between boards too.
func (a *app) timeAfter(ctx context.Context, workspaceID, position string) (at time.Time, _ error) {
	probe := &boardlogv1.ReplayLogRequest{AfterPosition: position, WorkspaceId: workspaceID, SkipImported: true, WithWorkspaceEvents: true}
	err := a.eachFrame(ctx, probe, func(frame *boardlogv1.ReplayLogResponse) error {
		events := frame.GetEvents()
		if len(events) == 0 || slices.ContainsFunc(events, func(event *boardlogv1.Event) bool { return event.GetOtherHalf() != nil }) {
			return nil
		}
		at = events[len(events)-1].GetTime().AsTime()
		return errProbed
	})
	if errors.Is(err, errProbed) {
		return at, nil
	}
	return at, err
}
