package board

import (
	"fmt"
	"strings"

	"github.com/boardlog/boardlog/api"
	"github.com/boardlog/boardlog/internal/domain/schema"
)

const maxKeyBytes = 512

// The kinds of record that this package treats specially.
const (
	kindBoard       schema.Kind = "board"
	kindMember      schema.Kind = "member"
	kindList        schema.Kind = "list"
	kindCard        schema.Kind = "card"
	kindDescription schema.Kind = "description"
	kindComment     schema.Kind = "comment"
	kindItem        schema.Kind = "item"
	kindMovedCard   schema.Kind = "moved_card"
	kindRedaction   schema.Kind = "redaction"
	kindWorkspace   schema.Kind = "workspace"
	kindFieldValue  schema.Kind = "field_value"
	kindRule        schema.Kind = "rule"
	kindRuleFailure schema.Kind = "rule_failure"
	kindData        schema.Kind = "data"
	kindNamespace   schema.Kind = "namespace"
)

// parentOf returns the key of the record directly above key, or "" if there is none. The parts of
// a key alternate between a collection name and an id, and a parent's key ends in an id.
func parentOf(key string) string {
	if api.CardIDOf(key) == "" {
		return ""
	}
	parts := strings.Split(key, "/")
	if len(parts) == 5 && parts[2] == "data" {
		return api.CardKey(parts[1]) // A namespace is part of the key, and not a record under the card.
	}
	return strings.Join(parts[:(len(parts)-1)/2*2], "/")
}

// describe returns a name for the record at key, for use in error messages.
func describe(key string) string {
	switch what := schema.KindAt(key); {
	case what == kindBoard || what == kindWorkspace:
		return "the " + key
	case what == kindDescription:
		return fmt.Sprintf("the description of card %q", api.CardIDOf(key))
	case what == kindFieldValue:
		return fmt.Sprintf("the value of field %q on card %q", api.IDOf(key), api.CardIDOf(key))
	case what == kindData:
		return describeData(key)
	case what == "" || strings.Count(key, "/")%2 == 0:
		return fmt.Sprintf("record %q", key)
	default:
		return fmt.Sprintf("%s %q", strings.ReplaceAll(string(what), "_", " "), api.IDOf(key))
	}
}

func isKey(key string) bool {
	for part := range strings.SplitSeq(withoutDataNames(key), "/") {
		if !api.ValidID(part) {
			return false
		}
	}
	return len(key) <= maxKeyBytes
}

func checkIDs(ids ...string) error {
	for _, id := range ids {
		if !api.ValidID(id) {
			return invalid("%.80q is not an id: use 1 to 64 letters, digits, _ and -", id)
		}
	}
	return nil
}

func checkOptionalIDs(ids ...string) error {
	for _, id := range ids {
		if id != "" && !api.ValidID(id) {
			return checkIDs(id)
		}
	}
	return nil
}
