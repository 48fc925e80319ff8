package trello_test

import (
	"fmt"
	"iter"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/encoding/protojson"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/limits"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/formats/importfile"
	"github.com/boardlog/boardlog/internal/formats/importfile/filetest"
	"github.com/boardlog/boardlog/internal/formats/trello"
)

var target = importfile.Target{
	CallerID: "usr_caller", WorkspaceID: "usr_caller", RequestID: "import-1", Now: time.Date(2026, 12, 1, 0, 0, 0, 0, time.UTC),
}

func try(file []byte) (*importfile.Result, error) {
	text, err := importfile.Trello.Open(file)
	if err != nil {
		return nil, err
	}
	return trello.Convert(text, target)
}

func convert(t testing.TB, file []byte) *importfile.Result {
	t.Helper()
	result, err := try(file)
	if err != nil {
		t.Fatal(err)
	}
	return result
}

// withCard is an export with the lists a, b and c and the card k in a, with more keys for the card
// and for the board.
func withCard(cardKeys, boardKeys string) []byte {
	return fmt.Appendf(nil, `{"name":"B",
		"lists":[{"id":"a","name":"A","pos":1},{"id":"b","name":"B","pos":2},{"id":"c","name":"C","pos":3}],
		"cards":[{"id":"k","name":"K","idList":"a"%s}]%s}`, cardKeys, boardKeys)
}

func read(t testing.TB, path string) []byte {
	t.Helper()
	file, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return file
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func noted(t *testing.T, result *importfile.Result, words string, want uint32) {
	t.Helper()
	var count uint32
	for _, note := range result.Notes {
		if strings.Contains(note.GetMessage(), words) {
			count += note.GetCount()
		}
	}
	if count != want {
		t.Errorf("notes count %d for %q, want %d: %v", count, words, want, result.Notes)
	}
}

func idsOf(records iter.Seq[*boardlogv1.Record]) (ids []string) {
	for record := range records {
		ids = append(ids, api.IDOf(record.GetKey()))
	}
	return ids
}

func nameOf(result *importfile.Result, userID string) string {
	for _, person := range result.People {
		if person.GetId() == userID {
			return person.GetName()
		}
	}
	return userID
}

func cardK(result *importfile.Result) *boardlogv1.Card { return result.State.Get("cards/k").GetCard() }

func TestHistoryHasOriginalAuthorsAndTimes(t *testing.T) {
	result := convert(t, read(t, "testdata/garden.json"))
	var lines []string
	for _, event := range result.Events {
		if card := event.GetCard(); card.GetId() == "beans" && event.GetActorId() != "" {
			lines = append(lines, fmt.Sprintf("%s %s: %s %q in %s", event.GetTime().AsTime().Format("Jan 2 15h"),
				nameOf(result, event.GetActorId()), event.GetType(), card.GetTitle(), card.GetListName()))
		}
	}
	equal(t, "history", lines, []string{
		`Mar 2 10h First Gardener: card.created "Sow beans" in To do`,
		`Mar 2 11h First Gardener: attachment.added "Sow beans" in To do`,
		`Mar 3 10h First Gardener: card.updated "Sow runner beans" in To do`,
		`Mar 3 11h First Gardener: card.description_edited "Sow runner beans" in To do`,
		`Mar 3 12h First Gardener: card.assignee_added "Sow runner beans" in To do`,
		`Mar 4 10h First Gardener: card.moved "Sow runner beans" in Doing`,
		`Mar 5 10h second: comment.added "Sow runner beans" in Doing`,
		`Mar 6 10h second: item.checked "Sow runner beans" in Doing`,
		`Mar 7 10h second: card.moved "Sow runner beans" in Done`,
		`Mar 8 10h second: card.completed "Sow runner beans" in Done`,
	})
	last := result.Events[len(result.Events)-1]
	equal(t, "last event", []string{last.GetType(), last.GetActorId()}, []string{api.EventBoardImported, target.CallerID})
}

func TestBoardEndsAsTheExportShowsIt(t *testing.T) {
	state := convert(t, read(t, "testdata/garden.json")).State
	equal(t, "lists", idsOf(state.Lists()), []string{"todo", "doing", "done", "old"})
	equal(t, "tied cards, over the list's limit", idsOf(state.Cards("doing")), []string{"65e1c000bbbbbbbbbbbbbbbb", "65e1c001bbbbbbbbbbbbbbbb"})
	equal(t, "limit", state.Get("lists/doing").GetList().GetWipLimit(), 1)
	equal(t, "archived list", state.Get("lists/old").GetList().GetArchived(), true)
	equal(t, "its card", state.Get("cards/65e1c002bbbbbbbbbbbbbbbb").GetCard().GetArchived(), false)
	equal(t, "description", state.Get("cards/beans/description").GetDescription().GetText(), "Two rows.\nWater well.")
	equal(t, "edit of a comment", state.Get("cards/beans/comments/a6").GetComment().GetEditedAt().AsTime().Minute(), 5)
	equal(t, "fields", idsOf(state.Fields()), []string{"cost", "bed", "sown", "organic", "variety"})
	equal(t, "first option", state.Get("fields/bed").GetField().GetOptions()[0].GetName(), "North")
	value := func(fieldID string) *boardlogv1.FieldValue {
		return state.Get("cards/beans/fields/" + fieldID).GetFieldValue()
	}
	equal(t, "values",
		[]any{value("bed").GetOptionId(), value("cost").GetNumber(), value("sown").GetDate().AsTime().Day(), value("organic").GetChecked(), value("variety").GetText()},
		[]any{"south", -3.5, 5, true, "Scarlet"})
}

func TestEventsHoldNoNamesOrSecretAddresses(t *testing.T) {
	for _, event := range convert(t, read(t, "testdata/garden.json")).Events {
		if text := protojson.Format(event); strings.Contains(text, "Gardener") || strings.Contains(text, "secret-address") {
			t.Error(text)
		}
	}
}

func TestOddLabelsAreKeptDistinctAndAttached(t *testing.T) {
	for name, file := range map[string][]byte{
		"on the card, without ids": withCard(`,"labels":[{"name":"x","color":null},{"name":"y","color":"ultraviolet"},{"color":"red"},{"name":"","color":"blue"}]`, ""),
		"on the board": withCard(`,"idLabels":["1","2","3","4"],"labels":[{"id":"1","name":"x"}]`,
			`,"labels":[{"id":"1","name":"x","color":null},{"id":"2","name":"y","color":"ultraviolet"},{"id":"3","color":"red"},{"id":"4","color":"blue"}]`),
	} {
		result := convert(t, file)
		var looks []string
		for _, labelID := range cardK(result).GetLabelIds() {
			label := result.State.Get(api.LabelKey(labelID)).GetLabel()
			looks = append(looks, label.GetName()+"/"+label.GetColor())
		}
		slices.Sort(looks)
		equal(t, name, looks, []string{"/blue", "/red", "x/", "y/ultraviolet"})
	}
	twins := convert(t, withCard(`,"idLabels":["1","2"]`, `,"labels":[{"id":"1","color":"red"},{"id":"2","color":"red"}]`))
	equal(t, "labels that look alike", cardK(twins).GetLabelIds(), []string{"1", "2"})
}

func TestOrphanChecklistAndEmptyCommentAreSkippedAndReported(t *testing.T) {
	result := convert(t, withCard("", `,"checklists":[{"id":"lost","name":"L","idCard":"gone"},{"id":"kept","name":"K","idCard":"k"}],
		"actions":[{"id":"1","type":"commentCard","data":{"card":{"id":"k"},"text":""}},{"id":"2","type":"commentCard","data":{"card":{"id":"k"},"text":"kept"}}]`))
	equal(t, "under the card", idsOf(result.State.Under("cards/k")), []string{"kept", "2"})
	noted(t, result, "Checklists whose card", 1)
	noted(t, result, "Comments with no text", 1)
}

func TestLongTitleLosesNoText(t *testing.T) {
	title := strings.Repeat("長", 300)
	equal(t, "title", cardK(convert(t, withCard(`,"name":"`+title+`"`, ""))).GetTitle(), title)
}

func TestCommentsThatAreNotInTheFileAreCounted(t *testing.T) {
	result := convert(t, withCard(`,"badges":{"comments":3}`, `,"actions":[{"id":"1","type":"commentCard","data":{"card":{"id":"k"},"text":"hi"}}]`))
	equal(t, "comments", result.Counts.GetComments(), 1)
	noted(t, result, "are not in the file: an export holds", 2)
}

func TestAuthorKnownOnlyFromTheCommentIsKeptWithoutAccess(t *testing.T) {
	result := convert(t, withCard("", `,"actions":[{"id":"1","type":"commentCard","date":"2020-05-06T07:08:09.010Z",
		"memberCreator":{"id":"left","fullName":"Former Member"},"data":{"card":{"id":"k"},"text":"hi"}}]`))
	comment := result.State.Get("cards/k/comments/1").GetComment()
	equal(t, "author", nameOf(result, comment.GetAuthorId()), "Former Member")
	equal(t, "date", comment.GetCreatedAt().AsTime(), time.Date(2020, 5, 6, 7, 8, 9, 10e6, time.UTC))
	equal(t, "members", idsOf(result.State.WithPrefix("members/")), []string{target.CallerID})
}

func TestCardWithNoActionsIsCreatedAtTheTimeInItsID(t *testing.T) {
	const cardID = "5e20e0dcc014133d08a75c9f"
	result := convert(t, withCard(`,"id":"`+cardID+`"`, `,"actions":[]`))
	want := time.Unix(0x5e20e0dc, 0).UTC()
	equal(t, "record", result.State.Get(api.CardKey(cardID)).GetCard().GetCreatedAt().AsTime(), want)
	at := slices.IndexFunc(result.Events, func(event *boardlogv1.Event) bool { return event.GetType() == api.EventCardCreated })
	equal(t, "event", result.Events[at].GetTime().AsTime(), want)
}

func TestDueDateKeepsItsInstantAndCompletion(t *testing.T) {
	card := cardK(convert(t, withCard(`,"due":"2024-03-01T23:30:00.000Z","dueComplete":true,"start":"2024-04-01T00:00:00.000Z"`, "")))
	equal(t, "due", card.GetDue().AsTime(), time.Date(2024, 3, 1, 23, 30, 0, 0, time.UTC))
	equal(t, "start after due", card.GetStart().AsTime().Month(), time.April)
	equal(t, "done", card.GetDone(), true)
}

func TestDatesAsScriptsRewriteThem(t *testing.T) {
	for _, date := range []string{"2024-03-01 23:30:00.000+00:00", "2024-03-02T00:30:00+0100"} {
		equal(t, date, cardK(convert(t, withCard(`,"due":"`+date+`"`, ""))).GetDue().AsTime(), time.Date(2024, 3, 1, 23, 30, 0, 0, time.UTC))
	}
}

func TestCheckItemsFollowTheirPositions(t *testing.T) {
	result := convert(t, withCard("", `,"checklists":[{"id":"l","name":"L","idCard":"k","checkItems":[
		{"id":"A","name":"A","pos":1},{"id":"B","name":"B","pos":3},{"id":"C","name":"C","pos":"2"}]}]`))
	equal(t, "items", idsOf(result.State.Items("k", "l")), []string{"A", "C", "B"})
}

func TestMovesWithGapsStillEndInTheCardsList(t *testing.T) {
	for _, test := range []struct {
		moves         string
		want          []string
		bridged, lost uint32
	}{
		{"b>c c>a", []string{"b>c day 1", "c>a day 2"}, 0, 0},
		{"a>b", []string{"a>b day 1", "b>a day 1"}, 1, 0},
		{"b>a b>a", []string{"b>a day 1", "a>b day 2", "b>a day 2"}, 1, 0},
		{"b>gone gone>a", []string{"b>a day 2"}, 0, 1},
		{"gone>a", nil, 0, 1},
	} {
		var actions, got []string
		for i, move := range strings.Fields(test.moves) {
			from, to, _ := strings.Cut(move, ">")
			actions = append(actions, fmt.Sprintf(`{"type":"updateCard","date":"2024-01-0%dT00:00:00Z",
				"data":{"card":{"id":"k"},"listBefore":{"id":%q},"listAfter":{"id":%q}}}`, i+1, from, to))
		}
		result := convert(t, withCard("", `,"actions":[`+strings.Join(actions, ",")+`]`))
		for _, event := range result.Events {
			if card := event.GetCard(); event.GetType() == api.EventCardMoved {
				got = append(got, fmt.Sprintf("%s>%s day %d", card.GetFromListId(), card.GetListId(), event.GetTime().AsTime().Day()))
			}
		}
		equal(t, test.moves, got, test.want)
		equal(t, "list", cardK(result).GetListId(), "a")
		noted(t, result, "history lacks", test.bridged)
		noted(t, result, "Moves of a card", test.lost)
	}
}

func TestFlawsAreNotedAndTheCardStillImports(t *testing.T) {
	for words, file := range map[string][]byte{
		"Recovered cards":   withCard(`,"idList":"gone"`, ""),
		"Blank names":       withCard(`,"name":" "`, ""),
		"were cut":          withCard(`,"desc":"`+strings.Repeat("é", limits.TextCharacters.Max+1)+`"`, ""),
		"cannot be read":    withCard(`,"due":"03/01/2024"`, ""),
		"not http or https": withCard(`,"attachments":[{"id":"1","url":"javascript:alert(1)"}]`, ""),
		"unknown state":     withCard("", `,"checklists":[{"name":"L","idCard":"k","checkItems":[{"name":"I","state":"half"}]}]`),
		"Labels that are":   withCard(`,"idLabels":["gone"]`, ""),
		"fit no field":      withCard(`,"customFieldItems":[{"idCustomField":"n","value":{"number":"NaN"}}]`, `,"customFields":[{"id":"n","name":"N","type":"number"}]`),
		"unknown type":      withCard("", `,"customFields":[{"id":"n","name":"N","type":"formula"}]`),
		"id of an earlier":  withCard(`},{"id":"k","name":"Again","idList":"a"`, ""),
		"in the future":     withCard("", `,"actions":[{"type":"createCard","date":"2999-01-01T00:00:00Z","data":{"card":{"id":"k"}}}]`),
		"no place for":      withCard(`,"stickers":[{}]`, ""),
		"Private Power-Up":  withCard(`,"pluginData":[{"idPlugin":"p","access":"private","value":"{}"}]`, ""),
		"over the limits":   withCard(`,"pluginData":[{"idPlugin":"p","value":"`+strings.Repeat("x", limits.DataBytes.Max)+`"}]`, ""),
		"voters are not":    withCard(`,"badges":{"votes":1}`, ""),
	} {
		result := convert(t, file)
		equal(t, words+": cards", result.Counts.GetCards(), 1)
		equal(t, words+": end of the history", result.State.Time(), target.Now)
		noted(t, result, words, 1)
	}
}

func TestClosedBoardIsArchived(t *testing.T) {
	equal(t, "archived", convert(t, withCard("", `,"closed":true`)).State.Board().GetArchived(), true)
}

func TestNotesAreBoundedAndKeepTheirTotals(t *testing.T) {
	var checklists []string
	for i := range 1000 {
		checklists = append(checklists, fmt.Sprintf(`{"name":"%d%s"}`, i, strings.Repeat("x", 500)))
	}
	notes := convert(t, withCard("", `,"checklists":[`+strings.Join(checklists, ",")+`]`)).Notes
	equal(t, "notes, count, examples, length",
		[]int{len(notes), int(notes[0].GetCount()), len(notes[0].GetExamples()), len(notes[0].GetExamples()[0])}, []int{1, 1000, 5, 100})
}

func TestRefusalsNameTheCause(t *testing.T) {
	for words, file := range map[string][]byte{
		`string in "Cards.Closed"`: withCard(`,"closed":"perhaps"`, ""),
		`"n/a" in "Cards.Pos"`:     withCard(`,"pos":"n/a"`, ""),
		"no lists or no cards":     []byte(`{"lists":null,"cards":null}`),
		"array entries":            withCard("", `,"actions":[`+strings.Repeat("0,", 3_000_000)+`0]`),
		"cards on a board":         withCard(strings.Repeat("},{", limits.BoardCards.Max), ""),
	} {
		if _, err := try(file); refusal.ReasonOf(err) == 0 || !strings.Contains(err.Error(), words) {
			t.Errorf("got %v, want a refusal with %q", err, words)
		}
	}
}

// FuzzConvert holds that whatever parses as an export gives a history that the domain model accepts.
func FuzzConvert(f *testing.F) {
	f.Add(read(f, "testdata/garden.json"))
	f.Add(withCard(`,"labels":[{"color":"red"}],"idList":"?"`, `,"labelNames":{"blue":"B"}`))
	f.Fuzz(convertsOrBlamesTheFile)
}

// FuzzConvertValues holds the same for an export whose ids, dates and texts are mixed up.
func FuzzConvertValues(f *testing.F) {
	sample := filetest.Cut(string(read(f, "testdata/garden.json")))
	for i, value := range []string{"", "null", "-1e308", "[]", "{}", "0000-01-01T00:00:00Z", "9999-12-31T23:59:59-23:59", "ffffffff0000000000000000", "\x00"} {
		f.Add([]byte{0, byte(i * 29), 0, 0, 1, byte(i * 13), 0, byte(i*14 + 1)}, value)
	}
	f.Fuzz(func(t *testing.T, edits []byte, value string) {
		convertsOrBlamesTheFile(t, []byte(sample.Edited(edits, value)))
	})
}

func convertsOrBlamesTheFile(t *testing.T, file []byte) {
	result, err := try(file)
	switch reason := refusal.ReasonOf(err); {
	case err == nil:
		equal(t, "end of the history", result.State.Time(), target.Now)
		filetest.MustEncode(t, result)
	case reason != refusal.TooLarge && reason != refusal.Full && !strings.Contains(err.Error(), "the file") && !strings.HasPrefix(err.Error(), "this is"):
		t.Fatal(err)
	}
}

// BenchmarkConvert reports bytes a second, which should hold as the board grows.
func BenchmarkConvert(b *testing.B) {
	for _, cards := range []int{1_000, 10_000, limits.BoardCards.Max - 1} {
		b.Run(fmt.Sprint(cards), func(b *testing.B) {
			var more, actions strings.Builder
			for i := range cards {
				fmt.Fprintf(&more, `},{"id":"k%d","name":"Card %[1]d","desc":%q,"idList":"b","pos":%[1]d`, i, strings.Repeat("word ", 100))
				fmt.Fprintf(&actions, `{"type":"commentCard","data":{"card":{"id":"k%d"},"text":"A comment"}},
					{"type":"updateCard","data":{"card":{"id":"k%[1]d"},"listBefore":{"id":"a"},"listAfter":{"id":"b"}}},`, i)
			}
			file := withCard(more.String(), `,"actions":[`+actions.String()+`{}]`)
			b.SetBytes(int64(len(file)))
			b.ReportAllocs()
			for b.Loop() {
				convert(b, file)
			}
		})
	}
}
