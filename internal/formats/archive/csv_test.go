package archive_test

import (
	"bytes"
	"encoding/csv"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/boardlog/boardlog/internal/formats/archive"
	"github.com/boardlog/boardlog/internal/formats/trello"
)

// garden returns the CSV of the Trello sample, with some of its text replaced.
func garden(t *testing.T, replacements ...string) string {
	t.Helper()
	file, err := os.ReadFile("../trello/testdata/garden.json")
	if err != nil {
		t.Fatal(err)
	}
	inBerlin := target
	inBerlin.TimeZone = "Europe/Berlin"
	result, err := trello.Convert([]byte(strings.NewReplacer(replacements...).Replace(string(file))), inBerlin)
	if err != nil {
		t.Fatal(err)
	}
	people := map[string]string{}
	for _, person := range result.People {
		people[person.GetId()] = person.GetName()
	}
	var out bytes.Buffer
	if err := archive.WriteCSV(&out, result.State, func([]string) (map[string]string, error) { return people, nil }); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func TestCSVHasARowForEachCardInOrder(t *testing.T) {
	got := garden(t)
	want := "\uFEFF" + strings.ReplaceAll(`Card ID,Title,List,Description,Labels,Assignees,Start,Due,Done,Archived,List archived,Items done,Items,Comments,Attachments,Created,Created by,Field: Cost,Field: Bed,Field: Sown,Field: Organic,Field: Variety
65e1c000bbbbbbbbbbbbbbbb,Dig,Doing,,,,,,false,false,false,0,0,0,,2024-03-01T12:46:08+01:00,,,,,false,
65e1c001bbbbbbbbbbbbbbbb,Weed,Doing,,,,,,false,false,false,0,0,0,,2024-03-01T12:46:09+01:00,,,,,false,
beans,Sow runner beans,Done,"Two rows.
Water well.",Urgent,second,,2024-03-09T13:00:00+01:00,true,false,false,1,1,1,https://example.com/plan,2024-03-02T11:00:00+01:00,First Gardener,-3.5,South,2024-03-05T09:00:00+01:00,true,Scarlet
65e1c002bbbbbbbbbbbbbbbb,Harvest,Last year,,,,,,false,false,true,0,0,0,,2024-03-01T12:46:10+01:00,,,,,false,
`, "\n", "\r\n")
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestNoCellIsAFormula(t *testing.T) {
	texts := []string{"Sow runner beans", "Done", `Two rows.\nWater well.`, "Urgent", "second", "First Gardener", "South", "Scarlet"}
	for _, start := range []string{"=", "+", "-", "@", "  =", `\t=`, `\r\n=`, `\u0001=`, `\u00a0=`, `\u200b =`, `\ufeff=`, "＝"} {
		var replacements []string
		for _, text := range texts {
			replacements = append(replacements, `"`+text+`"`, `"`+start+`SUM(1,\"2\")"`)
		}
		file := garden(t, replacements...)
		rows, err := csv.NewReader(strings.NewReader(file)).ReadAll()
		if err != nil {
			t.Fatal(err)
		}
		guarded := 0
		for _, cell := range rows[3] {
			if strings.HasPrefix(cell, "'") && strings.HasSuffix(cell, `SUM(1,"2")`) {
				guarded++
			}
		}
		if guarded != len(texts) {
			t.Errorf("%s: %d of %d cells are guarded in %q", start, guarded, len(texts), rows[3])
		}
	}
}
