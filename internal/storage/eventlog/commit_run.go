package eventlog

import (
	"sort"
	"time"
)

const (
	runBytes = 4 << 20
	// runAge is how long a commit stays cached. It limits how long a commit that the log has lost is still returned.
	runAge = 2 * time.Second
)

// commitRun caches consecutive commits of the log. It is not safe for concurrent use.
type commitRun struct {
	// after is the stream sequence that the first commit follows.
	after   uint64
	commits []cachedCommit
	bytes   int
}

type cachedCommit struct {
	*Commit
	readAt time.Time
	bytes  int
}

// end returns the stream sequence of the last commit.
func (r *commitRun) end() uint64 {
	if len(r.commits) == 0 {
		return r.after
	}
	return r.commits[len(r.commits)-1].StreamSeq
}

// add appends the log's next commit after a stream sequence. If that leaves a gap, the run starts again.
func (r *commitRun) add(after uint64, commit *Commit, now time.Time) {
	if after != r.end() {
		*r = commitRun{after: after}
	}
	const overhead = 512
	bytes := overhead
	if commit.hasContent() {
		bytes += commit.Size
	}
	r.commits, r.bytes = append(r.commits, cachedCommit{commit, now, bytes}), r.bytes+bytes
}

// trim drops the oldest commits, until the run is within runBytes and runAge.
func (r *commitRun) trim(now time.Time) {
	for len(r.commits) > 0 && (r.bytes > runBytes || now.Sub(r.commits[0].readAt) > runAge) {
		r.after, r.bytes = r.commits[0].StreamSeq, r.bytes-r.commits[0].bytes
		r.commits[0] = cachedCommit{}
		r.commits = r.commits[1:]
	}
}

// next returns up to count commits after a stream sequence, or none if the run lacks the first of them. They are
// copies, because a reader decodes a commit in place, and sets Err if it fails a continuity check.
func (r *commitRun) next(after, count uint64) []*Commit {
	if after < r.after {
		return nil
	}
	first := sort.Search(len(r.commits), func(i int) bool { return r.commits[i].StreamSeq > after })
	copies := make([]Commit, min(uint64(len(r.commits)-first), count))
	commits := make([]*Commit, len(copies))
	for i := range copies {
		copies[i] = *r.commits[first+i].Commit
		commits[i] = &copies[i]
	}
	return commits
}
