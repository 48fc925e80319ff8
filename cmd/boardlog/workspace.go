package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/cli/remote"
	"github.com/boardlog/boardlog/internal/cli/terminal"
)

func (a *app) workspaceCommand() *cobra.Command {
	return group(&cobra.Command{
		Use:   "workspace",
		Short: "Manage workspaces, which share boards among their members",
		Long: `Manage workspaces. A board that is visible to its workspace gives each member the role that
they hold there. WORKSPACE is an id or a name; me is your personal workspace.`,
		Example: `  boardlog workspace create Platform
  boardlog workspace set-member Platform release-bot editor
  boardlog workspace transfer sample Platform --visibility workspace`,
	},
		a.workspaceCreateCommand(), a.workspaceListCommand(), a.workspaceTransferCommand(),
		a.workspaceAddUserCommand(), a.workspaceLimitsCommand(), a.workspaceExportCommand(), a.workspaceDeleteCommand(),
		a.onWorkspace("members WORKSPACE", "List a workspace's members", "Platform", a.listWorkspaceMembers),
		a.onWorkspace("rename WORKSPACE NAME", "Change a workspace's name", "Platform Infrastructure", a.renameWorkspace),
		a.onWorkspace("set-member WORKSPACE USER ROLE", "Give a user a role in a workspace",
			"Platform release-bot editor", a.setWorkspaceMember),
		a.onWorkspace("remove-member WORKSPACE USER", "Take a user out of a workspace",
			"Platform release-bot", a.removeWorkspaceMember))
}

func (a *app) listWorkspaceMembers(ctx context.Context, id string, _ []string) error {
	workspace, err := a.client.Workspace.GetWorkspace(ctx, &boardlogv1.GetWorkspaceRequest{WorkspaceId: id})
	if err != nil {
		return err
	}
	return a.printMembers(ctx, workspace.GetRecords())
}

func (a *app) renameWorkspace(ctx context.Context, id string, args []string) error {
	rename := &boardlogv1.WorkspaceCommand_RenameWorkspace{RenameWorkspace: &boardlogv1.RenameWorkspace{Name: args[0]}}
	return a.changeWorkspace(ctx, id, &boardlogv1.WorkspaceCommand{Kind: rename})
}

func (a *app) setWorkspaceMember(ctx context.Context, id string, args []string) error {
	set, err := a.setMember(ctx, args[0], args[1])
	if err != nil {
		return err
	}
	return a.changeWorkspace(ctx, id, &boardlogv1.WorkspaceCommand{Kind: &boardlogv1.WorkspaceCommand_SetMember{SetMember: set}})
}

func (a *app) removeWorkspaceMember(ctx context.Context, id string, args []string) error {
	userID, err := a.client.FindUser(ctx, args[0])
	if err != nil {
		return err
	}
	remove := &boardlogv1.WorkspaceCommand_RemoveMember{RemoveMember: &boardlogv1.RemoveMember{UserId: userID}}
	return a.changeWorkspace(ctx, id, &boardlogv1.WorkspaceCommand{Kind: remove})
}

// onWorkspace makes a command whose first argument is a workspace. act gets the other arguments.
func (a *app) onWorkspace(use, short, exampleArgs string, act func(ctx context.Context, id string, args []string) error) *cobra.Command {
	command := &cobra.Command{Use: use, Short: short}
	command.Example = "  boardlog workspace " + command.Name() + " " + exampleArgs
	return a.calling(command, func(ctx context.Context, args []string) error {
		id, err := a.client.FindWorkspace(ctx, args[0])
		if err != nil {
			return err
		}
		return act(ctx, id, args[1:])
	})
}

func (a *app) changeWorkspace(ctx context.Context, id string, command *boardlogv1.WorkspaceCommand) error {
	answer, err := a.client.Workspace.SubmitWorkspace(
		ctx,
		&boardlogv1.SubmitWorkspaceRequest{WorkspaceId: id, Commands: []*boardlogv1.WorkspaceCommand{command}},
	)
	if err != nil {
		return err
	}
	if create := command.GetCreateWorkspace(); create != nil {
		err = a.print(answer, "Created %s as workspace %s.\n", terminal.Quote(create.GetName()), answer.GetWorkspaceId())
	} else {
		var on target
		if on, err = a.target(ctx, remote.Board{}); err == nil {
			err = a.printOutcome(on, answer, answer.GetEvents())
		}
	}
	if err != nil {
		return err
	}
	return a.settle(ctx, "", answer.GetPosition())
}

func (a *app) workspaceCreateCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "create NAME",
		Short:   "Make a workspace, with you as its admin",
		Example: "  boardlog workspace create Platform --id platform",
	}
	id := command.Flags().String("id", "", "the workspace's `id` (default a random one)")
	return a.calling(command, func(ctx context.Context, args []string) error {
		create := &boardlogv1.CreateWorkspace{Name: args[0]}
		return a.changeWorkspace(
			ctx,
			*id,
			&boardlogv1.WorkspaceCommand{Kind: &boardlogv1.WorkspaceCommand_CreateWorkspace{CreateWorkspace: create}},
		)
	})
}

func (a *app) workspaceListCommand() *cobra.Command {
	return a.calling(&cobra.Command{
		Use:     "list",
		Short:   "List the shared workspaces that you may see",
		Example: "  boardlog workspace list",
	}, func(ctx context.Context, _ []string) error {
		workspaces, err := a.client.Workspaces(ctx)
		if err != nil {
			return err
		}
		sortByName(workspaces)
		return printList(a, "workspaces", workspaces, []string{"ID", "NAME", "MEMBERS", "ROLE"}, func(view *boardlogv1.WorkspaceView) []string {
			return []string{view.GetId(), view.GetName(), fmt.Sprint(view.GetMemberCount()), terminal.Word(view.GetRole())}
		})
	})
}

func (a *app) workspaceTransferCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "transfer BOARD WORKSPACE",
		Short:   "Move a board to a workspace",
		Example: "  boardlog workspace transfer sample Platform --visibility workspace\n  boardlog workspace transfer sample me",
	}
	visibility := command.Flags().String(
		"visibility",
		"",
		"who then sees the board besides its members (`private|workspace`; default as before)",
	)
	return a.onBoard(command, func(ctx context.Context, on target, args []string) error {
		id, err := a.client.FindWorkspace(ctx, args[0])
		if err != nil {
			return err
		}
		commands := []*boardlogv1.Command{
			{Kind: &boardlogv1.Command_TransferBoard{TransferBoard: &boardlogv1.TransferBoard{WorkspaceId: id}}},
		}
		if *visibility != "" {
			chosen, err := enumOf[boardlogv1.Visibility]("--visibility", *visibility, boardlogv1.Visibility_name)
			if err != nil {
				return err
			}
			commands = append(
				commands,
				&boardlogv1.Command{Kind: &boardlogv1.Command_UpdateBoard{UpdateBoard: &boardlogv1.UpdateBoard{Visibility: &chosen}}},
			)
		}
		return a.submit(ctx, on, &boardlogv1.SubmitRequest{Commands: commands})
	})
}
