package board

import (
	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/domain/schema"
)

// DecideWorkspace is Decide for a workspace.
func DecideWorkspace(state *State, request Request, commands []*boardlogv1.WorkspaceCommand) (Outcome, error) {
	if IsPersonalWorkspace(request.Target) {
		return Outcome{}, invalid("ids that start with %s belong to personal workspaces, which take no commands", UserIDPrefix)
	}
	tx := newTransaction(request.Target, state, &request)
	for i, command := range commands {
		err := tx.permitInWorkspace(command)
		if err == nil {
			err = tx.runInWorkspace(command)
		}
		if err != nil {
			return Outcome{}, atCommand(err, i)
		}
	}
	return tx.outcome(), nil
}

func (tx *transaction) permitInWorkspace(command *boardlogv1.WorkspaceCommand) error {
	caller := tx.caller()
	caller.Workspaces = map[string]*State{tx.id: tx.state}
	if need := schema.CommandOf(command).Role; need != noRole {
		if err := caller.RequireInWorkspace(tx.id, need); err != nil {
			return err
		}
	}
	return caller.requireWriter()
}

func (tx *transaction) createWorkspace(command *boardlogv1.CreateWorkspace) error {
	if err := required("name", &command.Name); err != nil {
		return err
	}
	if err := tx.caller().requireMayCreateWorkspace(); err != nil {
		return err
	}
	if tx.state.seq > 0 {
		return refusal.New(refusal.IDTaken, "workspace id %q is taken; choose another", tx.id)
	}
	record := &boardlogv1.Record{
		Key:   api.WorkspaceKey,
		Value: &boardlogv1.Record_Workspace{Workspace: &boardlogv1.Workspace{Name: command.GetName()}},
	}
	return tx.emit(api.EventWorkspaceCreated, "", tx.state.putting(record, memberRecord(tx.caller().ID, admin)))
}

func (tx *transaction) renameWorkspace(command *boardlogv1.RenameWorkspace) error {
	u, record, err := tx.startUpdate(api.WorkspaceKey)
	if err != nil {
		return err
	}
	if err := required("name", &command.Name); err != nil {
		return err
	}
	set(u, "name", &record.GetWorkspace().Name, &command.Name, orEmpty(command.GetBase()).Name)
	return tx.finish(u, api.EventWorkspaceRenamed, record)
}
