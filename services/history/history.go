// Package history reads a board as it was at any point, and what changed between two points. Access
// is checked on the board as it is now, and all pages of one answer show the same state.
package history

import (
	"context"
	"encoding/base64"
	"strings"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/board"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/server/access"
	"github.com/boardlog/boardlog/internal/storage/boardcache"
	"github.com/boardlog/boardlog/internal/storage/eventlog"
	"github.com/boardlog/boardlog/services/auth"
)

// Reader implements the calls of ReplayService that return a board's state rather than its events.
type Reader struct {
	Boards *boardcache.Cache
	// PageBytes caps a page, unless one record alone is larger.
	PageBytes int
}

// GetBoard implements ReplayService.
func (r Reader) GetBoard(ctx context.Context, request *boardlogv1.GetBoardRequest) (*boardlogv1.GetBoardResponse, error) {
	point := boardcache.Point{Time: request.GetAtTime()}
	if at, ok := request.GetAt().(*boardlogv1.GetBoardRequest_AtSeq); ok {
		point.Seq = &at.AtSeq
	}
	response := new(boardlogv1.GetBoardResponse)
	err := r.visit(ctx, request, []boardcache.Point{point}, func(views []boardcache.View, afterKey string) {
		view := views[0]
		records, more := r.RecordsAfter(view.State, afterKey, request.GetFilter())
		response.Records, response.Cursor = records, view.Head.Cursor().String()
		if view.Head.Seq > 0 {
			response.Time = timestamppb.New(view.Head.Time)
		}
		if more {
			response.NextPageToken = pageToken(records[len(records)-1].GetKey(), views)
		}
	})
	if err != nil {
		return nil, err
	}
	return response, nil
}

// DiffBoard implements ReplayService.
func (r Reader) DiffBoard(ctx context.Context, request *boardlogv1.DiffBoardRequest) (*boardlogv1.DiffBoardResponse, error) {
	from := boardcache.Point{Time: request.GetFromTime(), Seq: new(request.GetFromSeq())}
	to := boardcache.Point{Time: request.GetToTime()}
	if at, ok := request.GetTo().(*boardlogv1.DiffBoardRequest_ToSeq); ok {
		to.Seq = &at.ToSeq
	}
	response := new(boardlogv1.DiffBoardResponse)
	err := r.visit(ctx, request, []boardcache.Point{from, to}, func(views []boardcache.View, afterKey string) {
		response.FromCursor, response.ToCursor = views[0].Head.Cursor().String(), views[1].Head.Cursor().String()
		bytes := 0
		for change := range board.Diff(views[0].State, views[1].State, afterKey) {
			bytes += proto.Size(change)
			if bytes > r.PageBytes && len(response.Changes) > 0 {
				response.NextPageToken = pageToken(afterKey, views)
				break
			}
			response.Changes, afterKey = append(response.Changes, change), change.GetKey()
		}
	})
	if err != nil {
		return nil, err
	}
	return response, nil
}

// RecordsAfter returns a page of the records whose keys sort after afterKey.
func (r Reader) RecordsAfter(
	state *board.State, afterKey string, filter *boardlogv1.RecordFilter,
) (records []*boardlogv1.Record, more bool) {
	bytes := 0
	for entry := range state.From(afterKey + "\x00") {
		if leavesOut(filter, state, entry.Record) {
			continue
		}
		bytes += proto.Size(entry.Record)
		if bytes > r.PageBytes && len(records) > 0 {
			return records, true
		}
		records = append(records, entry.Record)
	}
	return records, false
}

func leavesOut(filter *boardlogv1.RecordFilter, state *board.State, record *boardlogv1.Record) bool {
	if filter.GetWithoutComments() && record.GetComment() != nil {
		return true
	}
	return filter.GetWithoutArchivedCards() && state.Get(api.CardKey(api.CardIDOf(record.GetKey()))).GetCard().GetArchived()
}

// pagedRequest asks for a page of a board's records or changes.
type pagedRequest interface {
	GetBoardId() string
	GetPageToken() string
}

// visit calls fill with a board at each point and the key to start after. On later pages, the
// points are those that the first page pinned in its token.
func (r Reader) visit(
	ctx context.Context, request pagedRequest, points []boardcache.Point,
	fill func(views []boardcache.View, afterKey string),
) error {
	boards, boardID := r.Boards, request.GetBoardId()
	afterKey, pinned, err := parsePageToken(request.GetPageToken(), len(points))
	if err != nil {
		return err
	}
	if request.GetPageToken() != "" {
		for i := range points {
			points[i] = boardcache.Point{Seq: &pinned[i].Seq}
		}
	}
	present := func(ctx context.Context) (boardcache.View, error) {
		return access.Authorize(ctx, boards.Current, auth.UserOf(ctx), boardID, boardlogv1.Role_ROLE_VIEWER)
	}
	visit := boardcache.Visit{Key: eventlog.Board(boardID), Present: present, Points: points}
	return boards.Visit(ctx, visit, func(now boardcache.View, views []boardcache.View) error {
		for i, view := range views {
			if err := CheckTag(pinned[i], view.Head.Tag, now); err != nil {
				return err
			}
		}
		fill(views, afterKey)
		return nil
	})
}

func pageToken(lastKey string, views []boardcache.View) string {
	var token strings.Builder
	for _, view := range views {
		token.WriteString(view.Head.Cursor().String() + " ")
	}
	return base64.RawURLEncoding.EncodeToString([]byte(token.String() + lastKey))
}

func parsePageToken(token string, points int) (lastKey string, pinned []api.Cursor, err error) {
	pinned = make([]api.Cursor, points)
	if token == "" {
		return "", pinned, nil
	}
	malformed := refusal.New(refusal.Invalid, "pageToken is not one that this call returned; start again without it")
	text, err := base64.RawURLEncoding.DecodeString(token)
	parts := strings.Split(string(text), " ")
	if err != nil || len(parts) != points+1 {
		return "", nil, malformed
	}
	for i := range pinned {
		pinned[i], err = api.ParseCursor(parts[i])
		if err != nil {
			return "", nil, malformed
		}
	}
	return parts[points], pinned, nil
}
