//go:build release

package release

import (
	"strings"
	"testing"
)

func TestTheReleaseSeesAnInstantForAnAllDayDateAndMayChangeIt(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	session := func(b build, commands string, want ...string) {
		on := b.serve(t, dir, "--mongo", "memory")
		defer on.stop()
		b.cli(t, on)("submit", "days", commands)
		shown := b.cli(t, on)("show", "days", "--tz", "Pacific/Auckland")
		for _, text := range want {
			if !strings.Contains(shown, text) {
				t.Errorf("%s lacks %q:\n%s", b, text, shown)
			}
		}
		if b == present() && strings.Contains(shown, "23:59") {
			t.Errorf("an all-day date has a time:\n%s", shown)
		}
	}
	session(present(), `[{"createBoard":{"name":"Days","timeZone":"Pacific/Auckland"}}, {"createList":{"listId":"l","name":"L"}},
		{"createCard":{"cardId":"kept","listId":"l","title":"A","due":"2027-03-01"}},
		{"createCard":{"cardId":"moved","listId":"l","title":"B","due":"2027-04-01"}}]`)
	session(released(), `[{"updateCard":{"cardId":"kept","title":"Renamed"}}, {"updateCard":{"cardId":"moved","due":"2027-04-01T20:00:00Z"}}]`,
		"due 2027-03-01 23:59")
	session(present(), `{"createList":{"name":"More"}}`, "due 2027-03-01", "due 2027-04-02 09:00")
}
