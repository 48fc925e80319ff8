package board

import (
	"strings"

	"google.golang.org/protobuf/proto"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/refusal"
)

// stepBytes is the size at which a step of a bulk undo or a rewind takes no more work. It leaves room in the request
// for the largest card, and keeps short the time for which the step holds up the board's other writes.
const stepBytes = 512 << 10

// Step is one request of a bulk undo or a rewind.
type Step struct {
	Decision
	// Taken is how many of the pending events or tasks the step has dealt with, conflicts included.
	Taken     int
	Conflicts []*boardlogv1.RecoveryConflict
}

// stepping is a Step in progress.
type stepping struct {
	*transaction
	step          Step
	conflictBytes int
}

// startStep checks the caller's role again for each step, so a recovery ends when they lose it.
func startStep(state *State, request Request, need boardlogv1.Role) (*stepping, error) {
	tx := newTransaction(request.Target, state, &request)
	tx.recovering = true
	if request.Other.State != nil {
		tx.other = newTransaction(request.Other.ID, request.Other.State, &request)
		tx.other.recovering = true
	}
	return &stepping{transaction: tx}, tx.require(need)
}

func (s *stepping) isFull() bool { return s.eventBytes+s.conflictBytes >= stepBytes }

// try runs work, and takes back its events if it fails.
func (s *stepping) try(work func() error) error {
	here, there := s.checkpoint(), s.other.checkpoint()
	err := s.withTitles(work(), nil)
	if err != nil {
		here()
		there()
	}
	return err
}

// checkpoint returns a function that takes back everything that the transaction has done since.
func (tx *transaction) checkpoint() (rollBack func()) {
	if tx == nil {
		return func() {}
	}
	before, eventBytes := tx.outcome(), tx.eventBytes
	return func() {
		tx.journal, tx.eventBytes = journal{state: before.State, events: before.Events}, eventBytes
		if len(tx.events) > 0 {
			tx.lastEvent().RequestContinues = false
		}
	}
}

// waitsForNextStep reports whether work may have failed only because it shares a request's limits with earlier work.
func (s *stepping) waitsForNextStep(err error) bool {
	return s.step.Taken > 0 && refusal.ReasonOf(err) == refusal.TooLarge
}

func (s *stepping) addConflict(conflict *boardlogv1.RecoveryConflict, cause error) {
	conflict.Failure = refusal.Of(cause).ToFailure()
	if what, ok := strings.CutSuffix(conflict.GetFailure().GetMessage(), startAgain); ok { // A recovery has nothing to start again.
		conflict.Failure.Message = what + ", and their change stays"
	}
	s.step.Conflicts, s.conflictBytes = append(s.step.Conflicts, conflict), s.conflictBytes+proto.Size(conflict)
}

func (s *stepping) finish() Step {
	s.step.Decision = s.decision()
	return s.step
}

// Half is the other board's event of a move between boards.
type Half struct {
	// Event has its redacted text blanked.
	Event *boardlogv1.Event
	// Err, if it is set, is why the other board cannot take part.
	Err error
	// Undo is the bulk undo of the other board, if it is part of the same recovery.
	Undo *BulkUndo
}

// otherOf returns the transaction of the other board of a move, if the caller may change that board.
func (s *stepping) otherOf(move *boardlogv1.Event, half Half) (*transaction, error) {
	boardID := move.GetOtherHalf().GetBoardId()
	if half.Err != nil {
		return nil, half.Err
	}
	if boardID == s.id || !linksTo(half.Event, s.id, move) {
		return nil, importedMove()
	}
	other, err := s.otherBoard(boardID)
	if err != nil {
		return nil, err
	}
	return other, other.require(editor)
}
