package server

import (
	"testing"
	"time"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/testenv"
	"github.com/boardlog/boardlog/internal/testenv/servertest"
	"github.com/boardlog/boardlog/services"
)

func TestLastEventIDWinsOverTheURL(t *testing.T) {
	t.Parallel()
	user := servertest.Start(t).Operator
	start := user.NewBoard(t, "b")
	added := user.Do(t, "b", `{"createCard":{"listId":"todo","title":"A card","description":"a\n\ndata: b\r\n\r\nid: 9"}}`)
	frame := servertest.Must(openSSEAt(patient(t), user, eventsPath("b", "0"), start.GetCursor())())
	sameEvents(t, frame.GetEvents(), added.GetEvents())
}

func ticketFor(t *testing.T, user *servertest.Client, boardID string) string {
	return servertest.Must(user.User.CreateTicket(t.Context(), &boardlogv1.CreateTicketRequest{BoardId: boardID})).GetTicket()
}

func TestATicketReadsOneBoardWhileItsTokenLasts(t *testing.T) {
	t.Parallel()
	a, b, _ := twoNodes(t)
	user, browser := a.NewUser(t, "user"), servertest.Dial(t, b.URL, "")
	user.NewBoard(t, "b")
	user.NewBoard(t, "other")
	a.Operator.NewBoard(t, "private")
	ticket := ticketFor(t, user, "b")
	for path, want := range map[string]int{
		eventsPath("b", "0") + "&ticket=" + ticket:                              200,
		eventsPath("other", "0") + "&ticket=" + ticket:                          403,
		eventsPath("private", "0") + "&ticket=" + ticketFor(t, user, "private"): 404,
		"/v1/cursors?board=b&ticket=" + ticket:                                  401,
	} {
		if got := status(t, browser, path); got != want {
			t.Errorf("%s: %d, want %d", path, got, want)
		}
	}
	_, err := servertest.Dial(t, b.URL, ticket).Try(t, "b", addCard)
	servertest.Refused(t, err, refusal.Unauthenticated)

	following := &follower{t: t, next: openSSEAt(patient(t), browser, eventsPath("b", "")+"&ticket="+ticket, "")}
	following.must()
	servertest.Must(a.Operator.User.UpdateUser(t.Context(), &boardlogv1.UpdateUserRequest{UserId: user.UserID, Disabled: new(true)}))
	if reason := following.ending(); reason != refusal.Unauthenticated {
		t.Fatal(reason)
	}
}

func testATicketExpiresUnlessAStreamUsesIt(t *testing.T) {
	server := servertest.Start(t, servertest.With(func(c *services.Config) { c.TicketLifetime = 4 * time.Second }))
	browser := servertest.Dial(t, server.URL, "")
	server.Operator.NewBoard(t, "b")
	used := eventsPath("b", "0") + "&ticket=" + ticketFor(t, server.Operator, "b")
	servertest.Must(openSSEAt(patient(t), browser, used, "")())
	younger := eventsPath("b", "0") + "&ticket=" + ticketFor(t, server.Operator, "b")
	testenv.Eventually(t, "the unused ticket expires", func() bool { return status(t, browser, younger) == 401 })
	if _, err := openSSEAt(patient(t), browser, used, "1")(); err != nil {
		t.Fatalf("reconnecting with the ticket in use: %v", err)
	}
}
