package main

import (
	"cmp"
	"context"
	"net"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/types/known/durationpb"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/cli/remote"
	"github.com/boardlog/boardlog/internal/cli/terminal"
	"github.com/boardlog/boardlog/services"
)

func (a *app) userLoginLinkCommand() *cobra.Command {
	return a.onUser(&cobra.Command{
		Use:     "login-link [USER]",
		Short:   "Make a link that signs one browser in, as yourself or as a user",
		Example: "  boardlog user login-link\n  boardlog user login-link support --json",
	}, func(ctx context.Context, userID string, _ []string) error {
		made, err := a.client.User.CreateLoginLink(ctx, &boardlogv1.CreateLoginLinkRequest{UserId: userID})
		if err != nil {
			return err
		}
		link := a.loginURL(made)
		return a.print(map[string]string{"userId": userID, "url": link, "code": made.GetCode()},
			"This link signs in as %s. It works once, within %.0f minutes:\n%s\n", userID, made.GetExpiresIn().AsDuration().Minutes(), link)
	})
}

func (a *app) loginURL(made *boardlogv1.CreateLoginLinkResponse) string {
	return cmp.Or(made.GetUrl(), a.connection.URL+"/#login="+made.GetCode())
}

// firstLoginLink returns the operator's login link for the banner. It returns "" if other machines can reach
// the server, because anyone who reads the server's log could then use the link.
func (a *app) firstLoginLink(ctx context.Context, listener net.Listener, flags serveFlags) (string, error) {
	if !listener.Addr().(*net.TCPAddr).IP.IsLoopback() || flags.config.PublicURL != "" || flags.config.Role == services.RoleProjector {
		return "", nil
	}
	client := remote.Dial(a.connection)
	defer client.Close()
	made, err := client.User.CreateLoginLink(ctx, &boardlogv1.CreateLoginLinkRequest{})
	return a.loginURL(made), err
}

// scopeFlags adds the flags that restrict a new token. It returns a function that applies them to a request.
func (a *app) scopeFlags(command *cobra.Command) func(context.Context, *boardlogv1.CreateTokenRequest) error {
	flags := command.Flags()
	readOnly := flags.Bool("read-only", false, "let it change nothing")
	boards := flags.StringArray("board", nil, "let it reach only this `BOARD`; may be repeated")
	workspace := flags.String("workspace", "", "let it reach only this `WORKSPACE` and its boards")
	expires := flags.String("expires", "", "end it after this `time`, such as 90m, 12h, 30d or 2w (default never)")
	return func(ctx context.Context, request *boardlogv1.CreateTokenRequest) error {
		if flags.Changed("expires") {
			lifetime := parseLifetime(*expires)
			if lifetime <= 0 {
				return usagef("--expires takes a time such as 90m, 12h, 30d or 2w; leave it out for a token that never ends")
			}
			request.ExpiresIn = durationpb.New(lifetime)
		}
		workspaceID, err := a.client.FindWorkspace(ctx, *workspace)
		if err != nil {
			return err
		}
		request.Scope = &boardlogv1.TokenScope{ReadOnly: *readOnly, WorkspaceId: workspaceID}
		for _, board := range *boards {
			on, err := a.findBoard(ctx, board)
			if err != nil {
				return err
			}
			request.Scope.BoardIds = append(request.Scope.BoardIds, on.ID)
		}
		return nil
	}
}

var inDays = regexp.MustCompile(`^([0-9]{1,5})([dw])$`)

// parseLifetime parses a Go duration, or a number of days or weeks such as 30d or 2w. It returns 0 for anything else.
func parseLifetime(text string) time.Duration {
	if parts := inDays.FindStringSubmatch(text); parts != nil {
		count, _ := strconv.Atoi(parts[1])
		text = strconv.Itoa(count*map[string]int{"d": 24, "w": 7 * 24}[parts[2]]) + "h"
	}
	lifetime, _ := time.ParseDuration(text)
	return lifetime
}

func tokenLimits(token *boardlogv1.TokenInfo, zone *time.Location) string {
	var limits []string
	if token.GetScope().GetReadOnly() {
		limits = append(limits, "read-only")
	}
	if boardIDs := token.GetScope().GetBoardIds(); len(boardIDs) > 0 {
		limits = append(limits, "only "+strings.Join(boardIDs, ", "))
	}
	if workspaceID := token.GetScope().GetWorkspaceId(); workspaceID != "" {
		limits = append(limits, "only workspace "+workspaceID)
	}
	if at := token.GetExpiresAt(); at != nil {
		limits = append(limits, "until "+terminal.Time(at, zone))
	}
	return strings.Join(limits, "; ")
}
