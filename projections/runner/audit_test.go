package runner

import (
	"context"
	"errors"
	"testing"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/testenv"
)

// verify returns the differences that a check reports, also if it fails.
func (n *node) verify(request *boardlogv1.VerifyRequest) (found []*boardlogv1.Difference, err error) {
	ctx, cancel := context.WithTimeout(n.w.t.Context(), testenv.Patience)
	defer cancel()
	err = n.Verify(ctx, request, func(report *boardlogv1.VerifyResponse) error {
		found = append(found, report.GetDifferences()...)
		return nil
	})
	return found, err
}

func TestVerifyOfTheWholeInstallRunsTheAudits(t *testing.T) {
	t.Parallel()
	w := newWorld(t, testenv.Log(t))
	w.put("b", "c", "title")
	n := w.start(titles{})
	var failure error
	n.config.Audits = []Audit{{Name: "users", Run: func(context.Context, bool) ([]string, error) {
		return []string{"a record is lost"}, failure
	}}}

	found, err := n.verify(&boardlogv1.VerifyRequest{Repair: true})
	if err != nil || len(found) != 1 || found[0].GetId() != "users" || !found[0].GetRepaired() {
		t.Errorf("the whole install gives %v, %v", found, err)
	}
	if found, err := n.verify(&boardlogv1.VerifyRequest{BoardId: "b"}); err != nil || len(found) > 0 {
		t.Errorf("one board gives %v, %v", found, err)
	}
	failure = errors.New("the users cannot be read")
	if _, err := n.verify(&boardlogv1.VerifyRequest{}); !errors.Is(err, failure) {
		t.Errorf("an audit that fails gives %v", err)
	}
}
