package query

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/board"
	"github.com/boardlog/boardlog/internal/domain/limits"
	"github.com/boardlog/boardlog/internal/readmodel/documents"
	"github.com/boardlog/boardlog/projections/cards"
	"github.com/boardlog/boardlog/projections/store"
)

// The card is full of the text that grows most when it is indexed, and borrows more from its
// labels and fields than an answer holds.
func TestTheLargestCardFitsADocumentAndAnAnswer(t *testing.T) {
	t.Parallel()
	r, random := newRig(t), rand.New(rand.NewPCG(1, 2))
	history := board.NewHistory()
	put := func(format string, args ...any) {
		history.Add(board.ImportedEvent{
			Type: api.EventBoardImported, Put: []*boardlogv1.Record{parse(t, new(boardlogv1.Record), format, args...)},
		})
	}
	name := strings.Repeat("𠀀", 400)
	put(`{"key":"board","board":{"name":%q}}`, strings.Repeat("𠀀", limits.NameCharacters.Max))
	var labelIDs []string
	for i := range limits.CardLabels.Max {
		put(`{"key":"labels/%d","label":{"name":%q,"color":%[2]q}}`, i, name)
		labelIDs = append(labelIDs, fmt.Sprintf(`"%d"`, i))
	}
	put(`{"key":"cards/c","card":{"title":"Large","listId":"l","labelIds":[%s]}}`, strings.Join(labelIDs, ","))
	for i := range limits.BoardFields.Max {
		put(`{"key":"fields/%d","field":{"name":%q,"type":"FIELD_TYPE_CHOICE","options":[{"id":"o","name":"O"}]}}`, i, name)
		put(`{"key":"cards/c/fields/%d","fieldValue":{"optionId":"o"}}`, i)
	}
	put(`{"key":"cards/c/checklists/k","checklist":{}}`)
	for i, size := 0, 0; size < limits.CardBytes.Max; i++ {
		var text strings.Builder
		for range 1000 {
			text.WriteString([]string{
				"½.", "¼!", "¾?", "½.¼!¾?½.¼!ﷺ㌀", string(rune(0x4e00 + random.IntN(20_000))),
			}[random.IntN(5)])
		}
		put(`{"key":"cards/c/checklists/k/items/%d","item":{"text":"%s needle%[1]d"}}`, i, text.String())
		size += text.Len()
	}
	r.create(t, "b", history.Events())

	service, _ := r.projectOnly(t, mongoStore(t), 0, cards.Projector{})
	t.Logf("the document has %d bytes", len(r.stored(t, service, documents.Cards, 1)[0]))
	card, err := service.GetCard(as(t, operator), &boardlogv1.GetCardRequest{BoardId: "b", CardId: "c"})
	if err != nil || proto.Size(card) > 4<<20 || len(card.GetCard().GetLabels()) != limits.CardLabels.Max {
		t.Fatalf("the answer has %d bytes and %d labels: %v", proto.Size(card), len(card.GetCard().GetLabels()), err)
	}
	found, err := service.SearchCards(as(t, operator), &boardlogv1.SearchCardsRequest{BoardId: "b", Text: "needle200"})
	if err != nil || len(found.GetCards()) != 1 {
		t.Fatalf("found %d cards: %v", len(found.GetCards()), err)
	}
}

func TestLargeCardsAreFetchedAFewAtATimeAndAllFound(t *testing.T) {
	t.Parallel()
	const cardCount = 12
	r, history := newRig(t), board.NewHistory()
	put := func(format string, args ...any) {
		history.Add(board.ImportedEvent{
			Type: api.EventBoardImported, Put: []*boardlogv1.Record{parse(t, new(boardlogv1.Record), format, args...)},
		})
	}
	put(`{"key":"board","board":{"name":"Large"}}`)
	for i := range cardCount {
		put(`{"key":"cards/c%d","card":{"title":"Large","listId":"l"}}`, i)
		put(`{"key":"cards/c%d/checklists/k","checklist":{}}`, i)
		put(`{"key":"cards/c%d/checklists/k/items/i","item":{"text":%q}}`, i, strings.Repeat("x", fetchBytes/4))
	}
	r.create(t, "b", history.Events())

	for _, documentStore := range []store.Store{mongoStore(t), store.NewMemory()} {
		service, _ := r.projectOnly(t, documentStore, 0, cards.Projector{})
		ctx := as(t, operator)
		fetched, more, err := service.newCall(ctx, "").fetch(ctx, documents.Cards,
			[]store.Query{{Sort: []string{"_id"}}}, nil, fetchSize)
		if err != nil || !more || len(fetched) > 4 {
			t.Errorf("one fetch holds %d cards, with more %t: %v", len(fetched), more, err)
		}
		found := 0
		for request := (&boardlogv1.SearchCardsRequest{BoardId: "b"}); ; {
			page, err := service.SearchCards(ctx, request)
			if err != nil {
				t.Fatal(err)
			}
			found, request.PageToken = found+len(page.GetCards()), page.GetNextPageToken()
			if request.GetPageToken() == "" {
				break
			}
		}
		if found != cardCount {
			t.Errorf("found %d cards", found)
		}
	}
}
