package board

import (
	"cmp"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/refusal"
)

// DecideWorkspace is Decide for a workspace.
func DecideWorkspace(state *State, request Request, commands []*boardlogv1.WorkspaceCommand) (Outcome, error) {
	if IsPersonalWorkspace(request.Target) {
		return Outcome{}, invalid("ids that start with %s belong to personal workspaces, which take no commands", UserIDPrefix)
	}
	d := newDraft(request.Target, state, &request)
	for i, command := range commands {
		if err := d.runInWorkspace(command); err != nil {
			return Outcome{}, atCommand(err, i)
		}
	}
	return d.outcome(), nil
}

func (d *draft) runInWorkspace(command *boardlogv1.WorkspaceCommand) error {
	if create := command.GetCreateWorkspace(); create != nil {
		return d.createWorkspace(create)
	}
	caller := d.caller()
	caller.Workspaces = map[string]*State{d.id: d.state}
	need := choose(command.GetRemoveMember() != nil, viewer, admin)
	if err := cmp.Or(caller.RequireInWorkspace(d.id, need), caller.requireWriter()); err != nil {
		return err
	}
	switch kind := command.GetKind().(type) {
	case *boardlogv1.WorkspaceCommand_RenameWorkspace:
		return d.renameWorkspace(kind.RenameWorkspace)
	case *boardlogv1.WorkspaceCommand_SetMember:
		return d.setMember(kind.SetMember)
	case *boardlogv1.WorkspaceCommand_RemoveMember:
		return d.removeMember(kind.RemoveMember)
	}
	return errNoCommand()
}

func (d *draft) createWorkspace(command *boardlogv1.CreateWorkspace) error {
	if err := cmp.Or(d.caller().requireWriter(), required("name", &command.Name)); err != nil {
		return err
	}
	if d.state.seq > 0 {
		return refusal.New(refusal.IDTaken, "workspace id %q is taken; choose another", d.id)
	}
	record := &boardlogv1.Record{Key: api.WorkspaceKey, Value: &boardlogv1.Record_Workspace{Workspace: &boardlogv1.Workspace{Name: command.GetName()}}}
	return d.emit(api.EventWorkspaceCreated, "", d.state.putting(record, memberRecord(d.caller().ID, admin)))
}

func (d *draft) renameWorkspace(command *boardlogv1.RenameWorkspace) error {
	u, record, err := d.startUpdate(api.WorkspaceKey)
	if err := cmp.Or(err, required("name", &command.Name)); err != nil {
		return err
	}
	set(u, "name", &record.GetWorkspace().Name, &command.Name, orEmpty(command.GetBase()).Name)
	return d.finish(u, api.EventWorkspaceRenamed, record)
}
