package migrationsfree

import (
	"testing"

	"github.com/boardlog/boardlog/api"
	"github.com/boardlog/boardlog/internal/testenv"
)

// runRules has rules act, skip and fail on the board "rules", and leaves a timer that will not ring.
func (s site) runRules(t *testing.T) {
	s.Operator.NewBoard(t, "rules")
	s.Operator.Do(t, "rules", `{"createLabel":{"labelId":"x"}},
		{"setRule":{"ruleId":"due","dueOffset":"-3600s","dueIn":"86400s","then":[{"copyCard":{}}]}},
		{"setRule":{"ruleId":"weekly","schedule":"0 9 * * mon","paused":true,"then":[{"createCard":{"listId":"todo","title":"Weekly"}}]}},
		{"setRule":{"ruleId":"x","on":["list"],"then":[{"deleteLabel":{"labelId":"x"}}]}},
		{"pauseRule":{"ruleId":"x"}}, {"resumeRule":{"ruleId":"x"}}, {"deleteRule":{"ruleId":"x"}},
		{"setRule":{"ruleId":"a","on":["card"],"then":[{"moveCard":{"listId":"done"}}]}},
		{"setRule":{"ruleId":"a","name":"Acts","on":["card.created"],"when":"event.card.id == 'c'","then":[{"addComment":{"text":"Hello"}}]}},
		{"setRule":{"ruleId":"b","on":["card.created"],"then":[{"updateCard":{"done":false}}]}},
		{"setRule":{"ruleId":"c","on":["card.created"],"then":[{"addCardLabel":{"labelId":"x"}}]}}, {"deleteLabel":{"labelId":"x"}},
		{"createCard":{"cardId":"c","listId":"todo","title":"Card","due":"9000-01-01T00:00:00Z"}}`)
	testenv.Eventually(t, "the last rule has failed", func() bool {
		records, _ := s.Operator.Records(t, "rules")
		return records[api.RuleFailureKey("c")] != nil
	})
}
