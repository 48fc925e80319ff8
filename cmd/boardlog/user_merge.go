package main

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/cli/terminal"
)

func (a *app) userMergeCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "merge FROM INTO",
		Short: "Join two accounts of one person",
		Long: `Join two accounts of one person, for good. INTO gets the assignments, memberships, personal
boards, single sign-on, comments and history of FROM, and keeps its own name and server role.
The tokens and sessions of FROM end. Only operators may do this. It is safe to repeat.`,
		Example: `  boardlog user merge "First Gardener" first@example.com --yes`,
	}
	yes := yesFlag(command)
	return a.onUser(command, func(ctx context.Context, fromID string, args []string) error {
		intoID, err := a.client.FindUser(ctx, args[0])
		if err != nil {
			return err
		}
		name := a.client.UserLookup(ctx)
		both := fmt.Sprintf("%s (%s) into %s (%s)", terminal.Quote(name(fromID)), fromID, terminal.Quote(name(intoID)), intoID)
		if err := confirm(*yes, "merge %s", both); err != nil {
			return err
		}
		merged, err := a.client.User.MergeUsers(ctx, &boardlogv1.MergeUsersRequest{FromUserId: fromID, IntoUserId: intoID})
		if err != nil {
			return err
		}
		err = a.print(merged, "Merged %s. That changed %s and %s.\n", both,
			terminal.Count(merged.GetBoards(), "board"), terminal.Count(merged.GetWorkspaces(), "workspace"))
		if err != nil {
			return err
		}
		for _, boardID := range merged.GetHiddenBoardIds() {
			a.note("They have cards on board %[1]s, but cannot see it. To change that: boardlog member set %[1]s %[2]s editor", boardID, intoID)
		}
		if problems := merged.GetProblems(); len(problems) > 0 {
			return fmt.Errorf("these could not be changed; run the merge again once they are repaired:\n  %s", strings.Join(problems, "\n  "))
		}
		err = a.out.Flush()
		a.client.SettleCardsOf(ctx, intoID, merged.GetPosition())
		return err
	})
}

func (a *app) userDuplicatesCommand() *cobra.Command {
	return a.calling(&cobra.Command{
		Use:     "duplicates",
		Short:   "List the users who share an e-mail address, for merging",
		Example: "  boardlog user duplicates",
	}, func(ctx context.Context, _ []string) error {
		listed, err := a.client.User.ListDuplicateUsers(ctx, &boardlogv1.ListDuplicateUsersRequest{})
		if err != nil {
			return err
		}
		if a.json || len(listed.GetDuplicates()) == 0 {
			return printList(a, "duplicates", listed.GetDuplicates(), nil, nil)
		}
		var rows [][]string
		for _, shared := range listed.GetDuplicates() {
			for _, user := range shared.GetUsers() {
				rows = append(rows, []string{shared.GetEmail(), user.GetId(), user.GetName(), terminal.Time(user.GetCreatedAt(), time.UTC)})
			}
		}
		defer a.note("Join the accounts of one person with `boardlog user merge FROM INTO`.")
		return a.print(nil, "%s", terminal.Table([]string{"E-MAIL", "ID", "NAME", "ADDED"}, rows))
	})
}
