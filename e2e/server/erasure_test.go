package server

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/nats-io/nats.go/jetstream"
	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/storage/eventlog"
	"github.com/boardlog/boardlog/internal/storage/natsconn"
	"github.com/boardlog/boardlog/internal/stored"
	"github.com/boardlog/boardlog/internal/testenv"
	"github.com/boardlog/boardlog/internal/testenv/servertest"
)

const secret = "hunter2secret"

// inStream reports whether any message of a stream holds text.
func inStream(t *testing.T, node *servertest.Server, name, text string) bool {
	conn := servertest.Must(natsconn.Open(natsconn.Config{URL: node.Config.NATS.URL, Logger: testenv.Logger(t)}))
	defer conn.Close()
	for message := new(jetstream.RawStreamMsg); ; {
		message = servertest.Must(conn.Next(t.Context(), name, ">", message.Sequence+1))
		if message == nil {
			return false
		} else if bytes.Contains(message.Data, []byte(text)) {
			return true
		}
	}
}

func database(t testing.TB, node *servertest.Server) *mongo.Database {
	client := servertest.Must(mongo.Connect(options.Client().ApplyURI(node.Config.MongoURI)))
	t.Cleanup(func() { _ = client.Disconnect(context.Background()) })
	return client.Database(node.Config.MongoDatabase)
}

// inDocuments reports whether any collection, of any generation, holds text.
func inDocuments(t *testing.T, db *mongo.Database, text string) bool {
	for _, name := range servertest.Must(db.ListCollectionNames(t.Context(), bson.M{"type": "collection"})) {
		var documents []bson.Raw
		if cursor, err := db.Collection(name).Find(t.Context(), bson.D{}); err == nil && cursor.All(t.Context(), &documents) == nil {
			for _, document := range documents {
				if bytes.Contains(document, []byte(text)) {
					return true
				}
			}
		}
	}
	return false
}

func rebuild(t testing.TB, operator *servertest.Client) {
	stream := servertest.Must(operator.Admin.Rebuild(patient(t), &boardlogv1.RebuildRequest{}))
	defer stream.Close()
	for {
		if _, err := stream.Receive(); errors.Is(err, io.EOF) {
			return
		} else if err != nil {
			t.Fatal(err)
		}
	}
}

// secretBoard has the secret in a title, a description and a comment, in snapshots and in two
// generations of documents.
func secretBoard(t *testing.T, node *servertest.Server) (first *boardlogv1.SubmitRequest) {
	user := node.Operator
	user.NewBoard(t, "b")
	first = servertest.Request("b", `{"createCard":{"cardId":"c","listId":"todo","title":%[1]q,"description":%[1]q}},
		{"addComment":{"cardId":"c","commentId":"m","text":%[1]q}}`, secret)
	first.RequestId = "first"
	servertest.Must(user.Board.Submit(t.Context(), first))
	user.Do(t, "b", `{"editDescription":{"cardId":"c","text":"Harmless"}}, {"moveCard":{"cardId":"c","listId":"done"}}`)
	for range 3 {
		user.Do(t, "b", `{"createCard":{"listId":"todo","title":"Filler","description":%q}}`, strings.Repeat("x", 60_000))
	}
	rebuild(t, user)
	testenv.Eventually(t, "a snapshot holds the secret", func() bool { return inStream(t, node, "BOARDLOG_SNAPSHOTS", secret) })
	if !inDocuments(t, database(t, node), secret) {
		t.Fatal("the documents never held the secret")
	}
	return first
}

func TestRedactedTextNeverComesOutAgain(t *testing.T) {
	t.Parallel()
	a, b, _ := twoNodes(t, servertest.WithMongo())
	user := b.Operator
	first := secretBoard(t, a)
	before := user.History(t, "b", "")
	servertest.Must(user.Replay.GetBoard(t.Context(), atSeq("b", len(before)-1)))

	redacted := a.Operator.Do(t, "b", `{"redact":{"key":"cards/c"}}`)
	ctx, position := t.Context(), redacted.GetPosition()
	copied := servertest.Must(user.Board.CopyBoard(ctx,
		servertest.Parse[boardlogv1.CopyBoardRequest](`{"boardId":"b","atSeq":%d}`, len(before))))
	_, undone := user.Try(t, "b", `{"undo":{"requestId":"first"}}`)
	answers := map[string]any{
		"the answer": redacted, "a retry": servertest.Must(user.Board.Submit(ctx, first)), "an undo": api.RefusalOf(undone),
		"replay": user.History(t, "b", ""), "the whole log": wholeLog(t, user, ""), "a copy": user.History(t, copied.GetBoardId(), ""),
		"a diff": servertest.Must(user.Replay.DiffBoard(ctx, &boardlogv1.DiffBoardRequest{
			BoardId: "b", From: &boardlogv1.DiffBoardRequest_FromSeq{FromSeq: 7},
		})),
		"search":   servertest.Must(user.Query.SearchCards(ctx, &boardlogv1.SearchCardsRequest{MinPosition: position})),
		"the card": servertest.Must(user.Query.GetCard(ctx, &boardlogv1.GetCardRequest{BoardId: "b", CardId: "c", MinPosition: position})),
		"activity": servertest.Must(user.Query.ListActivity(ctx, &boardlogv1.ListActivityRequest{BoardId: "b"})),
		"versions": servertest.Must(user.Query.ListDescriptionVersions(ctx,
			&boardlogv1.ListDescriptionVersionsRequest{BoardId: "b", CardId: "c"})),
	}
	for seq := range len(before) + 1 {
		answers[fmt.Sprint("the board at ", seq)], _ = user.RecordsAt(t, atSeq("b", seq))
	}
	_, end := user.Records(t, "b")
	for _, over := range transports {
		answers[over.name] = over.follow(t, user, "b", "0").upTo(end)
	}
	for name, answer := range answers {
		if strings.Contains(fmt.Sprint(answer), secret) {
			t.Errorf("%s gives out the secret", name)
		}
	}
	if resumed := user.History(t, "b", api.CursorAfter(before[3]).String()); len(resumed) < len(before)-3 {
		t.Errorf("an old cursor gave %d events", len(resumed))
	}
	db := database(t, a)
	testenv.Eventually(t, "no snapshot or document holds the secret", func() bool {
		return !inStream(t, a, "BOARDLOG_SNAPSHOTS", secret) && !inDocuments(t, db, secret)
	})
}

func TestAPurgedBoardIsGoneEverywhere(t *testing.T) {
	t.Parallel()
	a, b, _ := twoNodes(t, servertest.WithMongo())
	user := b.Operator
	kept := user.NewBoard(t, "kept")
	first := secretBoard(t, a)
	following := transports[0].follow(t, user, "b", "0")
	following.must()
	checkpoint := wholeLog(t, user, "")[2].GetPosition()

	purged := servertest.Must(a.Operator.Board.PurgeBoard(t.Context(), &boardlogv1.PurgeBoardRequest{BoardId: "b"}))
	if reason := following.ending(); reason != refusal.BoardNotFound {
		t.Errorf("the watch ended for %v", reason)
	}
	_, err := user.Replay.GetBoard(t.Context(), atSeq("b", 5))
	servertest.Refused(t, err, refusal.BoardNotFound)
	_, err = user.Board.Submit(t.Context(), first)
	servertest.Refused(t, err, refusal.BoardNotFound)
	_, err = user.Try(t, "b", `{"createBoard":{"name":"Again"}}`)
	servertest.Refused(t, err, refusal.IDTaken)
	if rest := wholeLog(t, user, checkpoint); len(rest) != 1 || rest[0].GetPosition() != purged.GetPosition() {
		t.Errorf("after a purged position came %v", rest)
	}
	if inStream(t, a, "BOARDLOG", secret) {
		t.Error("the log holds the secret")
	}
	db := database(t, a)
	testenv.Eventually(t, "no snapshot or document holds the secret", func() bool {
		return !inStream(t, a, "BOARDLOG_SNAPSHOTS", secret) && !inDocuments(t, db, secret)
	})
	rebuild(t, user)
	if boards := servertest.Must(user.Query.ListBoards(t.Context(), &boardlogv1.ListBoardsRequest{})).GetBoards(); len(boards) != 1 {
		t.Errorf("the boards are %v", boards)
	}
	sameEvents(t, user.History(t, "kept", ""), kept.GetEvents())
}

func TestAnErasedPersonLeavesOnlyAnID(t *testing.T) {
	t.Parallel()
	a, _, _ := twoNodes(t)
	created := servertest.Must(a.Operator.User.CreateUser(t.Context(), &boardlogv1.CreateUserRequest{
		Name: secret, Email: secret + "@example.com",
	}))
	person := servertest.Dial(t, a.URL, created.GetToken())
	made := person.NewBoard(t, "b")
	if !inStream(t, a, "KV_BOARDLOG_USERS", secret) || inStream(t, a, "KV_BOARDLOG_USERS", person.Token) ||
		inStream(t, a, "BOARDLOG", secret) {
		t.Fatal("the name belongs in the users bucket only, and the token nowhere")
	}
	servertest.Must(a.Operator.User.EraseUser(t.Context(), &boardlogv1.EraseUserRequest{UserId: person.UserID}))
	names := servertest.Must(a.Operator.User.GetUserNames(t.Context(), &boardlogv1.GetUserNamesRequest{UserIds: []string{person.UserID}}))
	if len(names.GetNames()) > 0 || inStream(t, a, "KV_BOARDLOG_USERS", secret) {
		t.Errorf("the name is still there: %v", names)
	}
	_, err := person.Try(t, "b", addCard)
	servertest.Refused(t, err, refusal.Unauthenticated)
	sameEvents(t, a.Operator.History(t, "b", ""), made.GetEvents())
}

func TestAPurgeCanBeRepeatedOnlyByThoseWhoKnowOfIt(t *testing.T) {
	t.Parallel()
	a, b, _ := twoNodes(t)
	owner, member := a.NewUser(t, "Owner"), a.NewUser(t, "Member")
	purge := func(user *servertest.Client) (*boardlogv1.PurgeBoardResponse, error) {
		return b.As(t, user).Board.PurgeBoard(t.Context(), &boardlogv1.PurgeBoardRequest{BoardId: "b"})
	}
	_, neverExisted := purge(member)
	owner.NewBoard(t, "b")
	owner.NewBoard(t, "other")
	owner.Do(t, "b", `{"setMember":{"userId":%q,"role":"ROLE_EDITOR"}}`, member.UserID)
	first := servertest.Must(owner.Board.PurgeBoard(t.Context(), &boardlogv1.PurgeBoardRequest{BoardId: "b"}))

	for _, user := range []*servertest.Client{owner, a.Operator} {
		if again, err := purge(user); err != nil || again.GetPosition() != first.GetPosition() {
			t.Errorf("a retry gave %v, %v, and the purge %v", again, err, first)
		}
	}
	limited := servertest.Must(owner.User.CreateToken(t.Context(),
		servertest.Parse[boardlogv1.CreateTokenRequest](`{"name":"other","scope":{"boardIds":["other"]}}`)))
	for _, user := range []*servertest.Client{member, a.NewUser(t, "Stranger"), {Token: limited.GetToken()}} {
		if _, err := purge(user); err == nil || err.Error() != neverExisted.Error() {
			t.Errorf("got %v, want %v", err, neverExisted)
		}
	}
}

func TestANodeFinishesAtItsStartWhatADeadOneWasErasing(t *testing.T) {
	t.Parallel()
	// With no projectors, nothing loads the boards again.
	node := servertest.Start(t, servertest.WithoutProjectors())
	conn := testenv.Connect(t, natsconn.Config{URL: node.Config.NATS.URL})
	log, ctx := servertest.Must(eventlog.Open(t.Context(), conn, testenv.Logger(t))), t.Context()
	for _, id := range []string{"purged", "redacted"} {
		node.Operator.Do(t, id, `{"createBoard":{"name":%q}}`, id+secret)
	}
	before := servertest.Must(log.Head(ctx, eventlog.Board("redacted")))
	node.Operator.Do(t, "redacted", `{"redact":{"key":"board"}}`)
	node.Stop()

	head := servertest.Must(log.Head(ctx, eventlog.Board("purged")))
	tombstone := &boardlogv1.Event{Seq: head.Seq + 1, Type: api.EventBoardPurged, Time: timestamppb.Now()}
	part := servertest.Parse[stored.SnapshotPart](`{"records":[{"seq":1,"record":{"key":"board","board":{"name":%q}}}]}`, secret)
	if err := errors.Join(
		log.Append(ctx, servertest.Must(eventlog.NewCommit(head.Key, head.Mark, []*boardlogv1.Event{tombstone}, nil))),
		log.SaveSnapshot(ctx, before.Key, eventlog.StateSnapshot(before.Seq), before.Mark, []*stored.SnapshotPart{part}),
	); err != nil {
		t.Fatal(err)
	}
	node = node.Another(t)
	testenv.Eventually(t, "the erased text is gone", func() bool {
		return !inStream(t, node, "BOARDLOG", "purged"+secret) && !inStream(t, node, "BOARDLOG_SNAPSHOTS", secret)
	})
}
