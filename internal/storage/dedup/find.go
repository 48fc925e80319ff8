// Package dedup finds a request that is already in the log, so that a retry gets the original response and is
// not applied twice.
package dedup

import (
	"context"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/storage/eventlog"
)

// Request identifies a request. A request id is unique only for one actor on one board. The runs of rules
// have no ActorID.
type Request struct {
	Key         eventlog.Key
	ActorID, ID string
	// Since is the board's cursor when the request was made, or nil. An Index remembers only the latest
	// requests. If Since is set, Find also searches the log for older ones.
	Since *api.Cursor
}

// Applied is a request that is in the log.
type Applied struct {
	Events []*boardlogv1.Event
	Digest []byte
	// Commit is the end of the commit that holds the request.
	Commit eventlog.Mark
}

// Hit is the result of looking up a request in an Index.
type Hit struct {
	// StreamSeq is the stream sequence of the commit that holds the request, or zero if the index lacks the request.
	StreamSeq uint64
	// Forgotten is the seq of the first event of the newest request that was evicted from the index.
	Forgotten uint64
}

// Indexes keeps the Index of each board.
type Indexes interface {
	// LookUpRequest looks a request up in the board's index, which must include every commit up to head.
	LookUpRequest(ctx context.Context, key eventlog.Key, head eventlog.Mark, hash Hash) (Hit, error)
}

// Find returns the request if it is in the board's history up to head, and nil otherwise. It may also find a
// request that was committed after head. The board must not have been purged.
func Find(ctx context.Context, log *eventlog.Log, indexes Indexes, head eventlog.Mark, request Request) (*Applied, error) {
	if head.Seq == 0 {
		return nil, nil
	}
	hit, err := indexes.LookUpRequest(ctx, request.Key, head, hashOf(request.ActorID, request.ID))
	if err != nil {
		return nil, err
	}
	if hit.StreamSeq != 0 {
		commit, err := log.CommitAt(ctx, request.Key, hit.StreamSeq)
		if commit == nil || err != nil {
			return nil, err
		}
		if err := commit.Decode(); err != nil {
			return nil, err
		}
		return request.in(commit), nil
	}
	if !request.isOlderThan(hit, head) {
		return nil, nil
	}
	return searchLog(ctx, log, head, eventlog.Mark{Seq: hit.Forgotten}, request)
}

// MaySearchLog reports whether the request's Since cursor is older than the board's index, so that Find may have to
// read a long history. The board must not have been purged.
func MaySearchLog(ctx context.Context, indexes Indexes, head eventlog.Mark, request Request) (bool, error) {
	if request.Since == nil || request.Since.Seq >= head.Seq {
		return false, nil
	}
	hit, err := indexes.LookUpRequest(ctx, request.Key, head, hashOf(request.ActorID, request.ID))
	return err == nil && request.isOlderThan(hit, head), err
}

func (r Request) isOlderThan(index Hit, head eventlog.Mark) bool {
	return r.Since != nil && r.Since.Seq < min(index.Forgotten, head.Seq)
}

// searchLog looks for the request in the commits that are newer than its Since cursor, but too old for the index.
func searchLog(ctx context.Context, log *eventlog.Log, head, until eventlog.Mark, request Request) (*Applied, error) {
	first, err := log.Locate(ctx, request.Key, head, request.Since.Seq+1)
	if err != nil {
		return nil, err
	}
	if found := request.in(first); found != nil {
		return found, nil
	}
	for commit, err := range log.Read(ctx, request.Key, first.Mark, until) {
		if err != nil {
			return nil, err
		}
		if found := request.in(commit); found != nil {
			return found, nil
		}
	}
	return nil, nil
}

func (r Request) in(commit *eventlog.Commit) *Applied {
	for _, receipt := range commit.Receipts {
		events := commit.Request(receipt.GetFirstSeq())
		if senderOf(events[0]) == r.ActorID && events[0].GetRequestId() == r.ID {
			return &Applied{Events: events, Digest: receipt.GetDigest(), Commit: commit.Mark}
		}
	}
	return nil
}

// senderOf returns the actor under whom an event's request is remembered. A rule's run is remembered under nobody,
// so that no user's request can be mistaken for it.
func senderOf(event *boardlogv1.Event) string {
	if event.GetCause() != nil {
		return ""
	}
	return event.GetActorId()
}
