// Package dedup finds a request that is already in the log, so that a retry gets its first answer
// and is not applied twice.
package dedup

import (
	"context"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/storage/eventlog"
)

// Request names a request. Its id is unique only for its actor and board.
type Request struct {
	Key         eventlog.Key
	ActorID, ID string
	// Since is where the board was when the request was made, or nil. With it, the search goes
	// past the latest requests, which are all that an Index remembers.
	Since *api.Cursor
}

// Applied is a request that is in the log.
type Applied struct {
	Events []*boardlogv1.Event
	Digest []byte
	// Commit is the end of the commit that holds it.
	Commit eventlog.Mark
}

// Hit is what an Index knows of a request.
type Hit struct {
	// StreamSeq is the commit that holds the request, or zero.
	StreamSeq uint64
	// Forgotten is the first event of the newest request that the index no longer holds.
	Forgotten uint64
}

// Indexes keeps the Index of each board.
type Indexes interface {
	// LookUpRequest asks an index that holds every commit up to head.
	LookUpRequest(ctx context.Context, key eventlog.Key, head eventlog.Mark, hash Hash) (Hit, error)
}

// Find returns a request if its board holds it at head, or nil. It may also return one that came
// later. The board must not have been purged.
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
	if request.Since == nil || request.Since.Seq >= min(hit.Forgotten, head.Seq) {
		return nil, nil
	}
	return searchLog(ctx, log, head, eventlog.Mark{Seq: hit.Forgotten}, request)
}

// searchLog reads the commits from the request's Since up to those that are still indexed.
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
		if events[0].GetActorId() == r.ActorID && events[0].GetRequestId() == r.ID {
			return &Applied{Events: events, Digest: receipt.GetDigest(), Commit: commit.Mark}
		}
	}
	return nil
}
