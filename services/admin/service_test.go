package admin_test

import (
	"errors"
	"io"
	"testing"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/testenv"
	"github.com/boardlog/boardlog/internal/testenv/servertest"
)

// rebuild returns each projection's last report.
func rebuild(t *testing.T, caller *servertest.Client, name string) (map[string]*boardlogv1.RebuildResponse, error) {
	stream, err := caller.Admin.Rebuild(t.Context(), &boardlogv1.RebuildRequest{Projection: name})
	if err != nil {
		return nil, err
	}
	defer stream.Close()
	last := map[string]*boardlogv1.RebuildResponse{}
	for {
		report, err := stream.Receive()
		if errors.Is(err, io.EOF) {
			return last, nil
		}
		if err != nil {
			return nil, err
		}
		last[report.GetProjection()] = report
	}
}

func TestRebuildFromANodeThatHoldsNoLease(t *testing.T) {
	t.Parallel()
	first := servertest.Start(t, servertest.WithNATS(testenv.StartNATS(t).URL()), servertest.WithMongo())
	first.Operator.NewBoard(t, "b")
	position := first.Operator.AddCards(t, "b", 3).GetPosition()
	if _, err := rebuild(t, first.Operator, ""); err != nil {
		t.Fatal(err)
	}
	before := servertest.Must(first.Operator.Admin.ListProjections(t.Context(),
		&boardlogv1.ListProjectionsRequest{})).GetProjections()

	second := first.Another(t)
	reports := servertest.Must(rebuild(t, second.Operator, ""))
	after := servertest.Must(second.Operator.Admin.ListProjections(t.Context(),
		&boardlogv1.ListProjectionsRequest{})).GetProjections()
	if len(after) == 0 || len(reports) != len(after) {
		t.Fatalf("reports on %v, for %v", reports, after)
	}
	for i, projection := range after {
		report, live := reports[projection.GetName()], projection.GetLive()
		if !report.GetDone() || report.GetEvents() == 0 || report.GetCommitsDone() != report.GetCommitsTotal() ||
			live.GetId() != report.GetGeneration() || live.GetId() == before[i].GetLive().GetId() ||
			live.GetPosition() != position {
			t.Errorf("%v became %v, with the report %v", before[i], projection, report)
		}
	}
}

func TestRefusals(t *testing.T) {
	t.Parallel()
	server := servertest.Start(t)
	user := server.NewUser(t, "user")
	auditor := server.Operator.NewUser(t, "auditor", boardlogv1.ServerRole_SERVER_ROLE_AUDITOR)
	for _, caller := range []*servertest.Client{user, auditor} {
		_, err := rebuild(t, caller, "cards")
		servertest.Refused(t, err, refusal.Forbidden)
	}
	_, err := user.Admin.ListProjections(t.Context(), &boardlogv1.ListProjectionsRequest{})
	servertest.Refused(t, err, refusal.Forbidden)
	if listed, err := auditor.Admin.ListProjections(t.Context(),
		&boardlogv1.ListProjectionsRequest{}); len(listed.GetProjections()) == 0 {
		t.Fatalf("an auditor got %v, %v", listed, err)
	}
	_, err = rebuild(t, server.Operator, "crads")
	servertest.Refused(t, err, refusal.NotFound)
}
