//go:build unix

package main

import (
	"strings"
	"testing"

	"github.com/boardlog/boardlog/internal/domain/limits"
	"github.com/boardlog/boardlog/internal/testenv/servertest"
)

func TestExportWarnsOfWhatImportWillRefuse(t *testing.T) {
	before := limits.ExportEventBytes.Max
	limits.ExportEventBytes.Max = 100
	t.Cleanup(func() { limits.ExportEventBytes.Max = before })
	server := servertest.Start(t)
	server.Operator.NewBoard(t, "b")
	env := map[string]string{"BOARDLOG_URL": server.URL, "BOARDLOG_TOKEN": server.Operator.Token}
	boardlog := func(input string, args ...string) (code int, stdout, stderr string) {
		var out, errs strings.Builder
		code = run(t.Context(), args, process{strings.NewReader(input), &out, &errs, func(name string) string { return env[name] }})
		return code, out.String(), errs.String()
	}
	const cause = "too many bytes of events in an export"

	code, file, warning := boardlog("", "export", "b")
	if code != 0 || !strings.Contains(file, `"eventCount"`) || !strings.Contains(warning, "too large to import: "+cause) {
		t.Errorf("export gave %d, %q and %q", code, file, warning)
	}
	if _, report, _ := boardlog("", "export", "b", t.TempDir()+"/b.json", "--json"); !strings.Contains(report, `"warning":`) {
		t.Errorf("--json gave %s", report)
	}
	if code, _, refused := boardlog(file, "import", "board", "-"); code != exitFailure || !strings.Contains(refused, cause) {
		t.Errorf("import gave %d and %q", code, refused)
	}
}
