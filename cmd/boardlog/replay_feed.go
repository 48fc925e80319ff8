package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/client"
	"github.com/boardlog/boardlog/internal/cli/remote"
	"github.com/boardlog/boardlog/internal/cli/terminal"
)

// narratedBoards bounds the boards whose names a feedPrinter remembers.
const narratedBoards = 100

// errPastUntil ends a feed at the first commit that is later than --until.
var errPastUntil = errors.New("the feed has passed --until")

// replayFeed prints the events of many boards, in the log's order.
func (a *app) replayFeed(ctx context.Context, f replayFlags) error {
	saved, err := f.resume()
	if err != nil {
		return err
	}
	request := &boardlogv1.ReplayLogRequest{
		AfterPosition: f.after, Follow: f.follow, Types: f.types, SkipImported: f.skipImported, WithWorkspaceEvents: true,
	}
	if strings.EqualFold(f.since, "now") && f.after == "" && f.until == "" {
		request.FromNow, f.since = true, ""
	}
	if request.WorkspaceId, err = a.client.FindWorkspaceOfBoards(ctx, f.workspace); err != nil {
		return err
	}
	printer, err := a.newFeedPrinter(ctx, f)
	if err != nil {
		return err
	}
	bookmark := cursorFile(f.cursorFile)
	if err := printer.prepare(ctx, request, f); err != nil {
		return bookmark.explain(err, saved)
	}
	position, err := printer.printAndMark(ctx, request, bookmark)
	if err == nil && printer.printed == 0 && !a.json && bookmark == "" {
		a.note("No events match.")
	}
	return cmp.Or(bookmark.save(position), bookmark.explain(err, saved), printer.missed)
}

// prepare does the reading that must come before the first line is printed.
func (p *feedPrinter) prepare(ctx context.Context, request *boardlogv1.ReplayLogRequest, f replayFlags) error {
	if request.GetFromNow() {
		return nil
	}
	if p.cards.ref != "" { // A card may get its title only after the first of its events.
		titles := &boardlogv1.ReplayLogRequest{AfterPosition: request.GetAfterPosition(), WorkspaceId: request.GetWorkspaceId()}
		err := p.eachFrame(ctx, titles, func(frame *boardlogv1.ReplayLogResponse) error {
			p.cards.learn(frame)
			return nil
		})
		if err != nil {
			return err
		}
	}
	// A cursor file would keep that earlier start, and the next run would then print events from before --since.
	if !p.filter.Since.IsZero() && f.cursorFile == "" && f.after == "" {
		if err := p.skipOlder(ctx, request); err != nil {
			return err
		}
	}
	if f.tail == nil {
		return nil
	}
	return p.startAtTail(ctx, request, *f.tail)
}

// printAndMark prints the feed, and saves its position from time to time. It returns the last position to save.
func (p *feedPrinter) printAndMark(ctx context.Context, request *boardlogv1.ReplayLogRequest, bookmark cursorFile) (string, error) {
	var savedAt time.Time
	position := request.GetAfterPosition()
	err := p.eachFrame(ctx, request, func(frame *boardlogv1.ReplayLogResponse) error {
		// The position must not pass an event that --until leaves out, so that the next run prints it.
		if bookmark != "" && slices.ContainsFunc(frame.GetEvents(), p.filter.Passed) {
			return errPastUntil
		}
		if err := p.print(ctx, frame); err != nil {
			return err
		}
		// A saved position replaces --since, so none is kept until that time has been reached.
		if p.printed == 0 && !p.filter.Since.IsZero() {
			return nil
		}
		position = frame.GetPosition()
		if isOld(frame) && time.Since(savedAt) < time.Second { // Saving flushes the disk, which would slow catching up.
			return nil
		}
		savedAt = time.Now()
		return bookmark.save(position)
	})
	if errors.Is(err, errPastUntil) {
		return position, nil
	}
	return position, err
}

func isOld(frame *boardlogv1.ReplayLogResponse) bool {
	events := frame.GetEvents()
	return len(events) > 0 && time.Since(events[0].GetTime().AsTime()) > time.Minute
}

// eachFrame reads the feed. Only a feed that is followed outlasts a failure, and only once the server has answered.
func (a *app) eachFrame(
	ctx context.Context, request *boardlogv1.ReplayLogRequest, take func(*boardlogv1.ReplayLogResponse) error,
) error {
	if _, err := a.client.FindUser(ctx, remote.Me); err != nil {
		return err
	}
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	onStatus := a.outageNotes()
	if !request.GetFollow() {
		onStatus = func(_ string, status client.Status) {
			if status.Err != nil {
				fail(status.Err)
			}
		}
	}
	follower, err := a.client.Follower(onStatus)
	if err != nil {
		return err
	}
	for frame, err := range follower.Feed(ctx, request) {
		if err == nil {
			err = take(frame)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// feedPrinter prints the events of many boards that pass a filter.
type feedPrinter struct {
	*app
	names     terminal.Names
	filter    terminal.Filter
	narrators map[string]*terminal.Narrator
	cards     namedCards
	printed   int
	// skip is the number of matching events that come before those that --tail wants.
	skip int
	// missed is set once a board could not be read.
	missed error
}

func (a *app) newFeedPrinter(ctx context.Context, f replayFlags) (*feedPrinter, error) {
	zone, err := a.zone(time.UTC.String())
	if err != nil {
		return nil, err
	}
	p := &feedPrinter{app: a, names: terminal.Names{Zone: zone, User: a.client.UserLookup(ctx)}, narrators: map[string]*terminal.Narrator{}}
	p.cards = newNamedCards(f.card)
	f.card, f.types = "", nil // There is no board to look a title up on, and the server filters by type.
	p.filter, err = a.replayFilter(ctx, target{names: p.names}, f)
	return p, err
}

// matching returns the events of a frame that pass the filter.
func (p *feedPrinter) matching(frame *boardlogv1.ReplayLogResponse) []*boardlogv1.Event {
	p.cards.learn(frame)
	filter, cardIDs := p.filter, p.cards.on(frame.GetBoardId())
	return slices.DeleteFunc(slices.Clone(frame.GetEvents()), func(event *boardlogv1.Event) bool {
		return !slices.ContainsFunc(cardIDs, func(cardID string) bool {
			filter.CardID = cardID
			return filter.Match(event)
		})
	})
}

func (p *feedPrinter) print(ctx context.Context, frame *boardlogv1.ReplayLogResponse) error {
	if unreadable := frame.GetUnreadable(); unreadable != nil && p.missed == nil {
		p.missed = fmt.Errorf("some events may be missing, because a board cannot be read (%s); "+
			"an operator can find it with `boardlog verify`", unreadable.GetReason())
		p.note("A board cannot be read, so its events are left out.")
	}
	for _, event := range p.matching(frame) {
		if p.skip > 0 {
			p.skip--
			continue
		}
		p.printed++
		if !p.json {
			where := cmp.Or(frame.GetBoardId(), "workspace:"+frame.GetWorkspaceId())
			fmt.Fprintf(p.out, "%s %s\n", where, p.narrator(ctx, frame.GetBoardId()).Line(event))
		} else if err := p.printLine(frame, event); err != nil {
			return err
		}
	}
	return p.out.Flush()
}

// printLine prints one JSON object, which has the fields of an event and those of its frame.
func (p *feedPrinter) printLine(frame *boardlogv1.ReplayLogResponse, event *boardlogv1.Event) error {
	where, err := terminal.JSON(&boardlogv1.ReplayLogResponse{
		BoardId: frame.GetBoardId(), WorkspaceId: frame.GetWorkspaceId(), Position: frame.GetPosition(), Imported: frame.GetImported(),
	})
	if err != nil {
		return err
	}
	if frame.GetBoardId() == "" { // Every line has a boardId, so that scripts need no special case for a workspace's.
		where = slices.Concat([]byte(`{"boardId":"",`), where[len("{"):])
	}
	what, err := terminal.JSON(event)
	if err == nil {
		_, err = fmt.Fprintf(p.out, "%s,%s", where[:len(where)-len("}\n")], what[len("{"):])
	}
	return err
}

func (p *feedPrinter) narrator(ctx context.Context, boardID string) *terminal.Narrator {
	if p.narrators[boardID] == nil {
		if len(p.narrators) >= narratedBoards {
			clear(p.narrators)
		}
		names := p.names
		names.Record = func(string) *boardlogv1.Record { return nil } // A workspace's events refer to no other record.
		if boardID != "" {
			names.Record = p.client.RecordLookup(ctx, boardID)
		}
		p.narrators[boardID] = terminal.NewNarrator(names)
	}
	return p.narrators[boardID]
}
