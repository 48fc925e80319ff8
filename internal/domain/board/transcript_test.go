package board_test

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/board"
	"github.com/boardlog/boardlog/internal/domain/board/boardtest"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/domain/rule"
)

var rewrite = flag.Bool("update", false, "rewrite the transcripts in testdata with what the commands do now")

// TestTranscripts plays the files in testdata. Indented lines are the output of the line above.
//
//	[ID:] KIND JSON   a request of one command, with an optional request id
//	& KIND JSON       one more command in the same request
//	as NAME [ROLE]    who asks from now on, with an optional server role; ann at first
//	on ID, in ID      the board, or the workspace, that requests go to; board main at first
//	isolate           makes workspaces tenants from now on
//	clock TIME        sets the clock
//	show PREFIX       the records under a prefix
//	order             the lists and their cards
//	replay SEQ        an event as readers get it now
//	past SEQ PREFIX   show, at an earlier point
//	copy SEQ ID       copies the board as it was at a point
//	fire SEQ          runs the rules that an event sets off
func TestTranscripts(t *testing.T) {
	for _, path := range transcriptPaths(t) {
		t.Run(filepath.Base(path), func(t *testing.T) {
			want := readFile(t, path)
			got := play(t, want).out.String()
			if *rewrite {
				if err := os.WriteFile(path, []byte(got), 0o600); err != nil {
					t.Fatal(err)
				}
				return
			}
			gotLines := append(strings.Split(got, "\n"), "(the end)")
			for i, line := range append(strings.Split(want, "\n"), "(the end)") {
				if gotLines[i] != line {
					t.Fatalf("%s:%d:\n got %s\nwant %s\nIf that is right, run with -update and read the diff.", path, i+1, gotLines[i], line)
				}
			}
		})
	}
}

func transcriptPaths(t *testing.T) []string {
	paths, err := filepath.Glob("testdata/*.txt")
	if err != nil || len(paths) == 0 {
		t.Fatalf("no transcripts: %v", err)
	}
	return paths
}

func readFile(t *testing.T, path string) string {
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

type player struct {
	*world
	t           *testing.T
	out         strings.Builder
	caller      board.Caller
	target      string
	inWorkspace bool
	// accepted holds the kinds of command that were in a request which changed a board.
	accepted map[string]bool
}

func play(t *testing.T, script string) *player {
	p := &player{world: newWorld(), t: t, caller: ann, target: "main", accepted: map[string]bool{}}
	for lines := range boardtest.TranscriptSteps(script) {
		p.out.WriteString(strings.Join(lines, "\n") + "\n")
		if lines[0] != "" && lines[0][0] != '#' {
			p.do(lines)
		}
	}
	for boardID, log := range p.logs {
		if _, err := board.CheckHistory(log); err != nil {
			t.Errorf("board %s: %v", boardID, err)
		}
	}
	return p
}

func (p *player) printf(format string, args ...any) { fmt.Fprintf(&p.out, "  "+format+"\n", args...) }

func (p *player) check(err error) {
	if err != nil {
		p.t.Fatal(err)
	}
}

func (p *player) do(lines []string) {
	words := append(strings.Fields(lines[0]), "", "")
	seq, _ := strconv.Atoi(words[1])
	past := func() *board.State {
		return p.state(p.target).BlankPast(board.Empty().Apply(p.logs[p.target][:seq]...))
	}
	switch words[0] {
	case "as":
		p.caller = board.Caller{ID: "usr_" + words[1], Role: boardlogv1.ServerRole(boardlogv1.ServerRole_value["SERVER_ROLE_"+strings.ToUpper(words[2])])}
	case "on", "in":
		p.target, p.inWorkspace = words[1], words[0] == "in"
	case "isolate":
		p.isolated = true
	case "clock":
		p.check(p.now.UnmarshalText([]byte(words[1])))
	case "show":
		p.show(p.state(p.target), words[1])
	case "past":
		p.show(past(), words[2])
	case "order":
		p.order(p.state(p.target))
	case "replay":
		p.report("", p.replay(p.target)[seq-1:seq])
	case "fire":
		p.fire(p.logs[p.target][seq-1])
	case "copy":
		outcome, err := board.Copy(past(), p.request(p.caller, words[2], ""), "", "")
		p.keep(words[2], outcome)
		p.answer(board.Decision{Outcome: outcome}, err)
	default:
		p.answer(p.send(lines))
	}
}

func (p *player) fire(trigger *boardlogv1.Event) {
	then := board.Empty().Apply(p.logs[p.target][:trigger.GetSeq()-1]...)
	for _, firing := range rule.SetOf(p.target, then).OnEvent(trigger) {
		request := p.request(board.Caller{ID: firing.AuthorID}, p.target, "")
		for _, otherID := range board.NeedsOf(firing.Commands).OtherBoards {
			request.Other = board.Other{ID: otherID, State: p.state(otherID)}
		}
		decision, err := board.DecideRun(p.state(p.target), request, firing.Run)
		p.keep(p.target, decision.Outcome)
		p.keep(request.Other.ID, decision.Other)
		p.answer(decision, err)
	}
}

func (p *player) send(lines []string) (board.Decision, error) {
	requestID, objects := boardtest.TranscriptRequest(lines)
	if !p.inWorkspace {
		before, commands := p.state(p.target), boardtest.Parse(objects...)
		earlier := p.clone()
		decision, err := p.submit(p.caller, p.target, requestID, commands...)
		if len(decision.Events) > 0 {
			p.checkRole(earlier, commands[0])
			p.checkDeclarations(commands, decision.Events)
			p.checkUndo(before, decision.Events)
		}
		return decision, err
	}
	commands := make([]*boardlogv1.WorkspaceCommand, len(objects))
	for i, object := range objects {
		commands[i] = new(boardlogv1.WorkspaceCommand)
		p.check(protojson.Unmarshal([]byte(object), commands[i]))
	}
	outcome, err := board.DecideWorkspace(cmp.Or(p.workspaces[p.target], board.Empty()), p.request(p.caller, p.target, requestID), commands)
	if err == nil {
		p.workspaces[p.target] = outcome.State
	}
	return board.Decision{Outcome: outcome}, err
}

func (p *player) answer(decision board.Decision, err error) {
	if refused, ok := errors.AsType[*refusal.Error](err); ok {
		detail := refused.Detail
		p.printf("%s at %d: %s", strings.TrimPrefix(detail.GetReason().String(), "REASON_"), detail.GetCommandIndex(), refused.Message)
		for _, clash := range detail.GetConflicts() {
			p.printf("  %s %s: base %q, current %q, proposed %q", clash.GetKey(), clash.GetField(), clash.GetBase(), clash.GetCurrent(), clash.GetProposed())
		}
		return
	}
	p.check(err)
	if len(decision.Events) == 0 {
		p.printf("no change")
	}
	p.report("", decision.Events)
	p.report("there: ", decision.Other.Events)
}

func (p *player) report(prefix string, events []*boardlogv1.Event) {
	for _, event := range events {
		line := fmt.Sprintf("%s%d %s", prefix, event.GetSeq(), event.GetType())
		if card := event.GetCard(); card != nil {
			line += fmt.Sprintf(" %q in %q", card.GetTitle(), card.GetListName())
			if card.GetFromListId() != "" {
				line += fmt.Sprintf(" from %q", card.GetFromListName())
			}
		}
		if event.GetUndoesSeq() != 0 {
			line += fmt.Sprintf(", undoes %d", event.GetUndoesSeq())
		}
		if cause := event.GetCause(); cause != nil {
			line += fmt.Sprintf(", by rule %s as %q after %d", cause.GetRuleId(), event.GetActorId(), cause.GetSeq())
		}
		if half := event.GetOtherHalf(); half != nil {
			line += fmt.Sprintf(", with %s %d", half.GetBoardId(), half.GetSeq())
		}
		if event.GetUtcOffsetSeconds() != 0 {
			line += ", at " + event.GetTime().AsTime().In(time.FixedZone("", int(event.GetUtcOffsetSeconds()))).Format(time.RFC3339)
		}
		p.printf("%s", line)
		for _, change := range event.GetChanges() {
			p.printf("  %s", p.change(change))
		}
	}
}

func (p *player) change(change *boardlogv1.Change) string {
	switch {
	case change.GetAfter() == nil:
		return "- " + change.GetKey()
	case change.GetBefore() == nil:
		return "+ " + p.record(change.GetAfter())
	}
	before, after := p.fields(change.GetBefore()), p.fields(change.GetAfter())
	line := "~ " + change.GetKey()
	names := slices.Concat(slices.Collect(maps.Keys(before)), slices.Collect(maps.Keys(after)))
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		if before[name] != after[name] {
			line += fmt.Sprintf(" %s: %s -> %s", name, cmp.Or(before[name], "none"), cmp.Or(after[name], "none"))
		}
	}
	return line
}

func (p *player) record(record *boardlogv1.Record) string {
	line, fields := record.GetKey(), p.fields(record)
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		if name != "createdAt" {
			line += " " + name + "=" + fields[name]
		}
	}
	return line
}

// fields returns a record's content as JSON values, by name.
func (p *player) fields(record *boardlogv1.Record) map[string]string {
	record = proto.CloneOf(record)
	record.Key = ""
	encoded, err := protojson.Marshal(record)
	p.check(err)
	var kinds map[string]map[string]json.RawMessage
	p.check(json.Unmarshal(encoded, &kinds))
	fields := map[string]string{}
	for _, content := range kinds {
		for name, value := range content {
			var compact bytes.Buffer
			p.check(json.Compact(&compact, value))
			fields[name] = compact.String()
		}
	}
	return fields
}

func (p *player) show(state *board.State, prefix string) {
	for record := range state.WithPrefix(prefix) {
		p.printf("%s", p.record(record))
	}
}

func (p *player) order(state *board.State) {
	for list := range state.Lists() {
		listID := api.IDOf(list.GetKey())
		p.printf("%s: %v", listID, cardIDs(state, listID))
	}
}

func cardIDs(state *board.State, listID string) []string {
	var ids []string
	for card := range state.Cards(listID) {
		ids = append(ids, api.IDOf(card.GetKey()))
	}
	return ids
}
