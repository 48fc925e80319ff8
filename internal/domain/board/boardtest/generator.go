package boardtest

import (
	"cmp"
	"encoding/json"
	"fmt"
	"iter"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/board"
)

// Generator makes random commands. The same seed, settings and states give the same commands. Most
// commands are accepted if a board admin sends them, and some are refused, as in real use. A
// Generator is not safe for concurrent use.
type Generator struct {
	// Users are the user ids for commands that assign cards or change members. If it is empty, no such
	// commands are generated.
	Users []string
	// Other is a board to move cards to. If it is unset, no moves between boards are generated.
	Other board.Other
	// Files are the ids of files to attach. If it is empty, only links are attached.
	Files []string
	// Without holds kinds of command to leave out, by JSON name, such as "redact".
	Without []string
	// Only, unless it is empty, holds the only kinds of command to make. One of them must always be possible.
	Only []string

	random *rand.Rand
	seed   uint64
	made   int
	state  *board.State
}

// NewGenerator returns a generator. Generators with different seeds never choose the same new id.
func NewGenerator(seed uint64) *Generator {
	return &Generator{random: rand.New(rand.NewPCG(seed, 0)), seed: seed} // Tests must be repeatable.
}

// Commands returns the commands of one request: usually one, and at most four.
func (g *Generator) Commands(state *board.State) []*boardlogv1.Command {
	commands := []*boardlogv1.Command{g.Command(state)}
	for len(commands) < 4 && g.oneIn(4) {
		commands = append(commands, g.Command(state))
	}
	return commands
}

// Command returns a well-formed command for a board that exists.
func (g *Generator) Command(state *board.State) *boardlogv1.Command {
	g.state = state
	for {
		recipe := recipes[g.random.IntN(len(recipes))]
		wanted := len(g.Only) == 0 || slices.Contains(g.Only, recipe.kind)
		if !wanted || slices.Contains(g.Without, recipe.kind) || g.random.IntN(maxWeight) >= recipe.weight {
			continue
		}
		if body, ok := g.fill(recipe.bodies[g.random.IntN(len(recipe.bodies))]); ok {
			return Parse(fmt.Sprintf(`{%q: {%s}}`, recipe.kind, body))[0]
		}
	}
}

func (g *Generator) oneIn(n int) bool { return g.random.IntN(n) == 0 }

var placeholder = regexp.MustCompile(`\$[a-zA-Z]+`)

// fill replaces each placeholder in body with a JSON value. It returns false if a placeholder has
// no possible value, such as $card on a board without cards.
func (g *Generator) fill(body string) (string, bool) {
	chosen, ok := map[string]string{}, true
	body = placeholder.ReplaceAllStringFunc(body, func(name string) string {
		value := g.value(name[1:], chosen)
		id, isText := value.(string)
		if chosen[name[1:]] == "" {
			chosen[name[1:]] = id
		}
		encoded, err := json.Marshal(value)
		ok = ok && err == nil && (!isText || id != "")
		return string(encoded)
	})
	return body, ok
}

// value chooses a value for the named placeholder. chosen holds the first value of each earlier placeholder.
func (g *Generator) value(name string, chosen map[string]string) any {
	cardID := chosen["card"]
	switch name {
	case "new":
		g.made++
		return fmt.Sprintf("g%d-%d", g.seed, g.made)
	case "name":
		return g.pick(vocabulary)
	case "text":
		return g.pick(vocabulary) + " " + g.pick(vocabulary) + "."
	case "flag":
		return g.oneIn(2)
	case "rarely":
		return g.oneIn(5)
	case "number":
		return g.random.IntN(8)
	case "date":
		return time.Date(2026, 1, 1, g.random.IntN(365*24), 0, 0, 0, time.UTC)
	case "zone":
		return g.pick([]string{"UTC", "America/New_York", "Asia/Kathmandu"})
	case "role":
		return boardlogv1.Role(1 + g.random.Int32N(4)).String()
	case "user":
		return g.pick(g.Users)
	case "file":
		return g.pick(g.Files)
	case "seq":
		return g.state.Seq() - g.random.Uint64N(min(g.state.Seq(), 12))
	case "key":
		return g.pick(slices.Concat(keysAt(g.state, api.ListKey("")), keysOf(g.state.WithPrefix(api.CardKey("")))))
	case "list", "label", "field", "card":
		return g.pickID(g.state, name+"s/")
	case "checklist", "comment", "attachment":
		return g.pickID(g.state, api.CardKey(cardID)+"/"+name+"s/")
	case "item":
		return g.pickID(g.state, api.ItemKey(cardID, chosen["checklist"], ""))
	case "cardLabel":
		return g.pick(g.state.Get(api.CardKey(cardID)).GetCard().GetLabelIds())
	case "title":
		return g.state.Get(api.CardKey(cardID)).GetCard().GetTitle()
	case "description":
		return g.state.Get(api.DescriptionKey(cardID)).GetDescription().GetText()
	case "longerDescription":
		return chosen["description"] + " " + g.pick(vocabulary) + "."
	case "value":
		return g.fieldValue(g.state.Get(api.FieldKey(chosen["field"])).GetField())
	case "otherBoard":
		return g.Other.ID
	case "otherList":
		return g.pickID(cmp.Or(g.Other.State, board.Empty()), api.ListKey(""))
	}
	return g.dataValue(name, chosen)
}

func (g *Generator) fieldValue(field *boardlogv1.Field) map[string]any {
	switch field.GetType() {
	case boardlogv1.FieldType_FIELD_TYPE_NUMBER:
		return map[string]any{"number": g.value("number", nil)}
	case boardlogv1.FieldType_FIELD_TYPE_DATE:
		return map[string]any{"date": g.value("date", nil)}
	case boardlogv1.FieldType_FIELD_TYPE_CHECKBOX:
		return map[string]any{"checked": g.value("flag", nil)}
	default:
		if options := field.GetOptions(); len(options) > 0 {
			return map[string]any{"optionId": options[g.random.IntN(len(options))].GetId()}
		}
		return map[string]any{"text": g.value("text", nil)}
	}
}

func (g *Generator) pick(choices []string) string {
	if len(choices) == 0 {
		return ""
	}
	return choices[g.random.IntN(len(choices))]
}

func (g *Generator) pickID(state *board.State, prefix string) string {
	return api.IDOf(g.pick(keysAt(state, prefix)))
}

// keysAt returns the keys that consist of prefix and one id, without the keys nested under them.
func keysAt(state *board.State, prefix string) []string {
	return slices.DeleteFunc(keysOf(state.WithPrefix(prefix)), func(key string) bool { return strings.Contains(key[len(prefix):], "/") })
}

func keysOf(records iter.Seq[*boardlogv1.Record]) []string {
	var keys []string
	for record := range records {
		keys = append(keys, record.GetKey())
	}
	return keys
}
