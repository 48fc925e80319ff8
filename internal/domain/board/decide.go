package board

import (
	"errors"
	"slices"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/domain/schema"
)

// Decide returns the events that a request's commands produce on a board. If any command fails, it returns only
// a refusal that names the first failed command. Its cost depends on the commands, not on the size of the board.
func Decide(state *State, request Request, commands []*boardlogv1.Command) (Decision, error) {
	tx := newTransaction(request.Target, state, &request)
	if request.Other.State != nil {
		tx.other = newTransaction(request.Other.ID, request.Other.State, &request)
	}
	for i, command := range commands {
		tx.commandIndex = i
		err := tx.permit(command)
		if err == nil {
			err = tx.run(command)
		}
		if err != nil {
			return Decision{}, atCommand(tx.withTitles(err, nil), i)
		}
	}
	return tx.decision(), nil
}

func (tx *transaction) decision() Decision {
	decision := Decision{Outcome: tx.outcome()}
	// A request is recorded on its own board, so it may change the other board only if it also changes its own.
	if tx.other != nil && len(tx.events) > 0 {
		decision.Other = tx.other.outcome()
	}
	return decision
}

func atCommand(err error, index int) error {
	if refused, ok := errors.AsType[*refusal.Error](err); ok {
		return refused.AtCommand(index)
	}
	return err
}

// Needs lists the other boards and the workspaces that must be loaded before commands can be decided.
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

// permit checks the requirements that the schema declares for a command: the caller's role, and
// whether the board may be archived. It uses the state after the request's earlier commands.
func (tx *transaction) permit(command *boardlogv1.Command) error {
	declared := schema.CommandOf(command)
	if declared.Role == noRole {
		return nil
	}
	if err := tx.require(declared.Role); err != nil {
		return err
	}
	if err := tx.caller().requireWriter(); err != nil {
		return err
	}
	if declared.WhileArchived {
		return nil
	}
	return tx.requireOpen()
}

func (tx *transaction) require(need boardlogv1.Role) error {
	return tx.caller().Require(tx.id, tx.state, need)
}

func (tx *transaction) role() boardlogv1.Role { return tx.caller().RoleOn(tx.state) }

func errNoCommand() error {
	return invalid("the command is empty, or of a kind that this server doesn't know")
}
