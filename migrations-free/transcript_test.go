package migrationsfree

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/boardlog/boardlog/internal/domain/board/boardtest"
	"github.com/boardlog/boardlog/internal/testenv/servertest"
)

var (
	transcriptUser  = regexp.MustCompile(`usr_\w+`)
	transcriptBoard = regexp.MustCompile(`"toBoardId": "`)
)

// playTranscript sends a transcript's requests to boards of their own. Transcripts also show refusals,
// so those are no failure here: TestFrozenSets reports whatever the sets still lack.
func (s site) playTranscript(t *testing.T, name string) {
	const prefix = "transcript-"
	script := servertest.Must(os.ReadFile(filepath.Join("..", "internal", "domain", "board", "testdata", filepath.Base(name))))
	users := map[string]*servertest.Client{}
	user := func(id string) *servertest.Client {
		if users[id] == nil {
			users[id] = s.NewUser(t, strings.TrimPrefix(id, "usr_"))
		}
		return users[id]
	}
	caller, boardID := "usr_ann", "main"
	for lines := range boardtest.TranscriptSteps(string(script)) {
		switch words := append(strings.Fields(lines[0]), ""); {
		case words[0] == "as":
			caller = "usr_" + words[1]
		case words[0] == "on":
			boardID = words[1]
		case words[0] == "in":
			boardID = "" // The requests that follow are a workspace's.
		case words[0] != "#" && boardID != "" && strings.Contains(lines[0], " {"):
			requestID, commands := boardtest.TranscriptRequest(lines)
			text := transcriptBoard.ReplaceAllString(strings.Join(commands, ","), "${0}"+prefix)
			text = transcriptUser.ReplaceAllStringFunc(text, func(id string) string { return user(id).UserID })
			request := servertest.Request(prefix+boardID, "%s", text)
			request.RequestId = requestID
			_, _ = user(caller).Board.Submit(t.Context(), request)
		}
	}
}
