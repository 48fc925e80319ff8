// Package faults tests whole servers on a store that is unreadable, full, damaged or set up wrongly.
package faults

import (
	"io"
	"net/http"
	"strings"
	"testing"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/cli/remote"
	"github.com/boardlog/boardlog/internal/testenv"
	"github.com/boardlog/boardlog/internal/testenv/servertest"
	"github.com/boardlog/boardlog/services/backup"
)

func TestMain(m *testing.M) { testenv.Main(m) }

func must[T any](value T, err error) T { return servertest.Must(value, err) }

func backUp(t *testing.T, operator *servertest.Client, request *boardlogv1.BackupRequest, to io.Writer) (backup.Summary, error) {
	client := remote.Dial(remote.Connection{URL: operator.URL, Token: operator.Token})
	defer client.Close()
	file, err := client.Backup(t.Context(), request)
	if err != nil {
		return backup.Summary{}, err
	}
	defer file.Close()
	return backup.Check(io.TeeReader(file, to))
}

// verify returns the details of the differences found, one to a line.
func verify(t *testing.T, operator *servertest.Client, repair bool) (string, error) {
	stream, err := operator.Admin.Verify(t.Context(), &boardlogv1.VerifyRequest{Repair: repair})
	if err != nil {
		return "", err
	}
	defer stream.Close()
	var details strings.Builder
	for {
		step, err := stream.Receive()
		for _, difference := range step.GetDifferences() {
			details.WriteString(difference.GetDetail() + "\n")
		}
		if err != nil || step.GetDone() {
			return details.String(), err
		}
	}
}

func get(t *testing.T, user *servertest.Client, path string) (status int, body string) {
	response := must(user.HTTP.Do(must(http.NewRequestWithContext(t.Context(), http.MethodGet, user.URL+path, nil))))
	defer response.Body.Close()
	return response.StatusCode, string(must(io.ReadAll(response.Body)))
}
