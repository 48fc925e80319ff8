package main

import (
	"context"
	"strconv"

	"google.golang.org/protobuf/proto"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/cli/remote"
	"github.com/boardlog/boardlog/internal/cli/terminal"
)

// The search for the last events reads this much of the end of a history, and then more and more of it. So its
// cost depends on how far back those events are, and not on how long the history is.
const firstTailWindow, tailWindowGrowth = 64, 8

// tail keeps the places of the last matching events. A place is an event of a board, or a commit of the log.
type tail struct {
	wanted int
	// seqs has the place of each kept event, in order.
	seqs []uint64
}

func (t *tail) add(seq uint64) {
	t.seqs = append(t.seqs, seq)
	// Drop only whole places, so that the number of events to skip in the first place is known.
	if extra := len(t.seqs) - t.wanted; extra > 0 && t.seqs[extra] != t.seqs[extra-1] {
		t.seqs = t.seqs[extra:]
	}
}

// findTail returns the cursor after which the last n matching events come, and how many other matching events come
// before them. The history runs from the cursor floor to the seq end. scan reports each match after a cursor.
func findTail(n uint32, floor string, end uint64, scan func(after string, found func(seq uint64)) error) (after string, skip int, _ error) {
	if n == 0 {
		return strconv.FormatUint(end, 10), 0, nil
	}
	for window := uint64(firstTailWindow); ; window *= tailWindowGrowth {
		last, after := tail{wanted: int(n)}, floor
		if end > remote.SeqOf(floor)+window {
			after = strconv.FormatUint(end-window, 10)
		}
		if err := scan(after, last.add); err != nil {
			return "", 0, err
		}
		if len(last.seqs) >= last.wanted {
			return strconv.FormatUint(last.seqs[0]-1, 10), len(last.seqs) - last.wanted, nil
		}
		if after == floor {
			return floor, 0, nil
		}
	}
}

// boardTail returns the cursor at which --tail starts on one board.
func (a *app) boardTail(ctx context.Context, boardID string, f replayFlags, filter terminal.Filter) (string, error) {
	heads, err := a.client.Replay.GetCursors(ctx, &boardlogv1.GetCursorsRequest{BoardIds: []string{boardID}})
	if err != nil {
		return "", err
	}
	var end uint64
	for _, head := range heads.GetBoards() {
		end = remote.SeqOf(head.GetCursor())
	}
	after, _, err := findTail(*f.tail, f.after, end, func(after string, found func(uint64)) error {
		for page, err := range a.client.History(ctx, &boardlogv1.ReplayRequest{BoardId: boardID, After: after}) {
			if err != nil {
				return err
			}
			for _, event := range page.GetEvents() {
				if filter.Match(event) {
					found(event.GetSeq())
				}
			}
		}
		return nil
	})
	return after, err
}

// startAtTail changes a request to start at the last n events that the printer would print.
func (p *feedPrinter) startAtTail(ctx context.Context, request *boardlogv1.ReplayLogRequest, n uint32) error {
	end, err := p.logEnd(ctx)
	if err != nil {
		return err
	}
	request.AfterPosition, p.skip, err = findTail(n, request.GetAfterPosition(), end, func(after string, found func(uint64)) error {
		window := proto.CloneOf(request)
		window.AfterPosition, window.Follow = after, false
		return p.eachFrame(ctx, window, func(frame *boardlogv1.ReplayLogResponse) error {
			for range p.matching(frame) {
				found(remote.SeqOf(frame.GetPosition()))
			}
			return nil
		})
	})
	return err
}

// logEnd returns the number of the log's last commit.
func (a *app) logEnd(ctx context.Context) (end uint64, _ error) {
	err := a.eachFrame(ctx, &boardlogv1.ReplayLogRequest{FromNow: true}, func(frame *boardlogv1.ReplayLogResponse) error {
		end = remote.SeqOf(frame.GetPosition())
		return nil
	})
	return end, err
}
