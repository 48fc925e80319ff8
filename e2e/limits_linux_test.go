package e2e

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/testenv"
	"github.com/boardlog/boardlog/internal/testenv/servertest"
)

// limit lowers one of the process's limits, and returns what puts it back.
func (p *process) limit(resource int, to uint64) (lift func()) {
	var old unix.Rlimit
	servertest.Must(0, unix.Prlimit(p.command.Process.Pid, resource, nil, &old))
	servertest.Must(0, unix.Prlimit(p.command.Process.Pid, resource, &unix.Rlimit{Cur: to, Max: old.Max}, nil))
	return func() { servertest.Must(0, unix.Prlimit(p.command.Process.Pid, resource, &old, nil)) }
}

// awaitReadiness returns what /readyz says once it has a status.
func (p *process) awaitReadiness(status int) (body string) {
	testenv.Eventually(p.t, fmt.Sprint("/readyz answers ", status), func() bool {
		response := servertest.Must(p.operator.HTTP.Do(servertest.Must(http.NewRequestWithContext(p.t.Context(), http.MethodGet, p.operator.URL+"/readyz", nil))))
		defer response.Body.Close()
		body = string(servertest.Must(io.ReadAll(response.Body)))
		return response.StatusCode == status
	})
	return body
}

const addCard = `{"createCard":{"listId":"todo","title":"A card","description":%q}}`

func TestWritesResumeByThemselvesAfterTheDiskHasFailedOne(t *testing.T) {
	t.Parallel()
	p := serve(t, "--mongo", "memory")
	p.operator.NewBoard(t, "b")
	p.operator.Do(t, "b", addCard, strings.Repeat("x", 20_000))

	lift := p.limit(unix.RLIMIT_FSIZE, 10_000)
	_, err := p.operator.Try(t, "b", addCard, "This is refused.")
	servertest.Refused(t, err, refusal.Unavailable)
	if why := p.awaitReadiness(http.StatusServiceUnavailable); !strings.Contains(why, "disk has failed a write") {
		t.Errorf("readiness says %q", why)
	}
	if events := p.operator.History(t, "b", ""); len(events) != 4 {
		t.Errorf("%d events can be read meanwhile", len(events))
	}

	lift()
	p.awaitReadiness(http.StatusOK)
	p.operator.Do(t, "b", addCard, "This is stored.")
	p.kill()
	p.start()
	if events := p.operator.History(t, "b", ""); len(events) != 5 {
		t.Errorf("%d events are stored", len(events))
	}
}

func TestIdleConnectionsLeaveDescriptorsForTheStore(t *testing.T) {
	t.Parallel()
	const descriptors = 200
	p := serve(t, "--mongo", "memory")
	p.operator.NewBoard(t, "b") // Its connection stays open.
	p.limit(unix.RLIMIT_NOFILE, descriptors)
	ctx, cancel := context.WithTimeout(t.Context(), testenv.Patience)
	defer cancel()
	for range descriptors {
		conn := servertest.Must(new(net.Dialer).DialContext(ctx, "tcp", strings.TrimPrefix(p.operator.URL, "http://")))
		defer conn.Close()
	}
	testenv.Eventually(t, "the server has accepted many of them", func() bool {
		return len(servertest.Must(os.ReadDir(fmt.Sprintf("/proc/%d/fd", p.command.Process.Pid)))) > descriptors/3
	})

	// These fill a block, so NATS must open another.
	commands := strings.TrimSuffix(strings.Repeat(fmt.Sprintf(addCard, strings.Repeat("x", 60_000))+",", 15), ",")
	for range 10 {
		p.operator.Do(t, "b", "%s", commands)
	}
}
