package e2e

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/boardlog/boardlog/internal/testenv/servertest"
)

// The linter sees only a package's own imports.
func TestTheDomainModelAndTheSDKPullInNoServerParts(t *testing.T) {
	t.Parallel()
	serverParts := []string{"github.com/prometheus/", "go.opentelemetry.io/", "github.com/nats-io/", "go.mongodb.org/"}
	for dir, banned := range map[string][]string{
		"../internal/domain/board": append([]string{"net/http", "os/exec"}, serverParts...),
		"../client":                serverParts,
	} {
		for imported := range strings.Lines(string(servertest.Must(exec.Command("go", "list", "-deps", dir).Output()))) {
			for _, prefix := range banned {
				if strings.HasPrefix(imported, prefix) {
					t.Errorf("%s depends on %s", dir, strings.TrimSpace(imported))
				}
			}
		}
	}
}
