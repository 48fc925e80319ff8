package migrationsfree

import (
	"testing"
	"time"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/testenv"
	"github.com/boardlog/boardlog/internal/testenv/servertest"
)

// fillInbox gives a new user a setting, watches, and a notification for each reason.
func (s site) fillInbox(t *testing.T) expectation {
	ctx, user := t.Context(), s.NewUser(t, "notified")
	await := func(count uint32) {
		testenv.Eventually(t, "the inbox has filled", func() bool {
			return servertest.Must(user.Notification.ListNotifications(ctx, new(boardlogv1.ListNotificationsRequest))).GetUnreadCount() == count
		})
	}
	s.Operator.NewBoard(t, "watched")
	s.Operator.Do(t, "watched", `{"setMember":{"userId":%[1]q,"role":"ROLE_VIEWER"}},
		{"createCard":{"cardId":"c","listId":"todo","title":"Assigned","assigneeIds":[%[1]q]}},
		{"createCard":{"cardId":"w","listId":"todo","title":"Watched"}}, {"addComment":{"cardId":"c","text":"Hello <@%[1]s>"}}`, user.UserID)
	for _, cardID := range []string{"", "w"} {
		servertest.Must(user.Notification.SetWatch(ctx, &boardlogv1.SetWatchRequest{BoardId: "watched", CardId: cardID}))
	}
	s.Operator.DueSoon(t, "watched", map[string]time.Duration{"c": 0, "w": 24 * time.Hour})
	await(6)
	// The set must not give the second reminder on the day after it was frozen.
	s.Operator.Do(t, "watched", `{"updateCard":{"cardId":"w","done":true}}, {"addComment":{"cardId":"w","text":"Done, <@%s>"}}`, user.UserID)
	await(7)
	servertest.Must(user.Notification.MarkNotifications(ctx, &boardlogv1.MarkNotificationsRequest{Ids: []string{"1"}}))
	servertest.Must(user.Notification.UpdateNotificationSettings(ctx,
		&boardlogv1.UpdateNotificationSettingsRequest{Email: boardlogv1.EmailSetting_EMAIL_SETTING_DIRECT}))
	return expectation{
		Token:    user.Token,
		Inbox:    asJSON(servertest.Must(user.Notification.ListNotifications(ctx, new(boardlogv1.ListNotificationsRequest)))),
		Watches:  asJSON(servertest.Must(user.Notification.ListWatches(ctx, new(boardlogv1.ListWatchesRequest)))),
		Settings: asJSON(servertest.Must(user.Notification.GetNotificationSettings(ctx, new(boardlogv1.GetNotificationSettingsRequest)))),
	}
}

func (s site) checkInbox(t *testing.T, line expectation) {
	ctx, user := t.Context(), servertest.Dial(t, s.URL, line.Token).Notification
	same(t, servertest.Must(user.ListNotifications(ctx, new(boardlogv1.ListNotificationsRequest))), line.Inbox)
	same(t, servertest.Must(user.ListWatches(ctx, new(boardlogv1.ListWatchesRequest))), line.Watches)
	same(t, servertest.Must(user.GetNotificationSettings(ctx, new(boardlogv1.GetNotificationSettingsRequest))), line.Settings)
}
