package board

import (
	"cmp"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/refusal"
)

func (tx *transaction) createBoard(command *boardlogv1.CreateBoard) error {
	if err := required("name", &command.Name); err != nil {
		return err
	}
	return tx.found(&boardlogv1.Record{Key: api.BoardKey, Value: &boardlogv1.Record_Board{Board: &boardlogv1.Board{
		Name: command.GetName(), Description: command.GetDescription(),
		TimeZone:    cmp.Or(ZoneName(command.GetTimeZone()), defaultZone),
		WorkspaceId: cmp.Or(command.GetWorkspaceId(), tx.caller().DefaultWorkspace()),
		Visibility:  cmp.Or(command.GetVisibility(), boardlogv1.Visibility_VISIBILITY_PRIVATE),
	}}})
}

// found emits a board's first event, which stores the board's settings and makes the caller its admin.
func (tx *transaction) found(settings *boardlogv1.Record) error {
	if err := tx.caller().RequireInWorkspace(settings.GetBoard().GetWorkspaceId(), editor); err != nil {
		return err
	}
	if tx.state.seq > 0 {
		return refusal.New(refusal.IDTaken, "board id %q is taken; choose another", tx.id)
	}
	return tx.emit(api.EventBoardCreated, "", tx.state.putting(settings, memberRecord(tx.caller().ID, admin)))
}

func (tx *transaction) updateBoard(command *boardlogv1.UpdateBoard) error {
	u, record, err := tx.startUpdate(api.BoardKey)
	if err != nil {
		return err
	}
	if err := required("name", command.Name); err != nil {
		return err
	}
	if err := required("timeZone", command.TimeZone); err != nil {
		return err
	}
	if command.Visibility != nil && command.GetVisibility() == boardlogv1.Visibility_VISIBILITY_UNSPECIFIED {
		return invalid("visibility must be %s or %s", boardlogv1.Visibility_VISIBILITY_PRIVATE, boardlogv1.Visibility_VISIBILITY_WORKSPACE)
	}
	settings, base := record.GetBoard(), orEmpty(command.GetBase())
	set(u, "name", &settings.Name, command.Name, base.Name)
	set(u, "description", &settings.Description, command.Description, base.Description)
	if command.TimeZone != nil {
		set(u, "timeZone", &settings.TimeZone, new(ZoneName(command.GetTimeZone())), base.TimeZone)
	}
	set(u, "visibility", &settings.Visibility, command.Visibility, base.Visibility)
	u.checkFlag("archived", settings.GetArchived(), command.Archived, base.Archived)
	if err := tx.finish(u, api.EventBoardUpdated, record); err != nil {
		return err
	}
	archived := func(record *boardlogv1.Record) *bool { return &record.GetBoard().Archived }
	return tx.toggle(api.BoardKey, archived, command.Archived, api.EventBoardArchived, api.EventBoardRestored)
}

func (tx *transaction) transferBoard(command *boardlogv1.TransferBoard) error {
	u, record, err := tx.startUpdate(api.BoardKey)
	if err != nil {
		return err
	}
	if err := tx.requireMayTransfer(command.GetWorkspaceId()); err != nil {
		return err
	}
	set(u, "workspaceId", &record.GetBoard().WorkspaceId, &command.WorkspaceId, orEmpty(command.GetBase()).WorkspaceId)
	return tx.finish(u, api.EventBoardTransferred, record)
}

// requireMayTransfer allows a transfer to a workspace in which the caller could create a board, or
// to the personal workspace of one of the board's admins.
func (tx *transaction) requireMayTransfer(workspaceID string) error {
	if workspaceID == tx.state.Board().GetWorkspaceId() {
		return nil
	}
	if err := tx.caller().RequireMayTakeOut(tx.state, workspaceID); err != nil {
		return err
	}
	err := tx.caller().RequireInWorkspace(workspaceID, editor)
	if err == nil || !IsPersonalWorkspace(workspaceID) || tx.caller().OnlyWorkspace != "" {
		return err
	}
	if tx.state.Get(api.MemberKey(workspaceID)).GetMember().GetRole() != admin {
		return refusal.New(refusal.Forbidden, "make %q an admin of the board before handing it to them", workspaceID)
	}
	return nil
}

// PurgeEvent returns the tombstone that ends a board's history. It holds none of the board's content.
func PurgeEvent(state *State, request Request) *boardlogv1.Event {
	tombstone := &boardlogv1.Event{Type: api.EventBoardPurged, ActorId: request.Caller.ID, RequestId: request.ID}
	(&journal{state: state}).write(tombstone, request.Now, "")
	return tombstone
}
