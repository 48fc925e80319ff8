package server

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/testenv"
	"github.com/boardlog/boardlog/internal/testenv/servertest"
)

// recovery is everything that a bulk undo or a rewind answered.
type recovery struct {
	id        string
	steps     int
	events    []*boardlogv1.Event
	conflicts []*boardlogv1.RecoveryConflict
	failures  []*boardlogv1.Failure
}

type recoveryMessage interface {
	GetRecoveryId() string
	GetStep() *boardlogv1.RecoveryStep
}

// collectSteps reads a stream to its end or, if most is not zero, until that many steps have come.
func collectSteps[Message recoveryMessage](receive func() (Message, error), most int) (all recovery, _ error) {
	for most == 0 || all.steps < most {
		message, err := receive()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return all, err
		}
		all.id = message.GetRecoveryId()
		if step := message.GetStep(); step != nil {
			all.steps++
			all.events, all.conflicts = append(all.events, step.GetEvents()...), append(all.conflicts, step.GetConflicts()...)
			if step.GetFailure() != nil {
				all.failures = append(all.failures, step.GetFailure())
			}
		}
	}
	return all, nil
}

func tryBulkUndo(t testing.TB, user *servertest.Client, fields string, args ...any) (recovery, error) {
	stream := servertest.Must(user.Recovery.BulkUndo(patient(t), servertest.Parse[boardlogv1.BulkUndoRequest]("{"+fields+"}", args...)))
	defer stream.Close()
	return collectSteps(stream.Receive, 0)
}

func bulkUndo(t testing.TB, user *servertest.Client, fields string, args ...any) recovery {
	return servertest.Must(tryBulkUndo(t, user, fields, args...))
}

func tryRewind(t testing.TB, user *servertest.Client, fields string, args ...any) (recovery, error) {
	stream := servertest.Must(user.Recovery.RewindBoard(patient(t), servertest.Parse[boardlogv1.RewindBoardRequest]("{"+fields+"}", args...)))
	defer stream.Close()
	return collectSteps(stream.Receive, 0)
}

func (r recovery) mustHave(t testing.TB, events, conflicts int) recovery {
	t.Helper()
	if len(r.events) != events || len(r.conflicts) != conflicts {
		t.Fatalf("got %d events and the conflicts %v, want %d and %d", len(r.events), r.conflicts, events, conflicts)
	}
	return r
}

func recordsNow(t testing.TB, user *servertest.Client, boardID string) servertest.Records {
	records, _ := user.Records(t, boardID)
	return records
}

// sinceNow returns the field that selects the events from now on.
func sinceNow() string {
	return fmt.Sprintf(`"since":%q`, time.Now().Add(time.Microsecond).Format(time.RFC3339Nano))
}

// office is a workspace with two shared boards, its admin, and a script that is an editor.
type office struct {
	server        *servertest.Server
	owner, script *servertest.Client
	id, a, b      string
}

func TestRecovery(t *testing.T) {
	t.Parallel()
	server := servertest.Start(t)
	for id, test := range map[string]func(office, *testing.T){
		"moves": office.undoFollowsACardAcrossBoards, "token": office.undoByToken, "rules": office.undoAndRules,
		"access": office.accessStaysUnlessAsked, "large": office.aLargeRewindResumesAndIsUndoneWhole,
		"merged": office.mergedUsers, "trash": office.trash, "refusals": office.refusals,
	} {
		t.Run(id, func(t *testing.T) {
			o := office{server, server.NewUser(t, "owner"), server.NewUser(t, "script"), id, id + "-a", id + "-b"}
			inWorkspace(t, o.owner, id, `{"createWorkspace":{"name":"Office"}},`+setRole(o.script.UserID, "EDITOR"))
			for _, boardID := range []string{o.a, o.b} {
				o.owner.Do(t, boardID, `{"createBoard":{"name":"Board","workspaceId":%q,"visibility":"VISIBILITY_WORKSPACE"}},
					{"createList":{"listId":"todo","name":"To do"}}, {"createList":{"listId":"done","name":"Done"}},
					{"createLabel":{"labelId":"own","name":%q}},
					{"createCard":{"cardId":%[2]q,"listId":"todo","title":"Card","labelIds":["own"]}}`, id, boardID)
			}
			test(o, t)
		})
	}
}

func (o office) undoFollowsACardAcrossBoards(t *testing.T) {
	a, b, from := recordsNow(t, o.owner, o.a), recordsNow(t, o.owner, o.b), sinceNow()
	o.script.Do(t, o.a, `{"updateCard":{"cardId":%q,"title":"Wrong"}}, {"moveCardToBoard":{"cardId":%[1]q,"toBoardId":%q,"listId":"todo"}}`, o.a, o.b)
	o.script.Do(t, o.b, `{"moveCard":{"cardId":%q,"listId":"done"}}, {"deleteCard":{"cardId":%[1]q}}, {"deleteCard":{"cardId":%q}}`, o.a, o.b)
	for boardID, records := range map[string]servertest.Records{o.a: a, o.b: b} {
		records.Apply(o.owner.Do(t, boardID, `{"renameList":{"listId":"done","name":"Kept"}}`).GetEvents()...)
	}
	wrongA, wrongB := recordsNow(t, o.owner, o.a), recordsNow(t, o.owner, o.b)
	const all = `"workspaceId":%q,"actorId":%q,%s,"dryRun":%v`
	bulkUndo(t, o.owner, all, o.id, o.script.UserID, from, true).mustHave(t, 5, 0)
	recordsNow(t, o.owner, o.a).MustEqual(t, wrongA)
	done := bulkUndo(t, o.owner, all, o.id, o.script.UserID, from, false).mustHave(t, 5, 0)
	recordsNow(t, o.owner, o.a).MustEqual(t, a)
	recordsNow(t, o.owner, o.b).MustEqual(t, b)
	bulkUndo(t, o.owner, all, o.id, o.script.UserID, from, false).mustHave(t, 0, 0)

	bulkUndo(t, o.owner, `"workspaceId":%q,"undoRecoveryIds":[%q]`, o.id, done.id).mustHave(t, 5, 0)
	recordsNow(t, o.owner, o.a).MustEqual(t, wrongA)
	recordsNow(t, o.owner, o.b).MustEqual(t, wrongB)
	bulkUndo(t, o.owner, all, o.id, o.script.UserID, from, false).mustHave(t, 5, 0)
}

func (o office) undoByToken(t *testing.T) {
	made := servertest.Must(o.script.User.CreateToken(t.Context(), &boardlogv1.CreateTokenRequest{}))
	leaked, from := servertest.Dial(t, o.server.URL, made.GetToken()), sinceNow()
	leaked.Do(t, o.a, `{"moveCardToBoard":{"cardId":%q,"toBoardId":%q,"listId":"todo"}}`, o.a, o.b)
	leaked.Do(t, o.b, `{"updateCard":{"cardId":%q,"title":"Wrong"}}, {"updateCard":{"cardId":%[1]q,"done":true}}`, o.b)
	o.script.Do(t, o.b, `{"updateCard":{"cardId":%q,"title":"Right"}}`, o.b)
	undone := bulkUndo(t, o.owner, `"boardId":%q,"tokenId":%q,%s`, o.b, made.GetInfo().GetId(), from).mustHave(t, 2, 1)
	if message := undone.conflicts[0].GetFailure().GetMessage(); !strings.Contains(message, `the title of card "Right"`) ||
		!strings.HasSuffix(message, "their change stays") {
		t.Error(message)
	}
	if card := recordsNow(t, o.owner, o.b)[api.CardKey(o.b)].GetCard(); card.GetDone() || recordsNow(t, o.owner, o.a)[api.CardKey(o.a)] == nil {
		t.Errorf("got %v, or the other card is not back", card)
	}
}

func (o office) undoAndRules(t *testing.T) {
	o.owner.Do(t, o.a, `{"setRule":{"ruleId":"greet","on":["card.created"],"when":"event.card.id != 'last'","then":[{"addComment":{"text":"Hello"}}]}},
		{"setRule":{"ruleId":"mark","on":["card.created"],"when":"event.card.id == 'last'","then":[{"updateCard":{"done":true}}]}}`)
	before, from := recordsNow(t, o.owner, o.a), sinceNow()
	servertest.Must(o.script.Notification.SetWatch(t.Context(), servertest.Parse[boardlogv1.SetWatchRequest](`{"boardId":%q}`, o.a)))
	o.script.Do(t, o.a, `{"createCard":{"cardId":"new","listId":"done","title":"New"}}, {"deleteCard":{"cardId":%q}}`, o.a)
	testenv.Eventually(t, "the rule has run", func() bool { return len(ruleEvents(t, o.owner, o.a)) > 0 })
	bulkUndo(t, o.owner, `"boardId":%q,"ruleId":"greet",%s,"dryRun":true`, o.a, from).mustHave(t, 1, 0)
	bulkUndo(t, o.owner, `"boardId":%q,"actorId":%q,%s`, o.a, o.owner.UserID, from).mustHave(t, 0, 0)
	undone := bulkUndo(t, o.owner, `"boardId":%q,"actorId":%q,%s`, o.a, o.script.UserID, from).mustHave(t, 3, 0)

	// Rules and notifications take a board's events in order, so the last card shows that they have passed the undo.
	o.owner.Do(t, o.a, `{"createCard":{"cardId":"last","listId":"done","title":"Last"}}`)
	testenv.Eventually(t, "the last rule has run", func() bool { return recordsNow(t, o.owner, o.a)["cards/last"].GetCard().GetDone() })
	after := recordsNow(t, o.owner, o.a)
	delete(after, "cards/last")
	after.MustEqual(t, before)
	var inbox []*boardlogv1.Notification
	testenv.Eventually(t, "the watcher knows of the last card", func() bool {
		inbox = servertest.Must(o.script.Notification.ListNotifications(t.Context(), &boardlogv1.ListNotificationsRequest{})).GetNotifications()
		return slices.ContainsFunc(inbox, func(n *boardlogv1.Notification) bool { return n.GetCardId() == "last" })
	})
	for _, notification := range inbox {
		if notification.GetCardId() == o.a {
			t.Errorf("the undo %s gave %v", undone.id, notification)
		}
	}
}

func (o office) accessStaysUnlessAsked(t *testing.T) {
	guest, from := o.server.NewUser(t, "guest"), sinceNow()
	first := lastSeq(o.owner.Do(t, o.a, `%s, {"updateBoard":{"name":"New","visibility":"VISIBILITY_PRIVATE"}}`, setRole(guest.UserID, "VIEWER"))) - 2
	bulkUndo(t, o.owner, `"boardId":%q,"actorId":%q,%s`, o.a, o.owner.UserID, from).mustHave(t, 0, 2)
	rewound := servertest.Must(tryRewind(t, o.owner, `"boardId":%q,"toSeq":%d`, o.a, first)).mustHave(t, 1, 0)
	if settings := recordsNow(t, guest, o.a)["board"].GetBoard(); settings.GetName() != "Board" ||
		settings.GetVisibility() != boardlogv1.Visibility_VISIBILITY_PRIVATE {
		t.Errorf("got %v", settings)
	}
	// The script cannot see the private board, so it learns nothing of it.
	if hidden := bulkUndo(t, o.script, `"workspaceId":%q,"actorId":%q,%s`, o.id, o.owner.UserID, from); hidden.steps > 0 {
		t.Errorf("got %+v", hidden)
	}
	bulkUndo(t, o.owner, `"boardId":%q,"actorId":%q,%s,"withAccess":true`, o.a, o.owner.UserID, from).mustHave(t, 3, 0)
	servertest.Refused(t, errorOf(guest.Recovery.ListTrash(t.Context(), &boardlogv1.ListTrashRequest{BoardId: o.a})), refusal.BoardNotFound)

	stream := servertest.Must(o.server.Operator.Audit.ReadAuditLog(patient(t), &boardlogv1.ReadAuditLogRequest{BoardId: o.a}))
	defer stream.Close()
	var actions []string
	for _, entry := range servertest.Must(stream.Receive()).GetEntries() {
		actions = append(actions, entry.GetAction())
		if entry.GetAction() == "board.rewound" && entry.GetDetails()["recoveryId"] != rewound.id {
			t.Errorf("got %v", entry)
		}
	}
	equalTo(t, "the audit log", strings.Join(actions, " "), "member.added board.bulk_undone board.rewound board.bulk_undone member.removed")
}

func (o office) aLargeRewindResumesAndIsUndoneWhole(t *testing.T) {
	const cards = 24 // They need three steps.
	var deletes []string
	var point uint64
	for i := range cards {
		point = lastSeq(o.owner.Do(t, o.a, `{"createCard":{"cardId":"c%d","listId":"todo","title":"Card","description":%q}}`,
			i, strings.Repeat("x", 60_000)))
		deletes = append(deletes, fmt.Sprintf(`{"deleteCard":{"cardId":"c%d"}}`, i))
	}
	then := recordsNow(t, o.owner, o.a)
	for some := range slices.Chunk(deletes, 20) {
		o.script.Do(t, o.a, "%s", strings.Join(some, ","))
	}
	wrong, cursor := o.owner.Records(t, o.a)

	ctx, cancel := context.WithCancel(t.Context())
	stream := servertest.Must(o.owner.Recovery.RewindBoard(ctx, servertest.Parse[boardlogv1.RewindBoardRequest](`{"boardId":%q,"toSeq":%d}`, o.a, point)))
	part := servertest.Must(collectSteps(stream.Receive, 1))
	cancel()
	_ = stream.Close()
	servertest.Must(tryRewind(t, o.owner, `"boardId":%q,"toSeq":%d,"recoveryId":%q`, o.a, point, part.id))
	recordsNow(t, o.owner, o.a).MustEqual(t, then)
	if written := o.owner.History(t, o.a, cursor); len(written) != cards || len(part.events) == cards {
		t.Fatalf("%d events were written, %d of them in the first step", len(written), len(part.events))
	}
	bulkUndo(t, o.owner, `"boardId":%q,"undoRecoveryIds":[%q]`, o.a, part.id).mustHave(t, cards, 0)
	recordsNow(t, o.owner, o.a).MustEqual(t, wrong)
}

func (o office) mergedUsers(t *testing.T) {
	point, from := lastSeq(o.owner.Do(t, o.a, `{"addAssignee":{"cardId":%q,"userId":%q}}`, o.a, o.script.UserID)), sinceNow()
	o.script.Do(t, o.b, `{"deleteCard":{"cardId":%q}}`, o.b)
	into := o.server.NewUser(t, "into")
	servertest.Must(o.server.Operator.User.MergeUsers(t.Context(), &boardlogv1.MergeUsersRequest{FromUserId: o.script.UserID, IntoUserId: into.UserID}))
	bulkUndo(t, o.owner, `"workspaceId":%q,"actorId":%q,%s`, o.id, into.UserID, from).mustHave(t, 1, 0)
	servertest.Must(tryRewind(t, o.owner, `"boardId":%q,"toSeq":%d`, o.a, point)).mustHave(t, 0, 0)
}

func (o office) trash(t *testing.T) {
	list := func() (keys []string) {
		for request := (&boardlogv1.ListTrashRequest{BoardId: o.a, PageSize: 2}); ; {
			page := servertest.Must(o.script.Recovery.ListTrash(t.Context(), request))
			for _, item := range page.GetItems() {
				keys = append(keys, item.GetRecord().GetKey()+"="+item.GetRecord().GetCard().GetTitle())
			}
			if request.PageToken = page.GetNextPageToken(); request.GetPageToken() == "" {
				return keys
			}
		}
	}
	for _, id := range []string{"twice", "back", "moved", "secret"} {
		o.script.Do(t, o.a, `{"createCard":{"cardId":%q,"listId":"done","title":"Old"}}, {"deleteCard":{"cardId":%[1]q}}`, id)
	}
	o.owner.AddCards(t, o.a, 200) // The search must go back further than its first window.
	o.script.Do(t, o.a, `{"restoreCard":{"cardId":"back","listId":"todo"}}, {"restoreCard":{"cardId":"moved"}}, {"restoreCard":{"cardId":"twice"}},
		{"moveCardToBoard":{"cardId":"moved","toBoardId":%q,"listId":"todo"}},
		{"updateCard":{"cardId":"twice","title":"New"}}, {"deleteCard":{"cardId":"twice"}}, {"deleteList":{"listId":"done"}}`, o.b)
	o.owner.Do(t, o.a, `{"redact":{"key":"cards/secret"}}`)
	equalTo(t, "the trash", list(), []string{"lists/done=", "cards/twice=New", "cards/secret="})
	restored := o.script.Do(t, o.a, `{"restoreCard":{"cardId":"secret"}}`).GetEvents()
	if len(restored) != 2 || strings.Contains(fmt.Sprint(restored), "Old") {
		t.Errorf("got %v", restored)
	}
	equalTo(t, "the trash", list(), []string{"cards/twice=New"})
}

func (o office) refusals(t *testing.T) {
	const id = "recovery-aaaaaaaaaaaaaaaa"
	for _, fields := range []string{
		`"actorId":"u",` + sinceNow(), `"boardId":"B","workspaceId":"W","actorId":"u",` + sinceNow(), `"boardId":"B",` + sinceNow(),
		`"boardId":"B","actorId":"u"`, `"boardId":"B","actorId":"u","ruleId":"r",` + sinceNow(),
		`"boardId":"B","actorId":"u","until":"2020-01-01T00:00:00Z",` + sinceNow(),
		`"boardId":"B","undoRecoveryIds":["` + id + `"],"recoveryId":"` + id + `"`,
	} {
		servertest.Refused(t, errorOf(tryBulkUndo(t, o.owner, "%s", fields)), refusal.Invalid)
	}
	for fields, reason := range map[string]boardlogv1.Reason{
		`"dryRun":true`: refusal.Invalid, `"toSeq":0`: refusal.Invalid, `"toSeq":99`: refusal.CursorAhead,
		`"toSeq":1,"ifSeq":1`: refusal.SeqMismatch,
	} {
		servertest.Refused(t, errorOf(tryRewind(t, o.owner, `"boardId":%q,%s`, o.a, fields)), reason)
	}
	// Otherwise anyone could keep rules and watchers from seeing a change.
	forged := servertest.Request(o.a, addCard)
	forged.RequestId = id + "-bbbbbbbbbbbbbbbb"
	servertest.Refused(t, errorOf(o.script.Board.Submit(t.Context(), forged)), refusal.Invalid)

	// A token for one board does not take a card from another.
	from := sinceNow()
	o.script.Do(t, o.a, `{"moveCardToBoard":{"cardId":%q,"toBoardId":%q,"listId":"todo"}}`, o.a, o.b)
	made := servertest.Must(o.owner.User.CreateToken(t.Context(), servertest.Parse[boardlogv1.CreateTokenRequest](`{"scope":{"boardIds":[%q]}}`, o.a)))
	limited := servertest.Dial(t, o.server.URL, made.GetToken())
	bulkUndo(t, limited, `"boardId":%q,"actorId":%q,%s`, o.a, o.script.UserID, from).mustHave(t, 0, 1)
	servertest.Must(tryRewind(t, limited, `"boardId":%q,"toSeq":5`, o.a)).mustHave(t, 0, 1)
	servertest.Refused(t, errorOf(tryBulkUndo(t, limited, `"workspaceId":%q,"actorId":"u",%s`, o.id, from)), refusal.Forbidden)
	servertest.Must(tryRewind(t, o.owner, `"boardId":%q,"toSeq":5`, o.a)).mustHave(t, 1, 0)
}

func TestRecoveryStaysWithinATenant(t *testing.T) {
	t.Parallel()
	server := servertest.Start(t, isolated)
	ours, theirs := newTenant(t, server, "ours"), newTenant(t, server, "theirs")
	point := lastSeq(ours.newBoard(t, "here"))
	theirs.editor.Do(t, "there", `{"createBoard":{"name":"Plans","workspaceId":"theirs"}}, {"createList":{"listId":"todo","name":"To do"}}`)
	from := sinceNow()
	server.Operator.Do(t, "here", `{"renameList":{"listId":"todo","name":"Wrong"}}, {"moveCardToBoard":{"cardId":"c","toBoardId":"there","listId":"todo"}}`)
	server.Operator.Do(t, "there", `{"updateCard":{"cardId":"c","title":"Secret"}}`)

	const byOperator = `"workspaceId":%q,"actorId":%q,%s`
	servertest.Refused(t, errorOf(tryBulkUndo(t, ours.admin, byOperator, theirs.id, server.Operator.UserID, from)), refusal.NotFound)
	servertest.Refused(t, errorOf(tryRewind(t, ours.admin, `"boardId":"there","toSeq":1`)), refusal.BoardNotFound)
	// The board is private, but a tenant's admin is an admin of all its boards.
	undone := bulkUndo(t, ours.admin, byOperator, ours.id, server.Operator.UserID, from).mustHave(t, 1, 1)
	rewound := servertest.Must(tryRewind(t, ours.admin, `"boardId":"here","toSeq":%d`, point)).mustHave(t, 0, 1)
	if told := fmt.Sprint(undone.conflicts, rewound.conflicts); strings.Contains(told, "Secret") {
		t.Errorf("got %s", told)
	}
	equalTo(t, "their card", recordsNow(t, theirs.admin, "there")["cards/c"].GetCard().GetTitle(), "Secret")
}
