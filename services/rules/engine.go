package rules

import (
	"context"
	"log/slog"
	"time"

	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/domain/rule"
	"github.com/boardlog/boardlog/internal/storage/boardcache"
	"github.com/boardlog/boardlog/internal/storage/consumer"
	"github.com/boardlog/boardlog/internal/storage/eventlog"
	"github.com/boardlog/boardlog/internal/storage/statestore"
	"github.com/boardlog/boardlog/internal/storage/timer"
	"github.com/boardlog/boardlog/services/command"
	"github.com/boardlog/boardlog/services/users"
)

const (
	// Name is the key of the rules' progress and timers.
	Name = "rules"
	// rulesLevel is the format level of a board that has ever had a rule. Other boards cost the engine nothing.
	rulesLevel = 2
	// boardsAtOnce is how many boards' events are handled at the same time.
	boardsAtOnce = 16
	// clockSkew is how far the clocks of two nodes may differ.
	clockSkew = time.Hour
)

// Engine runs the rules of every board.
type Engine struct {
	Log    *eventlog.Log
	Boards *boardcache.Cache
	State  *statestore.Store
	Writer *command.Writer
	Users  *users.Directory
	Logger *slog.Logger
}

// engineTerm is an Engine during one term of the consumers' lease.
type engineTerm struct {
	Engine
	past   *pastRules
	shares *shares
	timers *timer.Set
}

// Run runs rules for one term of the consumers' lease. Each board that waits for a time has one timer.
func (e Engine) Run(ctx context.Context, term *consumer.Term) (err error) {
	t := &engineTerm{Engine: e, past: newPastRules(e.Boards), shares: newShares(time.Now)}
	if t.timers, err = timer.Load(ctx, term, e.State, timer.Spec{Name: Name, Ring: t.onTime, Logger: e.Logger}); err != nil {
		return err
	}
	// Without stored progress, as after a crash in the first second, the end of the log may be past some triggers.
	// Reading from the start is safe, because no run is stored twice.
	defer term.Start(ctx, consumer.Spec{
		Name: Name, After: new(uint64), MinLevel: rulesLevel, Workers: boardsAtOnce, Handle: t.onEvent,
	}).Stop()
	return t.timers.Run(ctx)
}

func (e *engineTerm) onEvent(ctx context.Context, delivery consumer.Delivery) error {
	boardID, event := delivery.BoardID, delivery.Event
	view, err := e.Boards.AtLeast(ctx, eventlog.Board(boardID), delivery.Position.Seq)
	if err != nil {
		return err
	}
	if view.Purged {
		return e.timers.NoLaterThan(ctx, boardID, time.Now()) // Ringing removes the board's timer.
	}
	rules, err := e.past.before(ctx, boardID, view, event)
	if err != nil {
		return err
	}
	var firings, overdue []rule.Firing
	var wake time.Time
	if err := e.shares.spend(boardID, func() {
		firings = rules.OnEvent(event)
		overdue, wake = rules.Retime(view.State, event, time.Now())
	}); err != nil {
		return err
	}
	if err := e.timers.NoLaterThan(ctx, boardID, wake); err != nil {
		return err
	}
	return e.run(ctx, boardID, append(firings, overdue...), event.GetSeq())
}

func (e *engineTerm) onTime(ctx context.Context, boardID string, from, now time.Time) (next time.Time, _ error) {
	key := eventlog.Board(boardID)
	view, err := e.Boards.Current(ctx, key)
	if err != nil {
		return next, err
	}
	rules := rule.SetOf(boardID, view.State)
	var firings []rule.Firing
	if err := e.shares.spend(boardID, func() { firings = rules.OnTime(view.State, from, now) }); err != nil {
		return next, err
	}
	if len(firings) > 0 {
		notBefore, err := e.Log.SeqAt(ctx, key, view.Head, from.Add(-clockSkew))
		if err != nil {
			return next, err
		}
		if err := e.run(ctx, boardID, firings, notBefore); err != nil {
			return next, err
		}
	}
	return rules.NextTime(view.State, now), nil
}

// run stores runs in order. A run that the board refuses is stored as a failure, so an error here is a fault of the
// server, and the trigger is delivered again.
func (e Engine) run(ctx context.Context, boardID string, firings []rule.Firing, notBefore uint64) error {
	for _, firing := range firings {
		account, err := e.Users.Recent(ctx, firing.AuthorID)
		if err != nil {
			return err
		}
		author := account.GetUser()
		if author == nil || author.GetDisabled() {
			firing.Failure = refusal.New(refusal.Forbidden, "its author can no longer sign in; set the rule again to take it over")
		}
		err = e.Writer.Run(ctx, command.RuleRun{Run: firing.Run, BoardID: boardID, ServerRole: author.GetRole(), NotBefore: notBefore})
		if err != nil && refusal.ReasonOf(err) != refusal.BoardNotFound { // The board has been purged.
			return err
		}
	}
	return nil
}
