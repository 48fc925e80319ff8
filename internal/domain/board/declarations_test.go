package board_test

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/board"
	"github.com/boardlog/boardlog/internal/domain/board/boardtest"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/domain/schema"
)

// These checks run on every request of every transcript, so a new command needs no other test.

func TestEveryCommandIsInATranscript(t *testing.T) {
	accepted := map[string]bool{}
	for _, path := range transcriptPaths(t) {
		maps.Copy(accepted, play(t, readFile(t, path)).accepted)
	}
	for _, kind := range boardtest.Kinds() {
		if !accepted[kind] {
			t.Errorf("no transcript in testdata has a %s that changes a board", kind)
		}
	}
}

// checkDeclarations fails unless a request did what its commands declare in the .proto files.
func (p *player) checkDeclarations(commands []*boardlogv1.Command, events []*boardlogv1.Event) {
	var declared []string
	for _, command := range commands {
		p.accepted[boardtest.KindOf(command)] = true
		declared = append(declared, schema.CommandOf(command).Emits...)
	}
	var keys []string
	for _, event := range events {
		if event.GetUndoesSeq() == 0 && event.GetType() != api.EventRanksRespread && !slices.Contains(declared, event.GetType()) {
			p.t.Errorf("event %d is a %s, which none of %v declares in `emits`", event.GetSeq(), event.GetType(), commands)
		}
		for _, change := range event.GetChanges() {
			keys = append(keys, change.GetKey())
		}
	}
	// A key ends in "/" if the command leaves the new record's id to the server.
	target := schema.TargetKey(commands[0])
	isTarget := func(key string) bool {
		return key == target || strings.HasSuffix(target, "/") && strings.HasPrefix(key, target)
	}
	if len(commands) == 1 && target != "" && !slices.ContainsFunc(keys, isTarget) {
		p.t.Errorf("%v declares the target %s, but changed %v", commands[0], target, keys)
	}
}

// checkRole fails unless a command is refused to a member whose role is just below the declared one.
func (p *player) checkRole(earlier *world, command *boardlogv1.Command) {
	declared := schema.CommandOf(command).Role
	if declared <= boardlogv1.Role_ROLE_VIEWER {
		return
	}
	lesser := board.Caller{ID: "usr_lesser"}
	member := &boardlogv1.Record_Member{Member: &boardlogv1.Member{Role: declared - 1}}
	earlier.inject(p.target, put(&boardlogv1.Record{Key: api.MemberKey(lesser.ID), Value: member}))
	earlier.isolated = false // The member is in no workspace.
	if _, err := earlier.submit(lesser, p.target, "", command); refusal.ReasonOf(err) != refusal.Forbidden {
		p.t.Errorf("%v from a %s gives %v", command, declared-1, err)
	}
}

// checkUndo fails if undoing the last request is accepted and leaves other records than were there before.
// It works on a copy, so the transcript goes on as if there had been no undo.
func (p *player) checkUndo(before *board.State, events []*boardlogv1.Event) {
	trial := p.clone()
	if _, err := trial.submit(p.caller, p.target, "", undoOf(events[0].GetSeq())); err != nil {
		return
	}
	for change := range board.Diff(before, trial.state(p.target), "") {
		if rule := change.GetBefore().GetRule(); rule != nil && rule.GetAuthorId() != p.caller.ID &&
			proto.Equal(change.GetAfter(), board.PausedIfRule(change.GetBefore())) {
			continue // Someone else's rule comes back paused.
		}
		p.t.Errorf("undoing event %d leaves %s as %v, want %v", events[0].GetSeq(), change.GetKey(), change.GetAfter(), change.GetBefore())
	}
}
