package runner_test

import (
	"fmt"
	"testing"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/testenv"
	"github.com/boardlog/boardlog/services"
)

// BenchmarkVerify checks every projection of boards that have about 250 commits each, mixed in the log.
func BenchmarkVerify(b *testing.B) {
	env := testenv.Log(b)
	uri, database := testenv.Mongo(b)
	engine := benchRunner(b, env, uri, database, services.Projectors()...)
	edits := newEditor(b, env.Log, *benchEvents/250)
	edits.write(*benchEvents)
	testenv.Background(b, engine.Run)
	awaitEnd(b, engine, edits)
	for b.Loop() {
		must(b, engine.Verify(b.Context(), &boardlogv1.VerifyRequest{}, func(step *boardlogv1.VerifyResponse) error {
			if step.GetFound() > 0 || step.GetDone() && step.GetEvents() != edits.written {
				return fmt.Errorf("verify reported %v", step)
			}
			return nil
		}))
	}
	b.ReportMetric(float64(b.N)*float64(edits.written)/b.Elapsed().Seconds(), "events/s")
}
