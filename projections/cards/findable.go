package cards

import (
	"slices"
	"strconv"
	"time"

	"github.com/boardlog/boardlog/internal/readmodel/documents"
)

// searchable returns every text that a card shows. The page's filter looks at the same texts.
func searchable(card *documents.Card, comments []documents.Comment) []string {
	texts := []string{card.Title, card.Description}
	for _, comment := range comments {
		texts = append(texts, comment.Text)
	}
	for _, checklist := range card.Checklists {
		texts = append(texts, checklist.Name)
		for _, item := range checklist.Items {
			texts = append(texts, item.Text)
		}
	}
	for _, label := range card.Labels {
		texts = append(texts, label.Name)
	}
	for _, attachment := range card.Attachments {
		texts = append(texts, attachment.Name, attachment.URL)
	}
	for _, field := range card.Fields {
		switch {
		case field.Checked != nil && !*field.Checked:
			continue // A search for "blocked" should not find the cards that are marked as not blocked.
		case field.Text != nil:
			texts = append(texts, *field.Text)
		case field.Number != nil:
			texts = append(texts, strconv.FormatFloat(*field.Number, 'f', -1, 64))
		case field.Option != nil:
			texts = append(texts, field.Option.Name)
		}
		texts = append(texts, field.Name)
	}
	return texts
}

// participation returns the users who have work left on a card, and when the first of that work is due.
func participation(card *documents.Card) (userIDs []string, nextDue *time.Time) {
	userIDs, nextDue = slices.Clone(card.AssigneeIDs), card.Due
	for _, checklist := range card.Checklists {
		for _, item := range checklist.Items {
			if item.Done || item.AssigneeID == "" {
				continue
			}
			userIDs = append(userIDs, item.AssigneeID)
			if item.Due != nil && (nextDue == nil || item.Due.Before(*nextDue)) {
				nextDue = item.Due
			}
		}
	}
	if len(userIDs) == 0 {
		return nil, nil
	}
	slices.Sort(userIDs)
	return slices.Compact(userIDs), nextDue
}
