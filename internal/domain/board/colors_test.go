package board_test

import (
	"fmt"
	"slices"
	"testing"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/board"
)

func TestRedactionKeepsOnlyPlainColors(t *testing.T) {
	for color, want := range map[string]string{
		"red": "red", "sky_dark": "sky_dark", "#0aF": "#0aF", "#00aaff": "#00aaff",
		"swordfish": "", "red_swordfish": "", "#0123456789ab": "", "red\nswordfish": "",
	} {
		w := started(t)
		w.must(t, ann, "main", fmt.Sprintf(`{"createLabel": {"labelId": "l", "color": %q}}`, color), `{"redact": {"key": "labels/l"}}`)
		if got := w.state("main").Get("labels/l").GetLabel().GetColor(); got != want {
			t.Errorf("%q became %q", color, got)
		}
	}
}

func TestARedactionOfTheFirstReleaseReachesColors(t *testing.T) {
	const kept, options = `{"key":"labels/l","label":{"color":"SECRET"}}`, `"options":[{"id":"o","color":"SECRET"}]`
	for name, stored := range map[string]struct{ create, key, blanked string }{
		"label": {
			create: `{"createLabel":{"labelId":"l","name":"Name","color":"SECRET"}}`, key: "labels/l", blanked: kept,
		},
		"label that the redaction did not change": {
			create: `{"createLabel":{"labelId":"l","color":"SECRET"}}`, key: "labels/l",
		},
		"field": {
			create: `{"createField":{"fieldId":"f","name":"Name","type":"FIELD_TYPE_CHOICE","options":[{"id":"o","name":"Name","color":"SECRET"}]}}`,
			key:    "fields/f", blanked: `{"key":"fields/f","field":{"type":"FIELD_TYPE_CHOICE","rank":"V",` + options + `}}`,
		},
	} {
		w := started(t)
		left := w.must(t, ann, "main", stored.create)[0].GetChanges()[0].GetAfter()
		add := func(eventType string, changes ...*boardlogv1.Change) {
			state := w.state("main")
			event := &boardlogv1.Event{Seq: state.Seq() + 1, Type: eventType, Time: timestamppb.New(w.now), Changes: changes}
			if err := state.Misfit(event); err != nil {
				t.Errorf("%s: %v", name, err)
			}
			w.keep("main", board.Outcome{Events: []*boardlogv1.Event{event}, State: state.Apply(event)})
		}
		note := &boardlogv1.Record_Redaction{Redaction: &boardlogv1.Redaction{Seq: w.state("main").Seq() + 1}}
		changes := []*boardlogv1.Change{put(&boardlogv1.Record{Key: api.RedactionKey(stored.key), Value: note})}
		if stored.blanked != "" {
			left = new(boardlogv1.Record)
			if err := protojson.Unmarshal([]byte(stored.blanked), left); err != nil {
				t.Fatal(err)
			}
			changes = append(changes, &boardlogv1.Change{Key: stored.key, Before: left, After: left})
		}
		add(api.EventRecordRedacted, changes...)
		requireNoSecret(t, name, w)

		now := w.state("main")
		snapshot := slices.Collect(now.From(""))
		snapshot[slices.IndexFunc(snapshot, func(e board.Entry) bool { return e.Record.GetKey() == stored.key })].Record = left
		requireSameRecords(t, name, now, board.Restore(slices.Values(snapshot), now.Seq(), now.Time()))

		// That release's next event starts from the record with its colour.
		add(api.EventLabelDeleted, &boardlogv1.Change{Key: stored.key, Before: left})
		if _, err := board.CheckHistory(w.replay("main")); err != nil {
			t.Errorf("%s: its export is refused: %v", name, err)
		}
	}
}

func TestAColorThatWasNotRedactedMustFit(t *testing.T) {
	w := started(t)
	w.must(t, ann, "main", `{"createLabel": {"labelId": "l"}}`)
	wrong := &boardlogv1.Record{Key: "labels/l", Value: &boardlogv1.Record_Label{Label: &boardlogv1.Label{Color: "other"}}}
	event := &boardlogv1.Event{Time: timestamppb.New(w.now), Changes: []*boardlogv1.Change{{Key: "labels/l", Before: wrong}}}
	if w.state("main").Misfit(event) == nil {
		t.Error("it fits")
	}
}
