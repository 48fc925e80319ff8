package eventlog

import (
	"bytes"
	"context"
	"path"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/board"
	"github.com/boardlog/boardlog/internal/storage/boardindex"
	"github.com/boardlog/boardlog/internal/stored"
)

const (
	// erasuresAtOnce limits the boards in one round of erasures. A round shares one flush and most of its compactions.
	erasuresAtOnce = 64
	// After a round, erasures pause for erasureRest times as long as it took.
	erasureRest = 3
)

// finishErasures takes purged and redacted text off the index's disk.
func (x *Indexer) finishErasures(ctx context.Context) error {
	started := time.Now()
	if !x.erasuresDue || started.Before(x.nextErasure) {
		return nil
	}
	erasures, err := x.index.Erasures(erasuresAtOnce)
	if err != nil {
		return err
	}
	for _, erasure := range erasures {
		if err := x.blankBoard(ctx, erasure); err != nil {
			return err
		}
	}
	for _, erasure := range erasures {
		if err := x.index.FinishErasure(ctx, erasure.Board); err != nil {
			return err
		}
	}
	x.erasuresDue, x.nextErasure = len(erasures) == erasuresAtOnce, time.Now().Add(erasureRest*time.Since(started))
	return nil
}

// blankBoard replaces a board's commits with copies that lack the redacted text. Every reader blanks what it reads
// anyway, so it gets the same result from either.
func (x *Indexer) blankBoard(ctx context.Context, erasure boardindex.Erasure) error {
	redactions, err := parseRedactions(erasure.Notes)
	if err != nil {
		return err
	}
	for next := uint64(1); next <= redactions.state.RedactedThrough(); {
		entries, err := x.entriesFrom(erasure.Board, next)
		if len(entries) == 0 || err != nil {
			return err
		}
		next = entries[len(entries)-1].First + 1
		if err := x.index.Write(ctx, func(batch *boardindex.Batch) error {
			for _, entry := range entries {
				if body, changed := redactions.blank(entry.Body); changed {
					entry.Body = body
					batch.Put(erasure.Board, entry)
				}
			}
			return nil
		}); err != nil {
			return err
		}
	}
	return ctx.Err()
}

// entriesFrom returns about one fetch of a board's entries.
func (x *Indexer) entriesFrom(board string, seq uint64) (entries []boardindex.Entry, _ error) {
	err := x.index.Read(board, func(cursor *boardindex.Cursor) {
		size := 0
		for entry, ok := cursor.From(seq); ok && size < boardFetchBytes; entry, ok = cursor.Next() {
			entries, size = append(entries, entry), size+len(entry.Body)
		}
	})
	return entries, err
}

// redactions blanks the bodies of one board's commits.
type redactions struct {
	// state holds only redaction records.
	state *board.State
	// ids holds the last part of each redacted key. A body that contains none of them has nothing to blank.
	ids [][]byte
}

func parseRedactions(notes [][]byte) (r redactions, _ error) {
	entries := make([]board.Entry, len(notes))
	for i, note := range notes {
		record := new(boardlogv1.Record)
		if err := proto.Unmarshal(note, record); err != nil {
			return r, err
		}
		entries[i] = board.Entry{Record: record, Seq: record.GetRedaction().GetSeq()}
		r.ids = append(r.ids, []byte(path.Base(record.GetKey())))
	}
	r.state = board.Restore(slices.Values(entries), 0, time.Time{})
	return r, nil
}

// blank returns a commit's body without the redacted text. A damaged body becomes empty, which no reader accepts.
func (r redactions) blank(body []byte) (_ []byte, changed bool) {
	if !slices.ContainsFunc(r.ids, func(id []byte) bool { return bytes.Contains(body, id) }) {
		return nil, false
	}
	var content stored.Commit
	if proto.Unmarshal(body, &content) != nil {
		return nil, true
	}
	events := r.state.BlankAll(content.GetEvents())
	if slices.Equal(events, content.GetEvents()) {
		return nil, false
	}
	content.Events = events
	body, _ = proto.Marshal(&content) // What was just decoded can be encoded.
	return body, true
}
