package main

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/cli/remote"
	"github.com/boardlog/boardlog/internal/cli/terminal"
)

const serverRoleHelp = "what they may do on the whole server (`user|auditor|operator`)"

func (a *app) userCommand() *cobra.Command {
	return group(&cobra.Command{
		Use:   "user",
		Short: "Manage users and their tokens",
		Long: `Manage users and their tokens. USER is an id, an e-mail address or me. Operators and
auditors may also give a name. Only operators may change other users. With
--isolate-workspaces, so may a workspace's admins, within that workspace.`,
		Example: "  boardlog user add release-bot\n  boardlog user tokens release-bot",
	},
		a.userAddCommand(), a.userListCommand(), a.userWhoamiCommand(), a.userUpdateCommand(),
		a.userSwitchCommand("disable", "Refuse a user's tokens, and end their streams", true),
		a.userSwitchCommand("enable", "Accept a disabled user's tokens again", false),
		a.userDuplicatesCommand(), a.userMergeCommand(), a.userEraseCommand(),
		a.userTokenCommand(), a.userTokensCommand(), a.userRevokeCommand(), a.userLoginLinkCommand())
}

// onUser attaches act to a command whose first argument is a user. Without that argument, the user is the caller.
func (a *app) onUser(command *cobra.Command, act func(ctx context.Context, userID string, args []string) error) *cobra.Command {
	return a.calling(command, func(ctx context.Context, args []string) error {
		if len(args) == 0 {
			args = []string{remote.Me}
		}
		userID, err := a.client.FindUser(ctx, args[0])
		if err != nil {
			return err
		}
		return act(ctx, userID, args[1:])
	})
}

func (a *app) userAddCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "add NAME",
		Short: "Add a user, and print their first token",
		Example: "  boardlog user add release-bot --json\n  boardlog user add support --role auditor --email support@example.com\n" +
			"  boardlog user add designer --id usr_designer --issuer https://id.example --subject 248289761001",
	}
	id := command.Flags().String("id", "", "their `id`, which starts with usr_ (default a random one); it makes the command safe to repeat")
	issuer := command.Flags().String("issuer", "", "the `URL` of the OpenID Connect issuer for --subject (default the server's)")
	subject := command.Flags().String("subject", "", "their sub `claim` at that issuer, so that their single sign-on reaches this account")
	email := command.Flags().String("email", "", "their e-mail `address`")
	role := command.Flags().String("role", "user", serverRoleHelp)
	return a.calling(command, func(ctx context.Context, args []string) error {
		serverRole, err := enumOf[boardlogv1.ServerRole]("--role", *role, boardlogv1.ServerRole_name)
		if err != nil {
			return err
		}
		if *id != "" && (!api.ValidID(*id) || !strings.HasPrefix(*id, "usr_")) {
			return usagef("--id must start with usr_, and have at most 64 letters, digits, _ and -")
		}
		added, err := a.client.User.CreateUser(ctx, &boardlogv1.CreateUserRequest{
			Name: args[0], Email: *email, Role: serverRole, UserId: *id, Issuer: *issuer, Subject: *subject,
		})
		if err != nil {
			return err
		}
		userID := added.GetUser().GetId()
		if added.GetAlreadyCreated() {
			return a.print(map[string]any{"userId": userID, "alreadyCreated": true},
				"%s was added before, as %s. For another token, run `boardlog user add-token`.\n", terminal.Quote(args[0]), userID)
		}
		return a.print(map[string]string{"userId": userID, "token": added.GetToken()},
			"Added %s as %s. Their token, which cannot be read again:\n%s\n", terminal.Quote(args[0]), userID, added.GetToken())
	})
}

var userHeader = []string{"ID", "NAME", "E-MAIL", "ROLE", ""}

func userRow(user *boardlogv1.User) []string {
	state := cmp.Or(wordIf(user.GetErased(), "erased"), wordIf(user.GetMergedInto() != "", "merged into "+user.GetMergedInto()),
		wordIf(user.GetDisabled(), "disabled"), wordIf(user.GetImported(), "imported"))
	return []string{user.GetId(), user.GetName(), user.GetEmail(), terminal.Word(user.GetRole()), state}
}

func (a *app) printUser(user *boardlogv1.User) error {
	return a.print(user, "%s", terminal.Table(userHeader, [][]string{userRow(user)}))
}

func (a *app) userListCommand() *cobra.Command {
	return a.calling(&cobra.Command{
		Use:     "list",
		Short:   "List all users, or those of the isolated workspaces that you administer",
		Example: "  boardlog user list",
	}, func(ctx context.Context, _ []string) error {
		users, err := a.client.Users(ctx)
		if err != nil {
			return err
		}
		slices.SortStableFunc(users, func(a, b *boardlogv1.User) int { return strings.Compare(a.GetName(), b.GetName()) })
		return printList(a, "users", users, userHeader, userRow)
	})
}

func (a *app) userWhoamiCommand() *cobra.Command {
	return a.calling(&cobra.Command{
		Use:     "whoami",
		Short:   "Say whose token is in use",
		Example: "  boardlog user whoami",
	}, func(ctx context.Context, _ []string) error {
		caller, err := a.client.User.GetCaller(ctx, &boardlogv1.GetCallerRequest{})
		if err != nil {
			return err
		}
		return a.printUser(caller.GetUser())
	})
}

func (a *app) userUpdateCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "update USER",
		Short:   "Change a user's name, address or server role",
		Example: "  boardlog user update release-bot --role auditor",
	}
	name := command.Flags().String("name", "", "their new `name`")
	role := command.Flags().String("role", "", serverRoleHelp)
	email := command.Flags().String("email", "", "their new e-mail `address`, or \"\" for none")
	command.MarkFlagsOneRequired("name", "role", "email")
	return a.onUser(command, func(ctx context.Context, userID string, _ []string) (err error) {
		request := &boardlogv1.UpdateUserRequest{UserId: userID}
		if command.Flags().Changed("name") {
			request.Name = name
		}
		if command.Flags().Changed("email") {
			request.Email = email
		}
		if command.Flags().Changed("role") {
			if request.Role, err = enumOf[boardlogv1.ServerRole]("--role", *role, boardlogv1.ServerRole_name); err != nil {
				return err
			}
		}
		return a.updateUser(ctx, request)
	})
}

func (a *app) userSwitchCommand(name, short string, disabled bool) *cobra.Command {
	return a.onUser(&cobra.Command{
		Use:     name + " USER",
		Short:   short,
		Example: "  boardlog user " + name + " release-bot",
	}, func(ctx context.Context, userID string, _ []string) error {
		return a.updateUser(ctx, &boardlogv1.UpdateUserRequest{UserId: userID, Disabled: &disabled})
	})
}

func (a *app) updateUser(ctx context.Context, request *boardlogv1.UpdateUserRequest) error {
	updated, err := a.client.User.UpdateUser(ctx, request)
	if err != nil {
		return err
	}
	return a.printUser(updated.GetUser())
}

func (a *app) userTokenCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "add-token [USER]",
		Short:   "Make another token, for yourself or for a user",
		Example: "  boardlog user add-token --name laptop\n  boardlog user add-token release-bot --read-only --board sample --expires 30d --json",
	}
	name := command.Flags().String("name", "", "a `note` on what the token is for")
	narrow := a.scopeFlags(command)
	return a.onUser(command, func(ctx context.Context, userID string, _ []string) error {
		request := &boardlogv1.CreateTokenRequest{UserId: userID, Name: *name}
		if err := narrow(ctx, request); err != nil {
			return err
		}
		made, err := a.client.User.CreateToken(ctx, request)
		if err != nil {
			return err
		}
		tokenID := made.GetInfo().GetId()
		// The server limits a token that a workspace's admin makes for a member, even if no flag asks for that.
		imposed := wordIf(made.GetInfo().GetScope().GetWorkspaceId() != "", " ("+tokenLimits(made.GetInfo(), time.UTC)+")")
		return a.print(map[string]string{"userId": userID, "tokenId": tokenID, "token": made.GetToken()},
			"Made token %s for %s%s. It cannot be read again:\n%s\n", tokenID, userID, imposed, made.GetToken())
	})
}

func (a *app) userTokensCommand() *cobra.Command {
	return a.onUser(a.withZone(&cobra.Command{
		Use:     "tokens [USER]",
		Short:   "List your tokens, or a user's",
		Example: "  boardlog user tokens\n  boardlog user tokens release-bot",
	}, "UTC"), func(ctx context.Context, userID string, _ []string) error {
		zone, err := a.zone("")
		if err != nil {
			return err
		}
		listed, err := a.client.User.ListTokens(ctx, &boardlogv1.ListTokensRequest{UserId: userID})
		if err != nil {
			return err
		}
		return printList(a, "tokens", listed.GetTokens(), []string{"ID", "MADE", "NAME", "LIMITS"}, func(token *boardlogv1.TokenInfo) []string {
			return []string{token.GetId(), terminal.Time(token.GetCreatedAt(), zone), token.GetName(), tokenLimits(token, zone)}
		})
	})
}

func (a *app) userRevokeCommand() *cobra.Command {
	return a.onUser(&cobra.Command{
		Use:     "revoke USER TOKEN_ID",
		Short:   "End a token, and its open streams",
		Long:    `End a token, and its open streams. "boardlog user tokens" lists the ids.`,
		Example: "  boardlog user revoke release-bot k3v7q2mdx5a6hz4c",
	}, func(ctx context.Context, userID string, args []string) error {
		if !api.ValidID(args[0]) {
			return usagef("TOKEN_ID is not the token itself, but its id from `boardlog user tokens`")
		}
		if _, err := a.client.User.RevokeToken(ctx, &boardlogv1.RevokeTokenRequest{UserId: userID, TokenId: args[0]}); err != nil {
			return err
		}
		return a.print(map[string]string{"userId": userID, "tokenId": args[0]}, "Revoked token %s of %s.\n", args[0], userID)
	})
}
