package trello

import (
	"slices"
	"time"
)

// An export says when a card was completed or archived in up to three places. The best is the action that did it,
// which also has the author. Next come dateCompleted and dateClosed, which exports have had since 2025. Without either,
// the card's last activity is the latest time at which it can have happened.

// sameChange is how much earlier than a date of completion or archiving its action may be dated.
const sameChange = time.Minute

// ending is the completion or the archiving of a card or a list.
type ending struct {
	// key is Trello's name for the flag, which happened is the final value of.
	key      string
	happened bool
	date     scalar
}

func (s *card) endings() []ending {
	return []ending{{"dueComplete", s.DueComplete, s.DateCompleted}, {"closed", s.Closed, s.DateClosed}}
}

// missingEndings returns an action with no author for each ending that has none among actions.
func (c *conversion) missingEndings(actionType string, actions []*dated, lastActivity, name string, endings ...ending) []*dated {
	var missing []*dated
	for _, e := range endings {
		if !e.happened {
			continue
		}
		at := c.when(string(e.date), "")
		recorded := slices.ContainsFunc(actions, func(action *dated) bool {
			old, changed := action.Data.Old[e.key]
			return action.Type == actionType && changed && old != "true" && (at.IsZero() || !action.at.Before(at.Add(-sameChange)))
		})
		if recorded {
			continue
		}
		if at.IsZero() {
			if at = c.when(lastActivity, ""); at.IsZero() {
				continue
			}
			c.notes.Add(noteGuessedTime, 1, name)
		}
		missing = append(missing, &dated{at: at, action: &action{Type: actionType, Data: actionData{Old: map[string]scalar{e.key: "false"}}}})
	}
	return missing
}

// inOrder returns all the actions, oldest first.
func inOrder(actions ...[]*dated) []*dated {
	all := slices.Concat(actions...)
	slices.SortStableFunc(all, func(a, b *dated) int { return a.at.Compare(b.at) })
	return all
}

// boardClosed returns when a closed board was closed, or the time of the import if the file does not say.
func (c *conversion) boardClosed() moment {
	for _, action := range slices.Backward(c.actions.all) {
		if old, changed := action.Data.Old["closed"]; action.Type == "updateBoard" && changed && old != "true" {
			return c.use(action)
		}
	}
	if at := c.when(c.file.DateClosed, ""); !at.IsZero() {
		return moment{at: at}
	}
	return moment{at: c.target.Now}
}
