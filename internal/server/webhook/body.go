package webhook

import (
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"google.golang.org/protobuf/encoding/protojson"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
)

// TestType is the type of a test delivery.
const TestType = "webhook.test"

// EventBody returns the standard body for an event.
func EventBody(boardID string, event *boardlogv1.Event) ([]byte, error) {
	body := append(opening(event.GetType(), event.GetTime().AsTime(), "boardId", boardID), `,"event":`...)
	body, err := protojson.MarshalOptions{}.MarshalAppend(body, event)
	return append(body, "}}"...), err
}

// TestBody returns the standard body for a test delivery.
func TestBody(subscriptionID string, now time.Time) []byte {
	return append(opening(TestType, now, "subscriptionId", subscriptionID), "}}"...)
}

// opening returns a standard body up to the first member of its data. It is put together by hand, because
// encoding/json would parse the whole event again.
func opening(eventType string, at time.Time, name, value string) []byte {
	return fmt.Appendf(make([]byte, 0, 1024), `{"type":%s,"timestamp":"%s","data":{"%s":%s`,
		quoted(eventType), at.UTC().Format(time.RFC3339Nano), name, quoted(value))
}

func quoted(text string) []byte {
	encoded, _ := json.Marshal(text) // Every string can be encoded.
	return encoded
}

// chatText escapes the three characters that Slack gives a meaning. Servers that copy Slack's API also read
// @mentions and Markdown links in plain text, so a zero-width space breaks those up.
var chatText = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;", "@", "@\u200b", "](", "]\u200b(")

// SlackBody returns a body that shows text as it is, and in which it can mention nobody.
func SlackBody(text string) []byte {
	return fmt.Appendf(nil, `{"text":%s,"mrkdwn":false,"parse":"none","unfurl_links":false,"unfurl_media":false}`,
		quoted(chatText.Replace(text)))
}
