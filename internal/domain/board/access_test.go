package board_test

import (
	"fmt"
	"testing"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/board"
	"github.com/boardlog/boardlog/internal/domain/board/boardtest"
	"github.com/boardlog/boardlog/internal/domain/refusal"
)

var cast = boardtest.Cast{Owner: ann.ID, Actor: bob.ID, Bystander: "usr_cy", BoardID: "main", OtherBoardID: "other"}

func castWorld(t *testing.T, role boardlogv1.Role) *world {
	t.Helper()
	w := newWorld()
	for _, step := range cast.Setup(role) {
		if _, err := w.submit(board.Caller{ID: step.UserID}, step.BoardID, step.RequestID, step.Commands...); err != nil {
			t.Fatal(err)
		}
	}
	return w
}

func TestEveryCommandAsEveryRole(t *testing.T) {
	const stranger = boardlogv1.Role_ROLE_UNSPECIFIED
	for _, example := range cast.Examples() {
		for role := stranger; role <= boardlogv1.Role_ROLE_ADMIN; role++ {
			t.Run(example.Name+"/"+role.String(), func(t *testing.T) {
				w := castWorld(t, role)
				decision, err := w.submit(bob, "main", "", example.Command)
				if example.Need == stranger {
					requireRefusal(t, err, refusal.IDTaken)
					decision, err = w.submit(bob, "free", "", example.Command)
				}
				switch {
				case role >= example.Need && (err != nil || len(decision.Events) == 0):
					t.Fatalf("got %d events and %v, want a change", len(decision.Events), err)
				case role < example.Need && role > stranger:
					requireRefusal(t, err, refusal.Forbidden)
				case role < example.Need:
					if detail := requireRefusal(t, err, refusal.BoardNotFound); detail.GetCurrent() != nil {
						t.Fatalf("a stranger was shown %v", detail.GetCurrent())
					}
				}
			})
		}
	}
}

func TestAnAuditorChangesNothingEvenAsAMember(t *testing.T) {
	auditor := board.Caller{ID: bob.ID, Role: boardlogv1.ServerRole_SERVER_ROLE_AUDITOR}
	w := castWorld(t, boardlogv1.Role_ROLE_ADMIN)
	for _, example := range cast.Examples() {
		if _, err := w.submit(auditor, "main", "", example.Command); refusal.ReasonOf(err) != refusal.Forbidden {
			t.Errorf("%s: got %v", example.Name, err)
		}
	}
}

func TestAnOperatorIsAnAdminOfEveryBoard(t *testing.T) {
	w := started(t)
	operator := board.Caller{ID: "usr_operator", Role: boardlogv1.ServerRole_SERVER_ROLE_OPERATOR}
	if events := w.must(t, operator, "main", `{"removeMember": {"userId": "usr_bob"}}`); len(events) != 1 {
		t.Fatalf("got %v", events)
	}
	_, err := w.submit(operator, "main", "", boardtest.Parse(`{"removeMember": {"userId": "usr_ann"}}`)...)
	requireRefusal(t, err, refusal.LastAdmin)
}

// Examples that lack an id or hold nothing at all reach Decide only if validation is bypassed.
func TestEmptyCommandsAreRefusedOrChangeNothing(t *testing.T) {
	w := castWorld(t, boardlogv1.Role_ROLE_ADMIN)
	commands := []*boardlogv1.Command{{}}
	for _, kind := range boardtest.Kinds() {
		commands = append(commands, boardtest.Parse(fmt.Sprintf(`{%q: {}}`, kind))...)
	}
	for _, command := range commands {
		decision, err := w.submit(bob, "main", "", command)
		if len(decision.Events) > 0 && command.GetCreateLabel() == nil || err != nil && refusal.ReasonOf(err) == boardlogv1.Reason_REASON_UNSPECIFIED {
			t.Errorf("%v: got %v, %v", command, decision.Events, err)
		}
	}
}
