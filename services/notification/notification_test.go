package notification_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/testenv"
	"github.com/boardlog/boardlog/internal/testenv/servertest"
)

func TestMain(m *testing.M) { testenv.Main(m) }

// pair is a board with the card "c", its owner, and Pat, who is an editor.
type pair struct {
	*testing.T
	id         string
	owner, pat *servertest.Client
	marks      int
}

func newPair(t *testing.T, server *servertest.Server, boardID string) *pair {
	made := servertest.Must(server.Operator.User.CreateUser(t.Context(), &boardlogv1.CreateUserRequest{
		Name: "Pat", Email: boardID + "@example.com",
	}))
	p := &pair{T: t, id: boardID, owner: server.NewUser(t, "Olive"), pat: servertest.Dial(t, server.URL, made.GetToken())}
	p.owner.NewBoard(t, boardID)
	p.do(`{"setMember":{"userId":"PAT","role":"ROLE_EDITOR"}}, {"createCard":{"cardId":"c","listId":"todo","title":"Ship it"}}`)
	return p
}

// do has the owner submit commands, in which PAT stands for Pat's id.
func (p *pair) do(commands string, args ...any) {
	p.Helper()
	p.owner.Do(p.T, p.id, strings.ReplaceAll(commands, "PAT", p.pat.UserID), args...)
}

func (p *pair) watch(request string) {
	servertest.Must(p.pat.Notification.SetWatch(p.Context(), servertest.Parse[boardlogv1.SetWatchRequest](`{"boardId":%q%s}`, p.id, request)))
}

func (p *pair) mark(request string, args ...any) uint32 {
	parsed := servertest.Parse[boardlogv1.MarkNotificationsRequest](request, args...)
	return servertest.Must(p.pat.Notification.MarkNotifications(p.Context(), parsed)).GetMarked()
}

func inboxOf(t *testing.T, user *servertest.Client, request string, args ...any) *boardlogv1.ListNotificationsResponse {
	return servertest.Must(user.Notification.ListNotifications(t.Context(), servertest.Parse[boardlogv1.ListNotificationsRequest](request, args...)))
}

// unread describes Pat's unread notifications, oldest first.
func (p *pair) unread() (lines []string) {
	for _, n := range slices.Backward(inboxOf(p.T, p.pat, `{"unreadOnly":true}`).GetNotifications()) {
		lines = append(lines, fmt.Sprintf("%s %s/%s x%d", n.GetReason(), n.GetBoardId(), n.GetCardId(), n.GetCount()))
	}
	return lines
}

// await waits until Pat's unread notifications are as described.
func (p *pair) await(want ...string) {
	p.Helper()
	testenv.Eventually(p.T, fmt.Sprintf("the inbox is %q", want), func() bool { return slices.Equal(p.unread(), want) })
}

// expect checks what the board's events so far have told Pat, and then marks it as read. It adds a mention, because
// a board's events are handled in order: once that has arrived, nothing earlier is still to come.
func (p *pair) expect(want ...string) {
	p.Helper()
	p.marks++
	marker := fmt.Sprint("marker", p.marks)
	p.do(`{"createCard":{"cardId":%[1]q,"listId":"todo","title":"Marker"}}, {"addComment":{"cardId":%[1]q,"text":"<@PAT>"}}`, marker)
	var got []string
	testenv.Eventually(p.T, "the marker has arrived", func() bool {
		got = p.unread()
		return slices.Contains(got, fmt.Sprintf("mention %s/%s x1", p.id, marker))
	})
	got = slices.DeleteFunc(got, func(line string) bool { return strings.Contains(line, marker) })
	if !slices.Equal(got, want) {
		p.Errorf("the inbox is %q, want %q", got, want)
	}
	p.mark(`{"all":true}`)
}

func TestNotifications(t *testing.T) {
	t.Parallel()
	server := servertest.Start(t)
	for name, test := range map[string]func(*pair, *servertest.Server){
		"direct": testMentionsAndAssignments, "marks": testMarksAndPages, "watch": testWatching, "hidden": testAccess,
		"copy": testCopies, "due": testReminders, "bad": testBadRequests, "merged": testMerge,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(newPair(t, server, name), server)
		})
	}
}

func testMentionsAndAssignments(p *pair, _ *servertest.Server) {
	p.do(`{"addAssignee":{"cardId":"c","userId":"PAT"}}, {"addComment":{"cardId":"c","commentId":"m","text":"The PIN is 4711, <@PAT>"}}`)
	p.pat.Do(p.T, p.id, `{"addComment":{"cardId":"c","text":"A note to <@%s>"}}`, p.pat.UserID)
	p.expect("assignment direct/c x1", "mention direct/c x1")

	shown := inboxOf(p.T, p.pat, `{}`).GetNotifications()[1]
	if shown.GetActorId() != p.owner.UserID || shown.GetCardTitle() != "Ship it" || !strings.Contains(shown.GetExcerpt(), "4711") {
		p.Errorf("got %v", shown)
	}
	p.do(`{"redact":{"key":"cards/c"}}`)
	if after := inboxOf(p.T, p.pat, `{}`).String(); strings.Contains(after, "is 4711") || strings.Contains(after, "Ship it") {
		p.Errorf("after a redaction, the inbox is %s", after)
	}
}

func testMarksAndPages(p *pair, _ *servertest.Server) {
	p.do(strings.Repeat(`{"addComment":{"cardId":"c","text":"<@PAT>"}},`, 2) + `{"addAssignee":{"cardId":"c","userId":"PAT"}}`)
	p.await("mention marks/c x1", "mention marks/c x1", "assignment marks/c x1")
	first := inboxOf(p.T, p.pat, `{"pageSize":2}`)
	second := inboxOf(p.T, p.pat, `{"pageSize":2,"pageToken":%q}`, first.GetNextPageToken())
	if len(first.GetNotifications()) != 2 || len(second.GetNotifications()) != 1 || second.GetNextPageToken() != "" || first.GetUnreadCount() != 3 {
		p.Fatalf("the pages are %v and %v", first, second)
	}
	if marked := p.mark(`{"throughId":%q}`, first.GetNotifications()[1].GetId()); marked != 2 {
		p.Errorf("%d were marked", marked)
	}
	p.mark(`{"ids":[%q],"unread":true}`, second.GetNotifications()[0].GetId())
	p.expect("mention marks/c x1", "assignment marks/c x1")
}

func testWatching(p *pair, _ *servertest.Server) {
	p.do(`{"updateCard":{"cardId":"c","title":"Before the watch"}}`)
	p.watch(`,"cardId":"c"`)
	p.do(`{"moveCard":{"cardId":"c","listId":"done"}}, {"createCard":{"cardId":"d","listId":"todo","title":"Other"}}`)
	p.pat.Do(p.T, p.id, `{"addComment":{"cardId":"c","text":"Mine"}}`)
	p.do(`{"addComment":{"cardId":"c","text":"Done"}}`)
	p.expect("watching watch/c x2")

	p.watch("")
	p.do(`{"updateCard":{"cardId":"d","done":true}}, {"renameList":{"listId":"todo","name":"Next"}}`)
	p.expect("watching watch/d x1", "watching watch/ x1")
	p.watch(`,"stop":true`)
	p.do(`{"updateCard":{"cardId":"d","done":false}}`)
	p.expect()

	p.owner.NewBoard(p.T, "watch2")
	p.owner.Do(p.T, "watch2", `{"setMember":{"userId":%q,"role":"ROLE_VIEWER"}}`, p.pat.UserID)
	p.do(`{"moveCardToBoard":{"cardId":"c","toBoardId":"watch2","listId":"todo"}}`)
	testenv.Eventually(p.T, "the watch has followed its card", func() bool {
		watches := servertest.Must(p.pat.Notification.ListWatches(p.Context(), new(boardlogv1.ListWatchesRequest))).GetWatches()
		return len(watches) == 1 && watches[0].GetBoardId() == "watch2"
	})
	p.owner.Do(p.T, "watch2", `{"updateCard":{"cardId":"c","done":true}}`)
	p.await("watching watch/c x1", "watching watch2/c x1")
}

func testAccess(p *pair, server *servertest.Server) {
	stranger := server.NewUser(p.T, "stranger")
	p.do(`{"addComment":{"cardId":"c","text":"<@%s> <@usr_nobody> <@PAT>"}}`, stranger.UserID)
	p.expect("mention hidden/c x1")
	p.do(`{"removeMember":{"userId":"PAT"}}, {"setMember":{"userId":%q,"role":"ROLE_VIEWER"}}`, stranger.UserID)
	for _, user := range []*servertest.Client{p.pat, stranger} {
		if inbox := inboxOf(p.T, user, `{}`); len(inbox.GetNotifications()) > 0 || inbox.GetUnreadCount() > 0 {
			p.Errorf("got %v", inbox)
		}
	}
}

func testCopies(p *pair, server *servertest.Server) {
	p.do(`{"addAssignee":{"cardId":"c","userId":"PAT"}}, {"addComment":{"cardId":"c","text":"<@PAT>"}}`)
	p.expect("assignment copy/c x1", "mention copy/c x1")
	// An operator's import keeps the members, so Pat can see the new board.
	servertest.Must(server.Operator.Import.ImportBoard(p.Context(), &boardlogv1.ImportBoardRequest{BoardId: "copy2", File: p.export()}))
	p.id = "copy2"
	p.expect()
}

func testReminders(p *pair, _ *servertest.Server) {
	for _, cardID := range []string{"done", "now", "past", "tomorrow"} {
		p.pat.Do(p.T, p.id, `{"createCard":{"cardId":%q,"listId":"todo","title":"Mine","assigneeIds":[%q]}}`, cardID, p.pat.UserID)
	}
	p.do(`{"updateCard":{"cardId":"done","done":true}}`)
	p.owner.DueSoon(p.T, p.id, map[string]time.Duration{"done": 0, "now": 0, "past": -time.Minute, "tomorrow": 24 * time.Hour})
	p.await("due due/now x1", "due_soon due/tomorrow x1")
}

func testBadRequests(p *pair, _ *servertest.Server) {
	_, err := p.pat.Notification.SetWatch(p.Context(), &boardlogv1.SetWatchRequest{BoardId: p.id, CardId: "missing"})
	servertest.Refused(p.T, err, refusal.NotFound)
	_, err = p.pat.Notification.SetWatch(p.Context(), &boardlogv1.SetWatchRequest{BoardId: "*", Stop: true})
	servertest.Refused(p.T, err, refusal.Invalid)
	_, err = p.pat.Notification.ListNotifications(p.Context(), &boardlogv1.ListNotificationsRequest{PageToken: "x"})
	servertest.Refused(p.T, err, refusal.Invalid)
	for _, request := range []string{`{}`, `{"ids":["x"]}`, `{"ids":["1"],"all":true}`} {
		_, err = p.pat.Notification.MarkNotifications(p.Context(), servertest.Parse[boardlogv1.MarkNotificationsRequest]("%s", request))
		servertest.Refused(p.T, err, refusal.Invalid)
	}
}

func TestEveryNodeServesWatchesAndALiveInbox(t *testing.T) {
	t.Parallel()
	first := servertest.Start(t, servertest.WithNATS(testenv.StartNATS(t).URL()))
	p := newPair(t, first, "b")
	p.expect() // The first node now runs the consumers.
	second := first.Another(t)
	p.pat = second.As(t, p.pat)
	ctx, cancel := context.WithTimeout(t.Context(), testenv.Patience)
	defer cancel()
	home := servertest.Must(p.pat.Replay.Watch(ctx, &boardlogv1.WatchRequest{Home: true}))
	defer home.Close()
	awaitNotice := func(unread int) {
		for !servertest.Must(home.Receive()).GetHome().GetNotifications() || len(p.unread()) != unread {
			continue
		}
	}
	awaitNotice(0)
	p.watch("")
	p.do(`{"updateCard":{"cardId":"c","done":true}}`)
	awaitNotice(1)
	p.mark(`{"all":true}`)
	awaitNotice(0)

	first.Stop()
	p.owner = second.As(t, p.owner)
	p.do(`{"updateCard":{"cardId":"c","done":false}}`)
	p.expect("watching b/c x1")
}

func testMerge(p *pair, server *servertest.Server) {
	p.do(`{"addComment":{"cardId":"c","text":"<@PAT>"}}`)
	p.await("mention merged/c x1")
	p.watch(`,"cardId":"c"`)
	oldID := p.pat.UserID
	p.pat = server.NewUser(p.T, "Patricia")
	servertest.Must(server.Operator.User.MergeUsers(p.Context(), &boardlogv1.MergeUsersRequest{FromUserId: oldID, IntoUserId: p.pat.UserID}))
	p.do(`{"updateCard":{"cardId":"c","done":true}}, {"createCard":{"cardId":"d","listId":"todo","title":"D"}},
		{"addComment":{"cardId":"d","text":"<@%s>"}}`, oldID)
	p.expect("mention merged/c x1", "watching merged/c x1", "mention merged/d x1")
}
