package e2e

import (
	"io"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/boardlog/boardlog/internal/testenv"
	"github.com/boardlog/boardlog/internal/testenv/servertest"
)

func contentOf(path string) string { return string(servertest.Must(os.ReadFile(path))) }

func TestTheDashboardAndAlertsNameOnlyMetricsThatExist(t *testing.T) {
	t.Parallel()
	operator := servertest.Start(t).Operator
	operator.NewBoard(t, "b")
	var exported string
	testenv.Eventually(t, "the projections have their gauges", func() bool {
		response := servertest.Must(operator.HTTP.Get(operator.URL + "/metrics"))
		defer response.Body.Close()
		exported = string(servertest.Must(io.ReadAll(response.Body)))
		return regexp.MustCompile(`(?m)^boardlog_projection_available\S* 1$`).MatchString(exported)
	})
	for _, file := range []string{"alerts.yml", "dashboard.json"} {
		uses := regexp.MustCompile(`((?:boardlog|process)_\w+)(?:\{(\w+))?`).FindAllStringSubmatch(contentOf("../docker/monitoring/"+file), -1)
		if len(uses) == 0 {
			t.Errorf("%s names no metric", file)
		}
		for _, use := range uses {
			series := `(?m)^` + use[1] + `[{ ]`
			if label := use[2]; label != "" && label != "job" {
				series += `.*\b` + label + `=`
			}
			if !regexp.MustCompile(series).MatchString(exported) {
				t.Errorf("%s names %s, which no server exports", file, use[0])
			}
		}
	}
}

func TestTheManualSaysWhatToDoAboutEachAlert(t *testing.T) {
	manual := contentOf("../docs/guides/incident.md")
	for _, after := range strings.Split(contentOf("../docker/monitoring/alerts.yml"), "- alert: ")[1:] {
		if name, _, _ := strings.Cut(after, "\n"); !strings.Contains(manual, "| `"+name+"` |") {
			t.Errorf("the manual lacks %s", name)
		}
	}
}
