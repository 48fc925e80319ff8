package trello_test

import (
	"strings"
	"testing"

	"github.com/boardlog/boardlog/api"
	"github.com/boardlog/boardlog/internal/domain/appdata"
	"github.com/boardlog/boardlog/internal/formats/trello"
)

func TestCardsAreCompletedAndArchivedWhenTheExportSays(t *testing.T) {
	const (
		march1 = `,"id":"65e11a800000000000000000"`
		ended  = `,"dueComplete":true,"closed":true,"dateLastActivity":"2024-05-01T10:00:00.000Z"`
		dates  = `,"dateCompleted":"2024-03-20T10:00:00.000Z","dateClosed":"2024-04-10T10:00:00.000Z"`
	)
	action := func(date, old string) string {
		return `,"actions":[{"type":"updateCard","date":"` + date + `","idMemberCreator":"m",
			"data":{"card":{"id":"65e11a800000000000000000"},"old":{"dueComplete":` + old + `}}}]`
	}
	for _, test := range []struct {
		card, board, want string
		guessed           uint32
	}{
		{march1 + ended + dates, `,"actions":[]`, "Mar 1 created, Mar 20 completed, Apr 10 archived", 0},
		{ended + dates, `,"id":"65e11a800000000000000001"`, "Mar 1 created, Mar 20 completed, Apr 10 archived", 0},
		{march1 + ended + dates, action("2024-03-20T09:59:59.9Z", "false"), "Mar 1 created, Mar 20 completed by someone, Apr 10 archived", 0},
		{march1 + ended + dates, action("2024-03-05T10:00:00Z", "true"), "Mar 1 created, Mar 5 reopened by someone, Mar 20 completed, Apr 10 archived", 0},
		{march1 + ended, "", "Mar 1 created, May 1 completed, May 1 archived", 2},
		{march1 + ended + `,"dateCompleted":"2020-01-01T00:00:00Z","dateClosed":null`, "", "Mar 1 created, Mar 1 completed, May 1 archived", 1},
		{march1 + dates, "", "Mar 1 created", 0},
	} {
		result := convert(t, withCard(test.card, test.board))
		var story []string
		for _, event := range result.Events {
			if what, ok := strings.CutPrefix(event.GetType(), "card."); ok {
				if event.GetActorId() != "" {
					what += " by someone"
				}
				story = append(story, event.GetTime().AsTime().Format("Jan 2 ")+what)
			}
		}
		equal(t, test.card, strings.Join(story, ", "), test.want)
		noted(t, result, "last activity", test.guessed)
	}
}

func TestWhatHasNoFieldBecomesApplicationData(t *testing.T) {
	result := convert(t, []byte(`{"name":"B","prefs":{"isTemplate":true},"pluginData":[{"idPlugin":"p","value":"plain text"}],
		"members":[{"id":"m","fullName":"Voter"},{"id":"idle","fullName":"Idle"}],
		"lists":[{"id":"a","name":"A","color":"green"},{"id":"b","name":"B","color":null}],
		"cards":[{"id":"k","name":"---","idList":"a","cardRole":"separator","isTemplate":false,"coordinates":null,"idMembersVoted":["m","m"]},
			{"id":"t","name":"T","idList":"a","cardRole":null,"isTemplate":true,"locationName":"Oslo",
				"pluginData":[{"idPlugin":"p","value":"{\"points\":3}"},{"idPlugin":"q","value":"[9007199254740993]"}]}]}`))
	got := map[string]string{}
	for record := range result.State.WithPrefix("") {
		if data := record.GetData(); data != nil {
			key := strings.Replace(record.GetKey(), result.People[0].GetId(), "VOTER", 1)
			got[key] = appdata.Text(data.GetValue()) + nameOf(result, data.GetAuthorId())
		}
	}
	equal(t, "data", got, map[string]string{
		"data/trello/board":               `{"isTemplate":true}`,
		"data/trello.lists/a":             `{"color":"green"}`,
		"data/trello.powerups/p":          `"plain text"`,
		"cards/k/data/trello/card":        `{"cardRole":"separator"}`,
		"cards/k/data/trello.votes/VOTER": `trueVoter`,
		"cards/t/data/trello/card":        `{"isTemplate":true,"locationName":"Oslo"}`,
		"cards/t/data/trello.powerups/p":  `{"points":3}`,
		"cards/t/data/trello.powerups/q":  `"[9007199254740993]"`,
	})
	equal(t, "one vote each", result.State.Get(api.NamespaceKey("trello.votes")).GetNamespace().GetOnePerUser(), true)
	noted(t, result, "became ordinary cards", 2)
	noted(t, result, "does not show", 3)
	noted(t, result, "became imported users", 1)
	noted(t, result, "got no user", 1)
}

func TestShortLinksAndDaysAreKept(t *testing.T) {
	for keys, want := range map[string]string{
		`,"shortLink":"AbCd1234"`:                       "AbCd1234",
		`,"shortUrl":"https://trello.com/c/AbCd1234"`:   "AbCd1234",
		`,"url":"https://trello.com/c/AbCd1234/7-name"`: "AbCd1234",
		`,"shortLink":"not a link"`:                     "",
	} {
		equal(t, keys, cardK(convert(t, withCard(keys, ""))).GetShortLink(), want)
	}
	equal(t, "due", api.DueDay(cardK(convert(t, withCard(`,"due":"2024-03-01"`, "")))), "2024-03-01")
}

func TestUploadsNameTheirImportedLinks(t *testing.T) {
	file := withCard(`,"idMembersVoted":["m"],"attachments":[{"id":"l","url":"https://example.com/page"},
		{"name":"Plan","isUpload":true,"bytes":7,"url":"https://trello.com/1/cards/k/attachments/a/download/pl%C3%A4n.pdf"}]`, "")
	uploads, err := trello.Uploads(file)
	if err != nil || len(uploads) != 1 {
		t.Fatal(uploads, err)
	}
	link := convert(t, file).State.Get(api.AttachmentKey(uploads[0].CardID, uploads[0].AttachmentID)).GetAttachment()
	equal(t, "upload", []any{uploads[0].FileName, uploads[0].Bytes, uploads[0].URL}, []any{"plän.pdf", int64(7), link.GetUrl()})
}
