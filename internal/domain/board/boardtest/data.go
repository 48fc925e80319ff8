package boardtest

import (
	"maps"
	"strings"

	"github.com/boardlog/boardlog/api"
)

// dataValue chooses a value for a placeholder of application data. $dataCard, $dataNamespace and $dataName, in that
// order, name a record that is on a card.
func (g *Generator) dataValue(name string, chosen map[string]string) any {
	existing := g.state.Get(api.DataKey(chosen["dataCard"], chosen["dataNamespace"], chosen["dataName"])).GetData().GetValue()
	switch name {
	case "namespace":
		return g.pick([]string{"time", "votes", "com.example"})
	case "dataKey":
		return g.pick([]string{"a", "b", "$c.d"})
	case "json":
		if g.oneIn(4) {
			return g.value("number", nil)
		}
		return map[string]any{"n": g.value("number", nil), g.pick(vocabulary): []any{g.value("text", nil), nil, map[string]any{"a/\x00": true}}}
	case "dataCard":
		return api.CardIDOf(g.pick(g.dataKeys(api.CardKey(""))))
	case "dataNamespace":
		return api.NamespaceOf(g.pick(g.dataKeys(api.DataPrefix(chosen["dataCard"]))))
	case "dataName":
		return api.IDOf(g.pick(g.dataKeys(api.DataKey(chosen["dataCard"], chosen["dataNamespace"], ""))))
	case "dataValue":
		return existing.AsInterface()
	case "editedData":
		edited := map[string]any{}
		maps.Copy(edited, existing.GetStructValue().AsMap())
		edited[g.pick(vocabulary)] = g.value("number", nil)
		return edited
	}
	panic("no such placeholder: " + name)
}

func (g *Generator) dataKeys(prefix string) (keys []string) {
	for record := range g.state.WithPrefix(prefix) {
		if record.GetData() != nil && strings.HasPrefix(record.GetKey(), api.CardKey("")) {
			keys = append(keys, record.GetKey())
		}
	}
	return keys
}
