package main

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/cli/remote"
	"github.com/boardlog/boardlog/internal/cli/terminal"
	"github.com/boardlog/boardlog/internal/domain/notice"
)

func (a *app) inboxCommand() *cobra.Command {
	return group(&cobra.Command{
		Use:   "inbox",
		Short: "Read your notifications, and choose what you get by e-mail",
		Long: `Read your notifications: mentions, assignments, due dates, and changes to what you watch.
To mention someone, write <@USER_ID> in a comment or a description.`,
		Example: "  boardlog inbox list --unread\n  boardlog inbox read --all",
	},
		a.inboxListCommand(),
		a.inboxMarkCommand("read", false),
		a.inboxMarkCommand("unread", true),
		a.calling(&cobra.Command{
			Use:   "email [SETTING]",
			Short: "Show or choose which notifications you also get by e-mail",
			Long: `Show or choose which notifications you also get by e-mail. SETTING is all, off, or direct
for mentions, assignments and due dates only.`,
			Example: "  boardlog inbox email direct",
		}, a.emailSetting))
}

func (a *app) inboxListCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "list",
		Short:   "List your notifications, newest first",
		Example: "  boardlog inbox list --unread\n  boardlog inbox list --follow --json",
	}
	unread := command.Flags().Bool("unread", false, "leave out those that you have read")
	follow := command.Flags().BoolP("follow", "f", false, "print them one a line, oldest first, and go on as new ones come")
	return a.calling(a.withZone(command, "UTC"), func(ctx context.Context, _ []string) error {
		zone, err := a.zone(time.UTC.String())
		if err != nil {
			return err
		}
		names := terminal.Names{Zone: zone, User: a.client.UserLookup(ctx)}
		notifications, err := a.notifications(ctx, *unread)
		switch {
		case err != nil:
			return err
		case *follow:
			return a.followInbox(ctx, names, *unread)
		}
		header := []string{"ID", "NEW", "TIME", "BOARD", "WHAT", "TEXT"}
		return printList(a, "notifications", notifications, header, func(n *boardlogv1.Notification) []string {
			mark := "*"
			if n.GetRead() {
				mark = ""
			}
			what, text := describeNotification(n, names)
			return []string{n.GetId(), mark, terminal.Time(n.GetTime(), zone), n.GetBoardId(), what, text}
		})
	})
}

func describeNotification(n *boardlogv1.Notification, names terminal.Names) (what, text string) {
	return notice.Sentence(n, names.Person(n.GetActorId()), terminal.Quote), terminal.Clean(notice.WithNames(n.GetExcerpt(), names.Person))
}

func (a *app) notifications(ctx context.Context, unreadOnly bool) ([]*boardlogv1.Notification, error) {
	request := &boardlogv1.ListNotificationsRequest{UnreadOnly: unreadOnly, PageSize: 200}
	return remote.All(ctx, a.client.Notification.ListNotifications, request, &request.PageToken,
		(*boardlogv1.ListNotificationsResponse).GetNotifications)
}

// followInbox prints each notification once, until it is interrupted.
func (a *app) followInbox(ctx context.Context, names terminal.Names, unreadOnly bool) error {
	follower, err := a.client.Follower(a.outageNotes())
	if err != nil {
		return err
	}
	var printed uint64
	for change, err := range follower.Home(ctx) {
		if ctx.Err() != nil {
			return nil
		} else if err != nil {
			return err
		}
		if !change.GetNotifications() {
			continue
		}
		notifications, err := a.notifications(ctx, unreadOnly)
		if err != nil && ctx.Err() == nil { // The next change, or the next connection, reads the inbox again.
			a.complain(err)
		}
		for _, n := range slices.Backward(notifications) {
			id, _ := strconv.ParseUint(n.GetId(), 10, 64) // The server's ids are numbers that rise.
			if id <= printed {
				continue
			}
			printed = id
			what, text := describeNotification(n, names)
			if text != "" {
				what += ": " + text
			}
			if err := a.print(n, "%4s  %s  %s  %s\n", n.GetId(), terminal.Time(n.GetTime(), names.Zone), n.GetBoardId(), what); err != nil {
				return err
			}
		}
		if err := a.out.Flush(); err != nil {
			return err
		}
	}
	return nil
}

func (a *app) inboxMarkCommand(word string, unread bool) *cobra.Command {
	command := &cobra.Command{
		Use:     word + " [ID...]",
		Short:   "Mark notifications as " + word,
		Example: fmt.Sprintf("  boardlog inbox %[1]s 12 13\n  boardlog inbox %[1]s --all", word),
	}
	all := command.Flags().Bool("all", false, "mark the whole inbox")
	return a.calling(command, func(ctx context.Context, ids []string) error {
		if *all == (len(ids) > 0) {
			return usagef("give either the ids that `boardlog inbox list` shows, or --all")
		}
		answer, err := a.client.Notification.MarkNotifications(ctx, &boardlogv1.MarkNotificationsRequest{Ids: ids, All: *all, Unread: unread})
		if err != nil {
			return err
		}
		return a.print(answer, "Marked %s as %s.\n", terminal.Count(answer.GetMarked(), "notification"), word)
	})
}

func (a *app) emailSetting(ctx context.Context, args []string) error {
	if len(args) > 0 {
		setting, err := enumOf[boardlogv1.EmailSetting]("SETTING", args[0], boardlogv1.EmailSetting_name)
		if err != nil {
			return err
		}
		request := &boardlogv1.UpdateNotificationSettingsRequest{Email: setting}
		if _, err := a.client.Notification.UpdateNotificationSettings(ctx, request); err != nil {
			return err
		}
	}
	answer, err := a.client.Notification.GetNotificationSettings(ctx, new(boardlogv1.GetNotificationSettingsRequest))
	if err != nil {
		return err
	}
	if !answer.GetSettings().GetEmailAvailable() && !a.json {
		defer a.note("No e-mail is sent to you, because you have no address or the server has no --smtp.")
	}
	return a.print(answer.GetSettings(), "Notifications by e-mail: %s.\n", terminal.Word(answer.GetSettings().GetEmail()))
}
