package trello_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/boardlog/boardlog/api"
	"github.com/boardlog/boardlog/internal/formats/importfile"
)

// realExports is a folder beside the checkout, with a README.md that has a table of counts.
const realExports = "../../../../shared/trello"

// object is untyped JSON, so that what is expected shares no code with the importer.
type object map[string]any

func (o object) text(key string) string { text, _ := o[key].(string); return text }

func (o object) flag(key string) bool { return o[key] == true }

func (o object) inner(key string) object { inner, _ := o[key].(map[string]any); return inner }

func (o object) array(key string) (objects []object) {
	values, _ := o[key].([]any)
	for _, value := range values {
		objects = append(objects, value.(map[string]any))
	}
	return objects
}

// inOrder returns the ids of the objects that have a value under a key, by position.
func inOrder(objects []object, key, value string) (ids []string) {
	objects = slices.DeleteFunc(slices.Clone(objects), func(o object) bool { return o.text(key) != value })
	slices.SortStableFunc(objects, func(a, b object) int { return cmp.Compare(a["pos"].(float64), b["pos"].(float64)) })
	for _, o := range objects {
		ids = append(ids, o.text("id"))
	}
	return ids
}

func asTrelloDate(at *timestamppb.Timestamp) string {
	if at == nil {
		return ""
	}
	return at.AsTime().Format("2006-01-02T15:04:05.000Z")
}

func TestExportsAgreeWithTheirJSON(t *testing.T) {
	counts := map[string]string{"testdata/garden.json": "4 | 4 | 1"}
	if readme, err := os.ReadFile(filepath.Join(realExports, "README.md")); err == nil {
		for _, row := range regexp.MustCompile(`(?m)^\| (\S+\.json) .*\| (\d+ \| \d+ \| \d+) \|$`).FindAllStringSubmatch(string(readme), -1) {
			counts[filepath.Join(realExports, row[1])] = row[2]
		}
		equal(t, "real exports", len(counts)-1, 10)
	}
	for path, want := range counts {
		t.Run(filepath.Base(path), func(t *testing.T) {
			var export object
			if err := json.Unmarshal(read(t, path), &export); err != nil {
				t.Fatal(err)
			}
			result := convert(t, read(t, path))
			equal(t, "lists, cards and comments", fmt.Sprint(result.Counts.GetLists(), " | ", result.Counts.GetCards(), " | ", result.Counts.GetComments()), want)
			equal(t, "name", result.State.Board().GetName(), export.text("name"))
			noted(t, result, "became imported users", result.Counts.GetPeople())
			checkLists(t, export, result)
			checkCards(t, export, result)
			checkChecklists(t, export, result)
			checkActions(t, export, result)
		})
	}
}

func checkLists(t *testing.T, export object, result *importfile.Result) {
	equal(t, "lists", idsOf(result.State.Lists()), inOrder(export.array("lists"), "", ""))
	for _, want := range export.array("lists") {
		list := result.State.Get(api.ListKey(want.text("id"))).GetList()
		equal(t, "list", []any{list.GetName(), list.GetArchived()}, []any{want.text("name"), want.flag("closed")})
		equal(t, "cards of "+list.GetName(), idsOf(result.State.Cards(want.text("id"))), inOrder(export.array("cards"), "idList", want.text("id")))
	}
}

func checkCards(t *testing.T, export object, result *importfile.Result) {
	state := result.State
	for _, want := range export.array("cards") {
		cardID := want.text("id")
		card := state.Get(api.CardKey(cardID)).GetCard()
		assignees, _ := want["idMembers"].([]any)
		equal(t, "card",
			[]any{
				card.GetTitle(), state.Get(api.DescriptionKey(cardID)).GetDescription().GetText(), card.GetArchived(), card.GetDone(),
				asTrelloDate(card.GetDue()), len(card.GetAssigneeIds()), len(idsOf(state.WithPrefix(api.FieldValueKey(cardID, "")))),
			},
			[]any{
				want.text("name"), want.text("desc"), want.flag("closed"), want.flag("dueComplete"),
				want.text("due"), len(assignees), len(want.array("customFieldItems")),
			})
		voters, _ := want["idMembersVoted"].([]any)
		equal(t, "votes", len(idsOf(state.WithPrefix(api.DataKey(cardID, "trello.votes", "")))), len(voters))
		equal(t, "Power-Up data", len(idsOf(state.WithPrefix(api.DataKey(cardID, "trello.powerups", "")))), len(want.array("pluginData")))
		if address := want.text("shortUrl"); address != "" {
			equal(t, "short link", "https://trello.com/c/"+card.GetShortLink(), address)
		}
		for _, link := range want.array("attachments") {
			equal(t, "attachment", state.Get(api.AttachmentKey(cardID, link.text("id"))).GetAttachment().GetUrl(), link.text("url"))
		}
		if want["labels"] == nil {
			continue
		}
		looks, wantLooks := map[string]int{}, map[string]int{}
		for _, labelID := range card.GetLabelIds() {
			label := state.Get(api.LabelKey(labelID)).GetLabel()
			looks[label.GetName()+"/"+label.GetColor()]++
		}
		for _, label := range want.array("labels") {
			wantLooks[label.text("name")+"/"+label.text("color")]++
		}
		equal(t, "labels of "+card.GetTitle(), looks, wantLooks)
	}
}

func checkChecklists(t *testing.T, export object, result *importfile.Result) {
	for _, checklist := range export.array("checklists") {
		cardID, checklistID := checklist.text("idCard"), checklist.text("id")
		equal(t, "checklists", idsOf(result.State.Checklists(cardID)), inOrder(export.array("checklists"), "idCard", cardID))
		equal(t, "items", idsOf(result.State.Items(cardID, checklistID)), inOrder(checklist.array("checkItems"), "", ""))
		for _, want := range checklist.array("checkItems") {
			item := result.State.Get(api.ItemKey(cardID, checklistID, want.text("id"))).GetItem()
			equal(t, "item", []any{item.GetText(), item.GetDone()}, []any{want.text("name"), want.text("state") == "complete"})
		}
	}
}

// checkActions holds that every comment, creation and move of what still exists is an event, at
// its time and by its author.
func checkActions(t *testing.T, export object, result *importfile.Result) {
	authors := map[string]string{}
	for _, event := range result.Events {
		card := event.GetCard()
		what := card.GetId() + event.GetChanges()[0].GetAfter().GetComment().GetText()
		if card.GetFromListId() != "" {
			what += card.GetFromListId() + card.GetListId()
		}
		authors[event.GetType()+what+event.GetTime().AsTime().Format(time.RFC3339Nano)] = nameOf(result, event.GetActorId())
	}
	for _, action := range export.array("actions") {
		data := action.inner("data")
		cardID, from, to := data.inner("card").text("id"), data.inner("listBefore").text("id"), data.inner("listAfter").text("id")
		var what string
		switch {
		case result.State.Get(api.CardKey(cardID)) == nil:
			continue
		case action.text("type") == "commentCard":
			what = api.EventCommentAdded + cardID + data.text("text")
		case action.text("type") == "createCard":
			what = api.EventCardCreated + cardID
		case result.State.Get(api.ListKey(from)) != nil && result.State.Get(api.ListKey(to)) != nil:
			what = api.EventCardMoved + cardID + from + to
		default:
			continue
		}
		at, err := time.Parse(time.RFC3339, action.text("date"))
		author, found := authors[what+at.Format(time.RFC3339Nano)]
		if want := cmp.Or(action.inner("memberCreator").text("fullName"), author); err != nil || !found || author != want {
			t.Errorf("action %s: want %.100q at %s by %q; found: %v, by %q", action.text("id"), what, at, want, found, author)
		}
	}
}
