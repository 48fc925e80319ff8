package board

import (
	"google.golang.org/protobuf/proto"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/refusal"
)

func memberRecord(userID string, role boardlogv1.Role) *boardlogv1.Record {
	return &boardlogv1.Record{Key: api.MemberKey(userID), Value: &boardlogv1.Record_Member{Member: &boardlogv1.Member{Role: role}}}
}

func (tx *transaction) setMember(command *boardlogv1.SetMember) error {
	if err := checkIDs(command.GetUserId()); err != nil {
		return err
	}
	if err := tx.requireInsider(command.GetUserId()); err != nil {
		return err
	}
	u := &update{current: tx.state.Get(api.MemberKey(command.GetUserId()))}
	record, eventType := memberRecord(command.GetUserId(), noRole), api.EventMemberAdded
	if u.current != nil {
		record, eventType = proto.CloneOf(u.current), api.EventMemberRoleChanged
	}
	set(u, "role", &record.GetMember().Role, &command.Role, orEmpty(command.GetBase()).Role)
	return tx.finish(u, eventType, record)
}

func (tx *transaction) removeMember(command *boardlogv1.RemoveMember) error {
	if command.GetUserId() != tx.caller().ID {
		if err := requireRole(tx.role(), admin); err != nil {
			return err
		}
	}
	return tx.emit(api.EventMemberRemoved, "", tx.state.removing(api.MemberKey(command.GetUserId())))
}

// requireAssignable refuses to assign work to someone who cannot see the board.
func (tx *transaction) requireAssignable(userID string) error {
	assignee := Caller{ID: userID, Workspaces: tx.caller().Workspaces, Isolated: tx.caller().Isolated}
	if userID != tx.caller().ID && assignee.RoleOn(tx.state) == noRole {
		return refusal.New(refusal.NotFound, "user %q is not a member of this board; add them first", userID)
	}
	return nil
}
