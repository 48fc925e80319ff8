package board

import (
	"cmp"
	"errors"
	"slices"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/refusal"
)

// Decide returns what a request's commands do to a board: all of them, or a refusal that names
// the first that cannot be done. Its cost follows the commands, not the size of the board.
func Decide(state *State, request Request, commands []*boardlogv1.Command) (Decision, error) {
	d := newDraft(request.Target, state, &request)
	if request.Other.State != nil {
		d.other = newDraft(request.Other.ID, request.Other.State, &request)
	}
	for i, command := range commands {
		err := d.permit(command)
		if err == nil {
			err = d.run(i, command)
		}
		if err != nil {
			return Decision{}, atCommand(err, i)
		}
	}
	decision := Decision{Outcome: d.outcome()}
	// A request is recorded on its own board, so it changes the other only along with that one.
	if d.other != nil && len(d.events) > 0 {
		decision.Other = d.other.outcome()
	}
	return decision, nil
}

func atCommand(err error, index int) error {
	if refused, ok := errors.AsType[*refusal.Error](err); ok {
		return refused.AtCommand(index)
	}
	return err
}

// Needs is what must be read, besides the board itself, before commands can be decided.
type Needs struct {
	OtherBoards []string
	Workspaces  []string
}

// NeedsOf returns the boards and workspaces that commands name, each once.
func NeedsOf(commands []*boardlogv1.Command) Needs {
	var needs Needs
	for _, command := range commands {
		needs.OtherBoards = withID(needs.OtherBoards, command.GetMoveCardToBoard().GetToBoardId())
		needs.Workspaces = withID(needs.Workspaces, command.GetCreateBoard().GetWorkspaceId())
		needs.Workspaces = withID(needs.Workspaces, command.GetTransferBoard().GetWorkspaceId())
	}
	return needs
}

func withID(ids []string, id string) []string {
	if id == "" || slices.Contains(ids, id) {
		return ids
	}
	return append(ids, id)
}

// permit checks the least role that a command needs, on the board as the commands before it left
// it. A command that this function doesn't list needs the editor role and an open board.
func (d *draft) permit(command *boardlogv1.Command) error {
	switch command.GetKind().(type) {
	case *boardlogv1.Command_CreateBoard:
		return nil
	case *boardlogv1.Command_UpdateBoard, *boardlogv1.Command_TransferBoard, *boardlogv1.Command_SetMember, *boardlogv1.Command_Redact:
		return d.require(admin)
	case *boardlogv1.Command_RemoveMember, *boardlogv1.Command_Undo:
		return cmp.Or(d.require(viewer), d.caller().requireWriter()) // The rest depends on what they touch.
	case *boardlogv1.Command_AddComment, *boardlogv1.Command_EditComment, *boardlogv1.Command_DeleteComment:
		return cmp.Or(d.require(commenter), d.requireOpen())
	default:
		return cmp.Or(d.require(editor), d.requireOpen())
	}
}

func (d *draft) require(need boardlogv1.Role) error { return d.caller().Require(d.id, d.state, need) }

func (d *draft) role() boardlogv1.Role { return d.caller().RoleOn(d.state) }

func (d *draft) run(index int, command *boardlogv1.Command) error {
	switch kind := command.GetKind().(type) {
	case *boardlogv1.Command_CreateBoard:
		return d.createBoard(kind.CreateBoard)
	case *boardlogv1.Command_UpdateBoard:
		return d.updateBoard(kind.UpdateBoard)
	case *boardlogv1.Command_TransferBoard:
		return d.transferBoard(kind.TransferBoard)
	case *boardlogv1.Command_SetMember:
		return d.setMember(kind.SetMember)
	case *boardlogv1.Command_RemoveMember:
		return d.removeMember(kind.RemoveMember)
	case *boardlogv1.Command_CreateList:
		return d.createList(kind.CreateList)
	case *boardlogv1.Command_RenameList:
		return d.renameList(kind.RenameList)
	case *boardlogv1.Command_UpdateList:
		return d.updateList(kind.UpdateList)
	case *boardlogv1.Command_MoveList:
		return d.moveList(kind.MoveList)
	case *boardlogv1.Command_DeleteList:
		return d.deleteList(kind.DeleteList)
	case *boardlogv1.Command_CreateCard:
		return d.createCard(kind.CreateCard)
	case *boardlogv1.Command_UpdateCard:
		return d.updateCard(kind.UpdateCard)
	case *boardlogv1.Command_MoveCard:
		return d.moveCard(kind.MoveCard)
	case *boardlogv1.Command_CopyCard:
		return d.copyCard(kind.CopyCard)
	case *boardlogv1.Command_DeleteCard:
		return d.deleteCard(kind.DeleteCard)
	case *boardlogv1.Command_MoveCardToBoard:
		return d.moveCardToBoard(kind.MoveCardToBoard)
	case *boardlogv1.Command_EditDescription:
		return d.editDescription(kind.EditDescription)
	case *boardlogv1.Command_AddCardLabel:
		return d.addCardLabel(kind.AddCardLabel)
	case *boardlogv1.Command_RemoveCardLabel:
		return d.removeCardLabel(kind.RemoveCardLabel)
	case *boardlogv1.Command_AddAssignee:
		return d.addAssignee(kind.AddAssignee)
	case *boardlogv1.Command_RemoveAssignee:
		return d.removeAssignee(kind.RemoveAssignee)
	case *boardlogv1.Command_CreateLabel:
		return d.createLabel(kind.CreateLabel)
	case *boardlogv1.Command_UpdateLabel:
		return d.updateLabel(kind.UpdateLabel)
	case *boardlogv1.Command_DeleteLabel:
		return d.deleteLabel(kind.DeleteLabel)
	case *boardlogv1.Command_AddChecklist:
		return d.addChecklist(kind.AddChecklist)
	case *boardlogv1.Command_RenameChecklist:
		return d.renameChecklist(kind.RenameChecklist)
	case *boardlogv1.Command_MoveChecklist:
		return d.moveChecklist(kind.MoveChecklist)
	case *boardlogv1.Command_DeleteChecklist:
		return d.deleteChecklist(kind.DeleteChecklist)
	case *boardlogv1.Command_AddItem:
		return d.addItem(kind.AddItem)
	case *boardlogv1.Command_UpdateItem:
		return d.updateItem(kind.UpdateItem)
	case *boardlogv1.Command_MoveItem:
		return d.moveItem(kind.MoveItem)
	case *boardlogv1.Command_DeleteItem:
		return d.deleteItem(kind.DeleteItem)
	case *boardlogv1.Command_AddComment:
		return d.addComment(kind.AddComment)
	case *boardlogv1.Command_EditComment:
		return d.editComment(kind.EditComment)
	case *boardlogv1.Command_DeleteComment:
		return d.deleteComment(kind.DeleteComment)
	case *boardlogv1.Command_AddAttachment:
		return d.addAttachment(kind.AddAttachment)
	case *boardlogv1.Command_UpdateAttachment:
		return d.updateAttachment(kind.UpdateAttachment)
	case *boardlogv1.Command_DeleteAttachment:
		return d.deleteAttachment(kind.DeleteAttachment)
	case *boardlogv1.Command_CreateField:
		return d.createField(kind.CreateField)
	case *boardlogv1.Command_UpdateField:
		return d.updateField(kind.UpdateField)
	case *boardlogv1.Command_MoveField:
		return d.moveField(kind.MoveField)
	case *boardlogv1.Command_DeleteField:
		return d.deleteField(kind.DeleteField)
	case *boardlogv1.Command_SetFieldValue:
		return d.setFieldValue(kind.SetFieldValue)
	case *boardlogv1.Command_Undo:
		return d.undo(d.request.Undone[index])
	case *boardlogv1.Command_Redact:
		return d.redact(kind.Redact)
	}
	return errNoCommand()
}

func errNoCommand() error {
	return invalid("the command is empty, or of a kind that this server doesn't know")
}
