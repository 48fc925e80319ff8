package main

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/proto"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/cli/terminal"
)

func (a *app) workspaceAddUserCommand() *cobra.Command {
	var role, key string
	command := a.onWorkspace("add-user WORKSPACE NAME", "Add a service account or another user whom the workspace manages",
		"Platform deploy-bot --role editor", func(ctx context.Context, id string, args []string) (err error) {
			request := &boardlogv1.CreateManagedUserRequest{WorkspaceId: id, Name: args[0], Key: key}
			if role != "" {
				if request.Role, err = enumOf[boardlogv1.Role]("--role", role, boardlogv1.Role_name); err != nil {
					return err
				}
			}
			added, err := a.client.Tenant.CreateManagedUser(ctx, request)
			if err != nil {
				return err
			}
			user := added.GetUser()
			if key != "" && role == "" {
				a.noteIfRemoved(ctx, id, user.GetId())
			}
			return a.print(map[string]string{"userId": user.GetId(), "workspaceId": id},
				"%s is %s in workspace %s. Get a token with `boardlog user add-token %[2]s`.\n", terminal.Quote(user.GetName()), user.GetId(), id)
		})
	command.Long = `Add a user who reaches nothing outside one workspace. Its admins can rename, disable and erase
that user, and make their tokens. The server must run with --isolate-workspaces.`
	command.Flags().StringVar(&role, "role", "", "their role in the workspace (`viewer|commenter|editor|admin`; default editor)")
	command.Flags().StringVar(&key, "key", "", "your own `id` for them; the same key gives the same user again")
	return command
}

// noteIfRemoved warns that a known key has given a user who is no longer a member. It says nothing if it cannot tell.
func (a *app) noteIfRemoved(ctx context.Context, workspaceID, userID string) {
	workspace, err := a.client.Workspace.GetWorkspace(ctx, &boardlogv1.GetWorkspaceRequest{WorkspaceId: workspaceID})
	isTheirs := func(record *boardlogv1.Record) bool { return record.GetKey() == api.MemberKey(userID) }
	if err == nil && !slices.ContainsFunc(workspace.GetRecords(), isTheirs) {
		a.note("boardlog: warning: %s was removed from the workspace, and has no role there; add --role to bring them back", userID)
	}
}

func (a *app) workspaceLimitsCommand() *cobra.Command {
	var rate, boards, storageMiB, filesMiB uint32
	var command *cobra.Command
	command = a.onWorkspace("limits WORKSPACE", "Show a workspace's use and limits, or set the limits",
		"Platform --boards 50 --storage-mib 1024 --rate 100", func(ctx context.Context, id string, _ []string) error {
			usage, err := a.client.Tenant.GetWorkspaceUsage(ctx, &boardlogv1.GetWorkspaceUsageRequest{WorkspaceId: id})
			if err != nil {
				return err
			}
			limits, flags := cmp.Or(proto.CloneOf(usage.GetLimits()), new(boardlogv1.WorkspaceLimits)), command.Flags()
			if flags.Changed("rate") {
				limits.RequestsPerSecond = rate
			}
			if flags.Changed("boards") {
				limits.Boards = boards
			}
			if flags.Changed("storage-mib") {
				limits.StorageBytes = uint64(storageMiB) << 20
			}
			if flags.Changed("files-mib") {
				limits.FileBytes = uint64(filesMiB) << 20
			}
			if slices.ContainsFunc([]string{"rate", "boards", "storage-mib", "files-mib"}, flags.Changed) {
				set := &boardlogv1.WorkspaceCommand_SetWorkspaceLimits{SetWorkspaceLimits: &boardlogv1.SetWorkspaceLimits{Limits: limits}}
				request := &boardlogv1.SubmitWorkspaceRequest{WorkspaceId: id, Commands: []*boardlogv1.WorkspaceCommand{{Kind: set}}}
				if _, err := a.client.Workspace.SubmitWorkspace(ctx, request); err != nil {
					return err
				}
				usage.Limits = limits
			}
			return a.print(usage, "%s", limitsTable(usage))
		})
	command.Long = `Show what a workspace uses, and its limits. An operator can set them with the flags. All but
--files-mib need a server that runs with --isolate-workspaces. Zero removes a limit.`
	command.Flags().Uint32Var(&rate, "rate", 0, "allow its members this `number` of requests a second, on each node")
	command.Flags().Uint32Var(&boards, "boards", 0, "allow it this `number` of boards")
	command.Flags().Uint32Var(&storageMiB, "storage-mib", 0, "allow its boards' histories this many `MiB`")
	command.Flags().Uint32Var(&filesMiB, "files-mib", 0, "allow its uploaded files this many `MiB`, in place of the server's default")
	return command
}

func limitsTable(usage *boardlogv1.GetWorkspaceUsageResponse) string {
	limits := usage.GetLimits()
	orNone := func(isSet bool, text string) string { return cmp.Or(wordIf(isSet, text), "none") }
	return terminal.Table([]string{"WHAT", "USED", "LIMIT"}, [][]string{
		{"boards", fmt.Sprint(usage.GetBoards()), orNone(limits.GetBoards() > 0, fmt.Sprint(limits.GetBoards()))},
		{"storage", terminal.Bytes(usage.GetStorageBytes()), orNone(limits.GetStorageBytes() > 0, terminal.Bytes(limits.GetStorageBytes()))},
		{"files", terminal.Bytes(usage.GetFileBytes()), cmp.Or(wordIf(limits.GetFileBytes() > 0, terminal.Bytes(limits.GetFileBytes())), "default")},
		{"requests a second", "", orNone(limits.GetRequestsPerSecond() > 0, fmt.Sprint(limits.GetRequestsPerSecond()))},
	})
}

func (a *app) workspaceDeleteCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "delete WORKSPACE",
		Short: "Remove a workspace with all its boards",
		Long: `Purge a workspace and all its boards, and erase the users whom it manages, for good. It needs
the admin role, in the workspace and on every board. If it is interrupted, run it again.`,
		Example: "  boardlog workspace delete Platform --yes",
	}
	yes := yesFlag(command)
	return a.calling(command, func(ctx context.Context, args []string) error {
		id, notFound := a.client.FindWorkspace(ctx, args[0])
		if notFound != nil && (!*yes || !api.ValidID(args[0])) {
			return notFound
		}
		id = cmp.Or(id, args[0]) // A workspace whose deletion was interrupted can no longer be found.
		if !*yes {
			usage, err := a.client.Tenant.GetWorkspaceUsage(ctx, &boardlogv1.GetWorkspaceUsageRequest{WorkspaceId: id})
			if err != nil {
				return err
			}
			return confirm(false, "remove workspace %s and its %s, with all their history", id, terminal.Count(usage.GetBoards(), "board"))
		}
		deleted, err := a.client.Tenant.DeleteWorkspace(ctx, &boardlogv1.DeleteWorkspaceRequest{WorkspaceId: id})
		if err != nil {
			return err
		}
		err = a.print(deleted, "Deleted workspace %s, with %s and %s.\n",
			id, terminal.Count(deleted.GetBoards(), "board"), terminal.Count(deleted.GetUsers(), "managed user"))
		if err != nil {
			return err
		}
		return a.settle(ctx, "", deleted.GetPosition())
	})
}
