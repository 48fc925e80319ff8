package terminal

import (
	"cmp"
	"fmt"
	"strings"

	"google.golang.org/protobuf/types/known/structpb"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/appdata"
	"github.com/boardlog/boardlog/internal/domain/board"
)

// maxDataFields is the most fields of one value that a sentence or a diff lists.
const maxDataFields = 20

// redactedValue stands for the value of a record that has none. Only redaction leaves such a record.
const redactedValue = "(redacted)"

// ApplicationData lists a board's declared namespaces, its own data, and then the data of each card. Values are not
// shortened.
func ApplicationData(state *board.State, names Names) string {
	names.Record = state.Get
	var text strings.Builder
	heading := ""
	add := func(under, line string) {
		if under != heading {
			heading = under
			fmt.Fprintf(&text, "\n%s\n", heading)
		}
		fmt.Fprintf(&text, "  %s\n", Clean(line))
	}
	for record := range state.WithPrefix(api.NamespaceKey("")) {
		add("Namespaces", api.IDOf(record.GetKey())+": "+declaration(record.GetNamespace()))
	}
	for _, prefix := range []string{api.DataPrefix(""), api.CardKey("")} {
		for record := range state.WithPrefix(prefix) {
			data, under := record.GetData(), "Data on the board"
			if data == nil {
				continue
			}
			if cardID := api.CardIDOf(record.GetKey()); cardID != "" {
				under = fmt.Sprintf(`Data on "%s" (%s)`, names.name(api.CardKey(cardID)), cardID)
			}
			value := cmp.Or(appdata.Text(data.GetValue()), redactedValue)
			add(under, fmt.Sprintf("%s = %s, by %s", dataName(record.GetKey()), value, names.Person(data.GetAuthorId())))
		}
	}
	return cmp.Or(text.String(), "\nIt has no application data.\n")
}

func declaration(declared *boardlogv1.Namespace) string {
	parts := []string{"needs the " + Word(declared.GetRole()) + " role"}
	if declared.GetAuthorOnly() {
		parts = append(parts, "only its author may change a record")
	}
	if declared.GetOnePerUser() {
		parts = append(parts, "one record for each user")
	}
	if declared.GetSchema() != nil {
		parts = append(parts, "schema "+appdata.Text(declared.GetSchema()))
	}
	return strings.Join(parts, "; ")
}

func dataName(key string) string { return api.NamespaceOf(key) + "/" + api.IDOf(key) }

// jsonValue shows a value as JSON, shortened if it is long.
func jsonValue(value *structpb.Value) string {
	return Fit(cmp.Or(appdata.Text(value), none), quoteWidth)
}

// dataValue shows a record's whole value.
func dataValue(data *boardlogv1.Data) string {
	return Fit(cmp.Or(appdata.Text(data.GetValue()), redactedValue), quoteWidth)
}

// dataChanges returns the top-level fields that differ between two objects, or else the whole value.
func dataChanges(before, after *structpb.Value) []fieldChange {
	if before.GetStructValue() == nil || after.GetStructValue() == nil {
		return []fieldChange{{"value", jsonValue(before), jsonValue(after)}}
	}
	var changes []fieldChange
	names := appdata.ChangedFields(before, after)
	for _, name := range names[:min(len(names), maxDataFields)] {
		was, is := before.GetStructValue().GetFields()[name], after.GetStructValue().GetFields()[name]
		changes = append(changes, fieldChange{Quote(name), jsonValue(was), jsonValue(is)})
	}
	if more := len(names) - len(changes); more > 0 {
		changes = append(changes, fieldChange{Count(more, "more field"), "…", "…"})
	}
	return changes
}
