package board

import (
	"cmp"
	"iter"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/limits"
)

// copyEventBytes is the size at which a board copy starts a new event. It is far below the message size limit.
const copyEventBytes = 256 << 10

// Copy returns the history of a new, private board with the content of source. The caller is its
// only member. If name is empty, the copy keeps the source's name. If workspaceID is empty, the
// copy goes in the caller's default workspace.
func Copy(source *State, request Request, name, workspaceID string) (Outcome, error) {
	if source.Board() == nil {
		return Outcome{}, invalid("the board did not exist at that point")
	}
	record := proto.CloneOf(source.Get(api.BoardKey))
	settings := record.GetBoard()
	if strings.TrimSpace(name) != "" {
		settings.Name = name
	}
	settings.WorkspaceId = cmp.Or(workspaceID, request.Caller.DefaultWorkspace())
	settings.Visibility, settings.Archived = boardlogv1.Visibility_VISIBILITY_PRIVATE, false
	tx := newTransaction(request.Target, Empty(), &request)
	if err := tx.found(record); err != nil {
		return Outcome{}, err
	}

	var changes []*boardlogv1.Change
	size := 0
	flush := func() {
		event := &boardlogv1.Event{Type: api.EventBoardCopied, ActorId: request.Caller.ID, RequestId: request.ID, Changes: changes}
		tx.write(event, request.Now, "")
		changes, size = nil, 0
	}
	departed := func(userID string) bool { return slices.Contains(request.Departed, userID) }
	for record := range source.content() {
		record = withoutAssignees(record, departed)
		changes = append(changes, &boardlogv1.Change{Key: record.GetKey(), After: record})
		size += recordBytes(record.GetKey(), record)
		if size >= copyEventBytes {
			flush()
		}
	}
	if len(changes) > 0 {
		flush()
	}
	return tx.outcome(), limits.BoardBytes.Check(tx.state.Bytes())
}

// content yields the records to include in a board copy. Cards come last, after the lists, labels
// and fields that they refer to. Rules are paused, because their authors have no role on the copy.
func (s *State) content() iter.Seq[*boardlogv1.Record] {
	leftOut := []string{api.MemberKey(""), api.MovedCardKey(""), api.RedactionKey(""), api.CardKey("")}
	return func(yield func(*boardlogv1.Record) bool) {
		for record := range s.WithPrefix("") {
			key := record.GetKey()
			skip := key == api.BoardKey || slices.ContainsFunc(leftOut, func(prefix string) bool { return strings.HasPrefix(key, prefix) })
			if !skip && record.GetRuleFailure() == nil && !yield(PausedIfRule(record)) {
				return
			}
		}
		s.WithPrefix(api.CardKey(""))(yield)
	}
}
