package migrationsfree

import (
	"flag"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/domain/schema"
	"github.com/boardlog/boardlog/internal/storage/eventlog"
	"github.com/boardlog/boardlog/internal/testenv/servertest"
)

var (
	freezeAs   = flag.String("freeze", "", "first add a set of this name to testdata")
	transcript = flag.String("transcript", "", "with -freeze, also store the requests of this transcript of the domain model")
)

func TestFrozenSets(t *testing.T) {
	t.Parallel()
	if *freezeAs != "" {
		freeze(t, filepath.Join("testdata", *freezeAs))
	}
	seen := map[string]bool{}
	for _, dir := range servertest.Must(filepath.Glob("testdata/*")) {
		t.Run(filepath.Base(dir), func(t *testing.T) { open(t, dir, seen) })
	}
	for _, name := range schema.EventTypes() {
		if !seen[name] {
			t.Errorf("no frozen set has an event of type %s; README.md says how to add one", name)
		}
	}
	kinds := new(boardlogv1.Record).ProtoReflect().Descriptor().Oneofs().ByName("value").Fields()
	for i := range kinds.Len() {
		if name := string(kinds.Get(i).Name()); !seen[name] {
			t.Errorf("no frozen set has a record of kind %s; README.md says how to add one", name)
		}
	}
}

func TestAFrozenRevisionShowsThatAnAccountIsLost(t *testing.T) {
	t.Parallel()
	const accountPrefix = "$KV.BOARDLOG_USERS."
	messages := readLines[message](t, "testdata/revisions/messages.jsonl")
	last := 0
	for i, line := range messages {
		if strings.HasPrefix(line.Subject, accountPrefix) {
			last = i
		}
	}
	userID := strings.TrimPrefix(messages[last].Subject, accountPrefix)
	s := newSite(t, slices.Delete(messages, last, last+1))
	_, err := s.Operator.User.ListTokens(t.Context(), &boardlogv1.ListTokensRequest{UserId: userID})
	if err == nil || !strings.Contains(err.Error(), "is damaged") {
		t.Errorf("the lost account gives %v", err)
	}
}

// open checks one set, and notes the types of event and the kinds of record in it.
func open(t *testing.T, dir string, seen map[string]bool) {
	messages := readLines[message](t, filepath.Join(dir, "messages.jsonl"))
	s := newSite(t, messages)
	events, records := s.histories(t), map[string]servertest.Records{}
	audit := s.auditLog(t)
	for key := range events {
		records[key] = s.records(t, eventlog.Key(key))
	}
	for _, line := range readLines[expectation](t, filepath.Join(dir, "expected.jsonl")) {
		switch {
		case line.Event != nil:
			if len(events[line.Of]) == 0 {
				t.Fatalf("%s lacks %s", line.Of, line.Event)
			}
			same(t, events[line.Of][0], line.Event)
			seen[events[line.Of][0].GetType()], events[line.Of] = true, events[line.Of][1:]
		case line.Audit != nil:
			same(t, audit[parse[boardlogv1.AuditEntry](t, line.Audit).GetSeq()], line.Audit)
		case line.Invitation != "":
			s.checkPeople(t, line)
		case line.OperatorInvitation != "":
			s.checkOperatorInvitation(t, line.OperatorInvitation)
		case line.Record != nil:
			key := parse[boardlogv1.Record](t, line.Record).GetKey()
			same(t, records[line.Of][key], line.Record)
			record := records[line.Of][key].ProtoReflect()
			seen[string(record.WhichOneof(record.Descriptor().Oneofs().ByName("value")).Name())] = true
			delete(records[line.Of], key)
		case line.Inbox != nil:
			s.checkInbox(t, line)
		default:
			s.checkUser(t, line)
		}
	}
	for key := range events {
		if len(events[key])+len(records[key]) > 0 {
			t.Errorf("%s also has %v and %v", key, events[key], records[key])
		}
	}

	snapshots := uint64(0)
	for _, line := range messages {
		if strings.HasPrefix(line.Subject, "boardlog.snapshot.") && strings.HasSuffix(line.Subject, ".0") {
			snapshots++
		}
	}
	if checked := s.verify(t).GetSnapshots(); checked != snapshots || snapshots == 0 {
		t.Errorf("%d of %d snapshots were read", checked, snapshots)
	}
	s.Operator.Do(t, "main", `{"createList":{"listId":"new","name":"New"}}, {"moveCard":{"cardId":"full","listId":"new"}}`)
	s.verify(t)
}

// checkUser tries a token, which must act as it did, or be refused if it had been revoked.
func (s site) checkUser(t *testing.T, line expectation) {
	caller := servertest.Dial(t, s.URL, line.Token)
	if line.Request != nil {
		answer, err := caller.Board.Submit(t.Context(), parse[boardlogv1.SubmitRequest](t, line.Request))
		if line.Cursor == "" && err == nil || answer.GetCursor() != line.Cursor {
			t.Errorf("%s gave %v, %v; want cursor %q", line.Request, answer, err, line.Cursor)
		}
		return
	}
	answer, err := caller.User.GetCaller(t.Context(), &boardlogv1.GetCallerRequest{})
	if line.User == nil {
		servertest.Refused(t, err, refusal.Unauthenticated)
		return
	}
	must(t, err)
	same(t, answer.GetUser(), line.User)
	if email := answer.GetUser().GetEmail(); email != "" {
		found := servertest.Must(s.Operator.User.FindUser(t.Context(), &boardlogv1.FindUserRequest{Email: email}))
		if !strings.Contains(found.String(), caller.UserID) {
			t.Errorf("%s finds %v", email, found)
		}
	}
}

func parse[T any, M interface {
	*T
	proto.Message
}](t *testing.T, text []byte) M {
	parsed := M(new(T))
	must(t, protojson.Unmarshal(text, parsed))
	return parsed
}

func same(t *testing.T, got proto.Message, want []byte) {
	t.Helper()
	wanted := got.ProtoReflect().Type().New().Interface()
	must(t, protojson.Unmarshal(want, wanted))
	if !proto.Equal(got, wanted) {
		t.Fatalf("got %v, want %v", got, wanted)
	}
}
