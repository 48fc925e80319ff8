package main

import (
	"cmp"
	"context"
	"strings"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/types/known/durationpb"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/cli/terminal"
)

// invitationFragment comes before the code in an invitation's link.
const invitationFragment = "/#invitation="

func (a *app) invitationCommand() *cobra.Command {
	return group(&cobra.Command{
		Use:   "invitation",
		Short: "Invite people by e-mail address",
		Long: `Invite people to a board or a workspace by e-mail address, even before they have an account.
It needs the admin role there.`,
		Example: "  boardlog invitation create designer@example.com --board sample\n  boardlog invitation list --board sample",
	}, a.invitationCreateCommand(), a.invitationListCommand(), a.invitationRevokeCommand(), a.invitationAcceptCommand())
}

// place is a board or a workspace. The other id is empty.
type place struct{ boardID, workspaceID string }

// onPlace attaches act to a command that needs either --board or --workspace.
func (a *app) onPlace(command *cobra.Command, act func(ctx context.Context, at place, args []string) error) *cobra.Command {
	board := command.Flags().String("board", "", "the `board`")
	workspace := command.Flags().String("workspace", "", "the `workspace`, instead of a board")
	command.MarkFlagsOneRequired("board", "workspace")
	command.MarkFlagsMutuallyExclusive("board", "workspace")
	return a.calling(command, func(ctx context.Context, args []string) error {
		if command.Flags().Changed("workspace") {
			workspaceID, err := a.client.FindWorkspace(ctx, *workspace)
			if err != nil {
				return err
			}
			return act(ctx, place{workspaceID: workspaceID}, args)
		}
		found, err := a.client.FindBoard(ctx, *board)
		if err != nil {
			return err
		}
		return act(ctx, place{boardID: found.ID}, args)
	})
}

func (a *app) invitationCreateCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "create ADDRESS",
		Short: "Make a link that gives one person a role, and e-mail it where SMTP is set up",
		Example: `  boardlog invitation create designer@example.com --board sample
  boardlog invitation create client@example.com --workspace Platform --role viewer --expires 2d --json`,
	}
	role := command.Flags().String("role", "editor", "the role that they get (`viewer|commenter|editor|admin`)")
	expires := command.Flags().String("expires", "7d", "end it after this `time`, such as 12h or 2w; at most 30d")
	noEmail := command.Flags().Bool("no-email", false, "only print the link, even where SMTP is set up")
	return a.onPlace(a.withZone(command, "UTC"), func(ctx context.Context, at place, args []string) error {
		zone, err := a.zone("")
		if err != nil {
			return err
		}
		request := &boardlogv1.CreateInvitationRequest{
			BoardId: at.boardID, WorkspaceId: at.workspaceID, Email: strings.TrimSpace(args[0]), WithoutEmail: *noEmail,
			ExpiresIn: durationpb.New(parseLifetime(*expires)),
		}
		if lifetime := parseLifetime(*expires); lifetime <= 0 || lifetime > parseLifetime("30d") {
			return usagef("--expires takes a time such as 12h or 2w, and at most 30d")
		}
		if request.Role, err = enumOf[boardlogv1.Role]("--role", *role, boardlogv1.Role_name); err != nil {
			return err
		}
		made, err := a.client.Invitation.CreateInvitation(ctx, request)
		if err != nil {
			return err
		}
		if made.GetEmailProblem() != "" {
			a.note("No e-mail was sent: %s", terminal.Clean(made.GetEmailProblem()))
		}
		made.Url = cmp.Or(made.GetUrl(), a.connection.URL+invitationFragment+made.GetCode())
		return a.print(made, "Invited %s as %s%s. This link works for one person, until %s:\n%s\n",
			terminal.Clean(request.GetEmail()), terminal.Word(request.GetRole()), wordIf(made.GetEmailed(), ", by e-mail"),
			terminal.Time(made.GetInvitation().GetExpiresAt(), zone), made.GetUrl())
	})
}

func (a *app) invitationListCommand() *cobra.Command {
	return a.onPlace(a.withZone(&cobra.Command{
		Use:     "list",
		Short:   "List the invitations that can still be accepted",
		Example: "  boardlog invitation list --board sample",
	}, "UTC"), func(ctx context.Context, at place, _ []string) error {
		zone, err := a.zone("")
		if err != nil {
			return err
		}
		listed, err := a.client.Invitation.ListInvitations(ctx,
			&boardlogv1.ListInvitationsRequest{BoardId: at.boardID, WorkspaceId: at.workspaceID})
		if err != nil {
			return err
		}
		name, header := a.client.UserLookup(ctx), []string{"E-MAIL", "ROLE", "INVITED BY", "UNTIL"}
		return printList(a, "invitations", listed.GetInvitations(), header, func(open *boardlogv1.Invitation) []string {
			inviter := cmp.Or(name(open.GetInviterId()), open.GetInviterId())
			return []string{open.GetEmail(), terminal.Word(open.GetRole()), inviter, terminal.Time(open.GetExpiresAt(), zone)}
		})
	})
}

func (a *app) invitationRevokeCommand() *cobra.Command {
	return a.onPlace(&cobra.Command{
		Use:     "revoke ADDRESS",
		Short:   "End an invitation, so that its link stops working",
		Example: "  boardlog invitation revoke designer@example.com --board sample",
	}, func(ctx context.Context, at place, args []string) error {
		request := &boardlogv1.RevokeInvitationRequest{BoardId: at.boardID, WorkspaceId: at.workspaceID, Email: args[0]}
		if _, err := a.client.Invitation.RevokeInvitation(ctx, request); err != nil {
			return err
		}
		return a.print(request, "Revoked the invitation of %s.\n", terminal.Clean(args[0]))
	})
}

func (a *app) invitationAcceptCommand() *cobra.Command {
	return a.calling(&cobra.Command{
		Use:     "accept LINK",
		Short:   "Accept an invitation, given its link or its code",
		Example: `  boardlog invitation accept "$link"`,
	}, func(ctx context.Context, args []string) error {
		code := strings.TrimSpace(args[0])
		if _, inLink, isLink := strings.Cut(code, invitationFragment); isLink {
			code = inLink
		}
		accepted, err := a.client.Invitation.AcceptInvitation(ctx, &boardlogv1.AcceptInvitationRequest{Code: code})
		if err != nil {
			return err
		}
		joined := "board " + accepted.GetInvitation().GetBoardId()
		if workspaceID := accepted.GetInvitation().GetWorkspaceId(); workspaceID != "" {
			joined = "workspace " + workspaceID
		}
		return a.print(accepted, "You have joined %s.\n", joined)
	})
}
