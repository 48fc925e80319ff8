package replay

import (
	"context"
	"encoding/base64"
	"strings"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/board"
	"github.com/boardlog/boardlog/internal/boardcache"
	"github.com/boardlog/boardlog/internal/eventlog"
	"github.com/boardlog/boardlog/internal/refusal"
	"github.com/boardlog/boardlog/services/auth"
)

// GetBoard implements ReplayService.
func (s *Service) GetBoard(ctx context.Context, request *boardlogv1.GetBoardRequest) (*boardlogv1.GetBoardResponse, error) {
	point := boardcache.Point{Time: request.GetAtTime()}
	if at, ok := request.GetAt().(*boardlogv1.GetBoardRequest_AtSeq); ok {
		point.Seq = &at.AtSeq
	}
	views, afterKey, err := s.viewsFor(ctx, request.GetBoardId(), request.GetPageToken(), point)
	if err != nil {
		return nil, err
	}
	view := views[0]
	records, more := s.recordsAfter(view.State, afterKey, request.GetFilter())
	response := &boardlogv1.GetBoardResponse{Records: records, Cursor: view.Head.Cursor().String()}
	if view.Head.Seq > 0 {
		response.Time = timestamppb.New(view.Head.Time)
	}
	if more {
		response.NextPageToken = pageToken(records[len(records)-1].GetKey(), views)
	}
	return response, nil
}

// DiffBoard implements ReplayService.
func (s *Service) DiffBoard(ctx context.Context, request *boardlogv1.DiffBoardRequest) (*boardlogv1.DiffBoardResponse, error) {
	from := boardcache.Point{Time: request.GetFromTime(), Seq: new(request.GetFromSeq())}
	to := boardcache.Point{Time: request.GetToTime()}
	if at, ok := request.GetTo().(*boardlogv1.DiffBoardRequest_ToSeq); ok {
		to.Seq = &at.ToSeq
	}
	views, afterKey, err := s.viewsFor(ctx, request.GetBoardId(), request.GetPageToken(), from, to)
	if err != nil {
		return nil, err
	}
	response := &boardlogv1.DiffBoardResponse{FromCursor: views[0].Head.Cursor().String(), ToCursor: views[1].Head.Cursor().String()}
	bytes := 0
	for change := range board.Diff(views[0].State, views[1].State, afterKey) {
		if bytes += proto.Size(change); bytes > s.config.FrameBytes && len(response.Changes) > 0 {
			response.NextPageToken = pageToken(afterKey, views)
			break
		}
		response.Changes, afterKey = append(response.Changes, change), change.GetKey()
	}
	return response, nil
}

// recordsAfter returns a page of the records whose keys sort after afterKey.
func (s *Service) recordsAfter(state *board.State, afterKey string, filter *boardlogv1.RecordFilter) (records []*boardlogv1.Record, more bool) {
	bytes := 0
	for entry := range state.From(afterKey + "\x00") {
		if leavesOut(filter, state, entry.Record) {
			continue
		}
		if bytes += proto.Size(entry.Record); bytes > s.config.FrameBytes && len(records) > 0 {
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

// viewsFor returns a board at each point and the key to start after. On later pages, the points
// are those that the first page pinned in its token.
func (s *Service) viewsFor(ctx context.Context, boardID, token string, points ...boardcache.Point) ([]boardcache.View, string, error) {
	afterKey, pinned, err := parsePageToken(token, len(points))
	if err != nil {
		return nil, "", err
	}
	now, err := s.config.Boards.Authorize(ctx, auth.UserOf(ctx), boardID, boardlogv1.Role_ROLE_VIEWER)
	if err != nil {
		return nil, "", err
	}
	views := make([]boardcache.View, len(points))
	for i, point := range points {
		if token != "" {
			point = boardcache.Point{Seq: &pinned[i].Seq}
		}
		if views[i], err = s.config.Boards.At(ctx, eventlog.Board(boardID), now, point); err != nil {
			return nil, "", err
		}
		if err := checkTag(pinned[i], views[i].Head.Tag, now); err != nil {
			return nil, "", err
		}
	}
	return views, afterKey, nil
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
		if pinned[i], err = api.ParseCursor(parts[i]); err != nil {
			return "", nil, malformed
		}
	}
	return parts[points], pinned, nil
}
