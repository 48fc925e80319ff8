package server

import (
	"errors"
	"io"
	"maps"
	"slices"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/testenv/servertest"
	"github.com/boardlog/boardlog/services"
)

func atSeq(boardID string, seq int) *boardlogv1.GetBoardRequest {
	return &boardlogv1.GetBoardRequest{BoardId: boardID, At: &boardlogv1.GetBoardRequest_AtSeq{AtSeq: uint64(seq)}}
}

func smallFrames() servertest.Option {
	return servertest.With(func(c *services.Config) { c.FrameBytes = 400 })
}

func editedBoard(t *testing.T, user *servertest.Client) []*boardlogv1.Event {
	user.NewBoard(t, "b")
	for i := range 4 {
		user.Do(t, "b", `{"createCard":{"cardId":"c%d","listId":"todo","title":"Card","description":"Text"}}`, i)
	}
	user.Do(t, "b", `{"moveCard":{"cardId":"c0","listId":"done"}}, {"deleteCard":{"cardId":"c1"}}`)
	user.Do(t, "b", `{"updateCard":{"cardId":"c2","archived":true}}, {"addComment":{"cardId":"c3","commentId":"m","text":"Hello"}}`)
	return user.History(t, "b", "")
}

func TestABoardCanBeReadAtAnyTime(t *testing.T) {
	t.Parallel()
	user := servertest.Start(t, smallFrames()).Operator
	events := editedBoard(t, user)
	for _, event := range events {
		for _, at := range []time.Time{event.GetTime().AsTime().Add(-time.Nanosecond), event.GetTime().AsTime()} {
			firstAfter := slices.IndexFunc(append(events, nil), func(e *boardlogv1.Event) bool {
				return e == nil || e.GetTime().AsTime().After(at)
			})
			got, _ := user.RecordsAt(t, &boardlogv1.GetBoardRequest{
				BoardId: "b", At: &boardlogv1.GetBoardRequest_AtTime{AtTime: timestamppb.New(at)},
			})
			got.MustEqual(t, servertest.Records{}.Apply(events[:firstAfter]...))
			since := servertest.Must(user.Replay.Replay(t.Context(), &boardlogv1.ReplayRequest{
				BoardId: "b", SinceTime: timestamppb.New(at.Add(time.Nanosecond)), Limit: 1,
			}))
			sameEvents(t, since.GetEvents(), events[firstAfter:min(firstAfter+1, len(events))])
		}
	}
	_, err := user.Replay.GetBoard(t.Context(), atSeq("b", len(events)+1))
	servertest.Refused(t, err, refusal.CursorAhead)
}

func TestADiffTurnsOnePointIntoAnother(t *testing.T) {
	t.Parallel()
	user := servertest.Start(t, smallFrames()).Operator
	events := editedBoard(t, user)
	for from := 0; from <= len(events); from += 3 {
		for to := len(events); to >= 0; to -= 4 {
			request := servertest.Parse[boardlogv1.DiffBoardRequest](`{"boardId":"b","fromSeq":%d,"toSeq":%d}`, from, to)
			records := servertest.Records{}.Apply(events[:from]...)
			for more := true; more; more = request.GetPageToken() != "" {
				page := servertest.Must(user.Replay.DiffBoard(t.Context(), request))
				records.Apply(&boardlogv1.Event{Changes: page.GetChanges()})
				request.PageToken = page.GetNextPageToken()
			}
			records.MustEqual(t, servertest.Records{}.Apply(events[:to]...))
		}
	}
}

func TestPagesOfABoardShowOnePoint(t *testing.T) {
	t.Parallel()
	user := servertest.Start(t, smallFrames()).Operator
	want := servertest.Records{}.Apply(editedBoard(t, user)...)
	first := servertest.Must(user.Replay.GetBoard(t.Context(), &boardlogv1.GetBoardRequest{BoardId: "b"}))
	user.Do(t, "b", `{"renameList":{"listId":"todo","name":"Later"}}`)
	got, cursor := user.RecordsAt(t, &boardlogv1.GetBoardRequest{BoardId: "b", PageToken: first.GetNextPageToken()})
	if got.Put(first.GetRecords()); cursor != first.GetCursor() {
		t.Fatalf("the pages are at %s and %s", first.GetCursor(), cursor)
	}
	got.MustEqual(t, want)
	_, err := user.Replay.GetBoard(t.Context(), &boardlogv1.GetBoardRequest{BoardId: "b", PageToken: "nonsense"})
	servertest.Refused(t, err, refusal.Invalid)
}

func TestAFilterLeavesOutCommentsAndArchivedCards(t *testing.T) {
	t.Parallel()
	user := servertest.Start(t).Operator
	want := servertest.Records{}.Apply(editedBoard(t, user)...)
	maps.DeleteFunc(want, func(key string, _ *boardlogv1.Record) bool {
		return key == "cards/c2" || key == "cards/c2/description" || key == "cards/c3/comments/m"
	})
	got, _ := user.RecordsAt(t, &boardlogv1.GetBoardRequest{
		BoardId: "b", Filter: &boardlogv1.RecordFilter{WithoutComments: true, WithoutArchivedCards: true},
	})
	got.MustEqual(t, want)
}

func TestABoardCanBeCopiedAsItStood(t *testing.T) {
	t.Parallel()
	server := servertest.Start(t)
	editedBoard(t, server.Operator)
	viewer := server.NewUser(t, "viewer")
	server.Operator.Do(t, "b", `{"setMember":{"userId":%q,"role":"ROLE_VIEWER"}}`, viewer.UserID)
	seq := slices.IndexFunc(viewer.History(t, "b", ""), func(event *boardlogv1.Event) bool { return event.GetType() == "card.moved" })
	request := servertest.Parse[boardlogv1.CopyBoardRequest](`{"boardId":"b","atSeq":%d,"newBoardId":"copy","name":"Copy"}`, seq)
	servertest.Must(viewer.Board.CopyBoard(t.Context(), request))
	copied, _ := viewer.Records(t, "copy")
	if copied["board"].GetBoard().GetName() != "Copy" || copied["cards/c0"].GetCard().GetListId() != "todo" ||
		copied["cards/c1/description"].GetDescription().GetText() != "Text" || copied["members/"+server.Operator.UserID] != nil {
		t.Fatal(copied)
	}
	viewer.Do(t, "copy", addCard)
	_, err := viewer.Board.CopyBoard(t.Context(), request)
	servertest.Refused(t, err, refusal.IDTaken)
}

func wholeLog(t testing.TB, user *servertest.Client, after string) (frames []*boardlogv1.ReplayLogResponse) {
	stream := servertest.Must(user.Replay.ReplayLog(t.Context(), &boardlogv1.ReplayLogRequest{AfterPosition: after}))
	defer stream.Close()
	for {
		frame, err := stream.Receive()
		if errors.Is(err, io.EOF) {
			return frames
		} else if err != nil {
			t.Fatal(err)
		}
		frames = append(frames, frame)
	}
}

func TestTheWholeLogReplaysFromAnyPositionAndFollows(t *testing.T) {
	t.Parallel()
	user := servertest.Start(t).Operator
	written := []*boardlogv1.SubmitResponse{user.NewBoard(t, "a"), user.NewBoard(t, "b"), user.Do(t, "a", addCard)}
	after := ""
	for i := range written {
		frames := wholeLog(t, user, after)
		if len(frames) != len(written)-i || frames[0].GetBoardId() != written[i].GetBoardId() ||
			frames[0].GetPosition() != written[i].GetPosition() {
			t.Fatalf("after %q came %v", after, frames)
		}
		sameEvents(t, frames[0].GetEvents(), written[i].GetEvents())
		after = frames[0].GetPosition()
	}
	stream := servertest.Must(user.Replay.ReplayLog(patient(t), &boardlogv1.ReplayLogRequest{AfterPosition: after, Follow: true}))
	defer stream.Close()
	added := user.Do(t, "b", addCard)
	sameEvents(t, servertest.Must(stream.Receive()).GetEvents(), added.GetEvents())
}
