package command

import (
	"iter"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/limits"
	"github.com/boardlog/boardlog/internal/formats/importfile"
	"github.com/boardlog/boardlog/internal/storage/eventlog"
)

// packCommits splits a history into commits, few enough for one atomic batch. It splits only
// between requests. The last request gets a commit of its own, to keep that commit small: every
// check of the board's head reads it. Each iteration yields the same commits.
func packCommits(history importfile.History, totalBytes int) eventlog.EventGroups {
	const leastBytes = 64 << 10
	// Any two consecutive commits together exceed target, which limits the number of commits.
	target := max(leastBytes, totalBytes/(eventlog.MaxBatch/2-2))
	return func(yield func([]*boardlogv1.Event, error) bool) {
		var commit []*boardlogv1.Event
		size := 0
		for request, err := range splitRequests(history) {
			if err != nil {
				yield(nil, err)
				return
			}
			if len(commit) > 0 && (size+request.bytes > target || request.last) {
				if !yield(commit, nil) {
					return
				}
				commit, size = nil, 0
			}
			commit, size = append(commit, request.events...), size+request.bytes
		}
		yield(commit, nil)
	}
}

type requestEvents struct {
	events []*boardlogv1.Event
	bytes  int
	// last is true for the history's last request.
	last bool
}

// splitRequests yields a history's events one request at a time. A request that is too large for
// one message, such as the copy of a large board, is split into several requests.
func splitRequests(history importfile.History) iter.Seq2[requestEvents, error] {
	return func(yield func(requestEvents, error) bool) {
		var request requestEvents
		var previous *boardlogv1.Event
		for event, err := range history {
			if err != nil {
				yield(requestEvents{}, err)
				return
			}
			bytes := limits.EventBytes(event)
			full := request.bytes+bytes > limits.RequestEventBytes.Max+groupBytes
			if previous != nil && (full || !previous.GetRequestContinues()) {
				previous.RequestContinues = false
				if !yield(request, nil) {
					return
				}
				request = requestEvents{}
			}
			request.events, request.bytes, previous = append(request.events, event), request.bytes+bytes, event
		}
		previous.RequestContinues, request.last = false, true
		yield(request, nil)
	}
}
