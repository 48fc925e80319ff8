package runner

import (
	"bytes"
	"log/slog"
	"strings"
	"testing"

	"github.com/boardlog/boardlog/internal/testenv"
)

func TestOnlyARebuildIsLoggedAndNotAShortFirstFill(t *testing.T) {
	t.Parallel()
	w := newWorld(t, testenv.Log(t))
	w.put("b", "c", "A title")
	var logged bytes.Buffer
	n := w.start(titles{}, func(p *projection) { p.logger = slog.New(slog.NewTextHandler(&logged, nil)) })
	n.agrees()
	rebuilt := n.rebuild().GetGeneration()
	n.stop()

	if text := logged.String(); strings.Count(text, "\n") != 2 || strings.Count(text, rebuilt) != 2 {
		t.Fatalf("want the start and the switch of %s alone, got:\n%s", rebuilt, text)
	}
}
