package replay

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"net/http"

	"google.golang.org/protobuf/encoding/protojson"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/limits"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/server/access"
	"github.com/boardlog/boardlog/services/auth"
)

// GetCursors implements ReplayService.
func (s *Service) GetCursors(
	ctx context.Context, request *boardlogv1.GetCursorsRequest,
) (*boardlogv1.GetCursorsResponse, error) {
	if err := limits.WatchBoards.Check(len(request.GetBoardIds())); err != nil {
		return nil, err
	}
	response := new(boardlogv1.GetCursorsResponse)
	for _, boardID := range request.GetBoardIds() {
		head, err := s.headOf(ctx, boardID)
		answer := &boardlogv1.BoardCursor{BoardId: boardID, Closed: aboutBoard(err)}
		if err == nil {
			answer.Cursor = head.String()
		} else if answer.GetClosed() == nil {
			return nil, err
		}
		response.Boards = append(response.Boards, answer)
	}
	return response, nil
}

// headOf returns a board's latest cursor from the cache. It refuses if the feed is behind.
func (s *Service) headOf(ctx context.Context, boardID string) (api.Cursor, error) {
	if err := s.config.Feed.Check(); err != nil {
		return api.Cursor{}, err
	}
	view, err := access.AuthorizeViewer(ctx, s.config.Boards, auth.UserOf(ctx), boardID)
	return view.Head.Cursor(), err
}

func parseCursorsRequest(r *http.Request) (*boardlogv1.GetCursorsRequest, error) {
	query, err := parseQuery(r)
	if err != nil {
		return nil, err
	}
	if !query.Has("board") {
		return nil, refusal.New(refusal.Invalid, "name the boards to check, as in ?board=one&board=two")
	}
	return &boardlogv1.GetCursorsRequest{BoardIds: query["board"]}, nil
}

// serveCursors is GetCursors as a plain GET, with an ETag.
func (s *Service) serveCursors(
	ctx context.Context, w http.ResponseWriter, r *http.Request, request *boardlogv1.GetCursorsRequest,
) error {
	response, err := s.GetCursors(ctx, request)
	if err != nil {
		return err
	}
	body, err := protojson.Marshal(response)
	if err != nil {
		return err
	}
	hash := sha256.Sum256(body)
	if version := hex.EncodeToString(hash[:16]); !notModified(w, r, version) {
		writeJSON(w, version, body)
	}
	return nil
}
