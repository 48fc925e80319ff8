package backup

import (
	"maps"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/storage/backupstore"
	"github.com/boardlog/boardlog/internal/storage/eventlog"
	"github.com/boardlog/boardlog/internal/stored"
)

func TestACutNeverSplitsAMoveOrAnImport(t *testing.T) {
	c := newCut(time.Unix(10, 0))
	note := func(boardID string, seq uint64, seconds int64, event *boardlogv1.Event) {
		c.note(&eventlog.Commit{
			Key: eventlog.Board(boardID), First: seq, Mark: eventlog.Mark{Seq: seq, Time: time.Unix(seconds, 0)},
			Events: []*boardlogv1.Event{event}, Receipts: []*stored.Receipt{{FirstSeq: seq}},
		})
	}
	half := func(boardID string, seq uint64) *boardlogv1.Event {
		return &boardlogv1.Event{OtherHalf: &boardlogv1.EventLink{BoardId: boardID, Seq: seq}}
	}
	// The clock of one board in each move is ahead.
	note("from", 5, 9, half("to", 3))
	note("to", 3, 11, half("from", 5))
	note("ahead", 2, 11, half("behind", 7))
	note("behind", 7, 9, half("ahead", 2))
	note("overtaken", 4, 10, nil)
	note("import", 1, 1, nil)
	note("import", 2, 11, &boardlogv1.Event{Type: api.EventBoardImported})
	want := map[eventlog.Key]uint64{"board.from": 5, "board.to": 3, "board.ahead": 2, "board.behind": 7, "board.import": 1}
	if !maps.Equal(c.limits, want) {
		t.Errorf("the limits are %v", c.limits)
	}
}

func TestStateIsFittedToACut(t *testing.T) {
	until := timestamppb.New(time.Unix(10, 0))
	state := newStateCut(&cut{until: until.AsTime(), limits: map[eventlog.Key]uint64{"board.b": 5}}, 20, nil)
	for key, values := range map[string][2]proto.Message{
		"consumer-lease.all": {&stored.ConsumerLease{Position: "30-0123456789abcdef"}, &stored.ConsumerLease{Position: "20"}},
		"consumer-progress.p": {
			&stored.ConsumerProgress{StreamSeq: 30, Behind: []*stored.BoardBacklog{
				{BoardId: "b", NextSeq: 2, LastSeq: 9, DoneSeqs: []uint64{4, 5}}, {BoardId: "other", NextSeq: 9, SinceStreamSeq: 21},
			}},
			&stored.ConsumerProgress{StreamSeq: 20, Behind: []*stored.BoardBacklog{{BoardId: "b", NextSeq: 2, LastSeq: 4, DoneSeqs: []uint64{4}}}},
		},
		"inbox.u": {
			&stored.Inbox{Entries: []*stored.InboxEntry{{BoardId: "b", Seq: 4}, {BoardId: "b", Seq: 5}, {BoardId: "other", Seq: 5}}},
			&stored.Inbox{Entries: []*stored.InboxEntry{{BoardId: "b", Seq: 4}, {BoardId: "other", Seq: 5}}},
		},
		"watch.b.u":     {&stored.BoardWatches{AfterSeq: map[string]uint64{"c": 9}}, &stored.BoardWatches{AfterSeq: map[string]uint64{"c": 4}}},
		"timer-rules.b": {&timestamppb.Timestamp{Seconds: 99}, until},
	} {
		data, _ := proto.Marshal(values[0])
		entry := valueEntry(storeKey{stateStore, optionalPrefix + key}, data, until)
		if err := state.fit(entry); err != nil || proto.Unmarshal(stateIn(entry).GetValue(), values[0]) != nil || !proto.Equal(values[0], values[1]) {
			t.Errorf("%s is %v, with error %v", key, values[0], err)
		}
	}
	if timers, err := state.missingTimers(); err != nil || len(timers) != 1 || keyOf(timers[0]).key != "optional.timer-reminders.b" {
		t.Errorf("the added timers are %v, with error %v", timers, err)
	}
}

// The additions are those of busy and quiet hours in turn, with an import now and then.
func TestMergingKeepsPiecesFewAndRewritesLittle(t *testing.T) {
	const full = backupstore.DefaultPieceBytes
	var pieces []*stored.BackupPiece
	var added, rewritten uint64
	for round := range uint64(100_000) {
		size := 100 + round*7919%3000*(round/1800%2)
		if round%20_000 == 0 {
			size = full
		}
		added, pieces = added+size, append(pieces, &stored.BackupPiece{ContentBytes: size})
		if from := backupstore.MergeFrom(pieces, full); from < len(pieces) {
			merged := backupstore.ContentBytes(pieces[from:])
			rewritten, pieces = rewritten+merged, append(pieces[:from], &stored.BackupPiece{ContentBytes: merged})
		}
	}
	if uint64(len(pieces)) > 10*added/full || rewritten > 10*added {
		t.Errorf("%d bytes are in %d pieces, after %d were rewritten", added, len(pieces), rewritten)
	}
}
