package main

import (
	"cmp"
	"context"
	"net"

	"github.com/spf13/cobra"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/remote"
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

// firstLoginLink returns the operator's link for the banner. A server that others can reach gets
// none, since whoever reads its log could use it.
func (a *app) firstLoginLink(ctx context.Context, listener net.Listener, flags serveFlags) (string, error) {
	if !listener.Addr().(*net.TCPAddr).IP.IsLoopback() || flags.config.PublicURL != "" {
		return "", nil
	}
	client := remote.Dial(a.connection)
	defer client.Close()
	made, err := client.User.CreateLoginLink(ctx, &boardlogv1.CreateLoginLinkRequest{})
	return a.loginURL(made), err
}
