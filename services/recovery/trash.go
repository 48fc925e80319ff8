package recovery

import (
	"cmp"
	"context"
	"math"
	"slices"
	"strconv"

	"google.golang.org/protobuf/proto"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/board"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/storage/eventlog"
)

const (
	defaultTrashItems, mostTrashItems = 100, 5000
	trashPageBytes                    = 1 << 20
	// trashWorkBytes is the memory for a page, and for the commits that are being read.
	trashWorkBytes = 12 << 20
)

// ListTrash implements RecoveryService. Every page reads from the end of the history, because only a record's newest
// removal counts. It decodes only the commits that remove something.
func (s *Service) ListTrash(ctx context.Context, request *boardlogv1.ListTrashRequest) (*boardlogv1.ListTrashResponse, error) {
	before, err := parseTrashToken(request.GetPageToken())
	if err != nil {
		return nil, err
	}
	ctx, release, err := s.Boards.Reserve(ctx, trashWorkBytes)
	defer release()
	if err != nil {
		return nil, err
	}
	view, _, err := s.authorize(ctx, request.GetBoardId(), boardlogv1.Role_ROLE_VIEWER)
	if err != nil {
		return nil, err
	}
	page := trashPage{
		ListTrashResponse: new(boardlogv1.ListTrashResponse), state: view.State, before: before, seen: map[string]bool{},
		size: int(min(cmp.Or(request.GetPageSize(), defaultTrashItems), mostTrashItems)),
	}
	for commit, err := range s.Log.ReadBackward(ctx, eventlog.Board(request.GetBoardId()), view.Head, 1, board.RemovalTypes...) {
		if err != nil {
			return nil, err
		}
		for _, event := range slices.Backward(commit.Events) {
			if !page.add(event) {
				return page.ListTrashResponse, nil
			}
		}
	}
	return page.ListTrashResponse, nil
}

func parseTrashToken(token string) (uint64, error) {
	if token == "" {
		return math.MaxUint64, nil
	}
	seq, err := strconv.ParseUint(token, 10, 64)
	if err != nil {
		return 0, refusal.New(refusal.Invalid, "pageToken is malformed; pass the previous page's nextPageToken")
	}
	return seq, nil
}

// trashPage collects the items that were deleted before some event.
type trashPage struct {
	*boardlogv1.ListTrashResponse
	state       *board.State
	before      uint64
	size, bytes int
	// seen holds the keys that a newer event has removed.
	seen map[string]bool
}

// add takes the next older event. It returns false if that has an item for the next page.
func (p *trashPage) add(event *boardlogv1.Event) bool {
	full := len(p.Items) >= p.size || p.bytes >= trashPageBytes
	for _, record := range board.RemovedBy(event) {
		key := record.GetKey()
		listed := p.seen[key] || event.GetSeq() >= p.before
		p.seen[key] = true
		if listed {
			continue
		}
		switch item := p.state.TrashItem(key, event); {
		case item == nil:
		case full:
			p.NextPageToken = strconv.FormatUint(event.GetSeq()+1, 10)
			return false
		default:
			p.Items, p.bytes = append(p.Items, item), p.bytes+proto.Size(item)
		}
	}
	return true
}
