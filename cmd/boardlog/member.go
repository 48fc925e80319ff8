package main

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/cli/terminal"
)

func (a *app) memberCommand() *cobra.Command {
	return group(&cobra.Command{
		Use:   "member",
		Short: "Manage who has which role on a board",
		Long: `Manage who has which role on a board. The roles are viewer, commenter, editor and admin.
USER is an id, an e-mail address or me; operators and auditors may also give a name.`,
		Example: "  boardlog member set sample release-bot editor\n  boardlog member list sample",
	},
		a.onBoard(&cobra.Command{
			Use:     "list BOARD",
			Short:   "List a board's members",
			Example: "  boardlog member list sample",
		}, func(ctx context.Context, on target, _ []string) error {
			state, err := a.client.Outline(ctx, on.ID)
			if err != nil {
				return err
			}
			if workspaceID := state.SharedWorkspace(); workspaceID != "" && !a.json {
				defer a.note("The members of workspace %s see it too.", workspaceID)
			}
			return a.printMembers(ctx, slices.Collect(state.WithPrefix(api.MemberKey(""))))
		}),
		a.onBoard(&cobra.Command{
			Use:     "set BOARD USER ROLE",
			Short:   "Give a user a role on a board",
			Example: "  boardlog member set sample release-bot editor",
		}, func(ctx context.Context, on target, args []string) error {
			set, err := a.setMember(ctx, args[0], args[1])
			if err != nil {
				return err
			}
			return a.submitOne(ctx, on, &boardlogv1.Command{Kind: &boardlogv1.Command_SetMember{SetMember: set}})
		}),
		a.onBoard(&cobra.Command{
			Use:     "remove BOARD USER",
			Short:   "Take a user off a board",
			Example: "  boardlog member remove sample release-bot",
		}, func(ctx context.Context, on target, args []string) error {
			userID, err := a.client.FindUser(ctx, args[0])
			if err != nil {
				return err
			}
			return a.submitOne(
				ctx,
				on,
				&boardlogv1.Command{Kind: &boardlogv1.Command_RemoveMember{RemoveMember: &boardlogv1.RemoveMember{UserId: userID}}},
			)
		}))
}

func (a *app) setMember(ctx context.Context, user, roleName string) (*boardlogv1.SetMember, error) {
	role, err := enumOf[boardlogv1.Role]("ROLE", roleName, boardlogv1.Role_name)
	if err != nil {
		return nil, err
	}
	userID, err := a.client.FindUser(ctx, user)
	return &boardlogv1.SetMember{UserId: userID, Role: role}, err
}

// printMembers prints the members among the records of a board or a workspace.
func (a *app) printMembers(ctx context.Context, records []*boardlogv1.Record) error {
	type member struct {
		UserID string `json:"userId"`
		Name   string `json:"name"`
		Role   string `json:"role"`
	}
	roles := map[string]boardlogv1.Role{}
	for _, record := range records {
		if record.GetMember() != nil {
			roles[api.IDOf(record.GetKey())] = record.GetMember().GetRole()
		}
	}
	userIDs := slices.Sorted(maps.Keys(roles))
	names, err := a.client.UserNames(ctx, userIDs)
	if err != nil {
		return err
	}
	slices.SortStableFunc(userIDs, func(a, b string) int { return strings.Compare(names[a], names[b]) })
	members, rows := []member{}, [][]string{}
	for _, userID := range userIDs {
		members = append(members, member{userID, names[userID], roles[userID].String()})
		rows = append(rows, []string{userID, names[userID], terminal.Word(roles[userID])})
	}
	return a.print(map[string]any{"members": members}, "%s", terminal.Table([]string{"ID", "NAME", "ROLE"}, rows))
}
