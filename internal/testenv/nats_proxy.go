package testenv

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"strconv"
	"strings"
	"sync"
	"testing"
)

// Rewrite may change the subject and body of a message that a client sends to NATS.
type Rewrite func(subject, body string) (newSubject, newBody string)

// Proxy starts a proxy in front of the server, and returns its URL. The proxy calls rewrite on each message
// that a client publishes. Messages with headers are forwarded unchanged.
func (n *NATS) Proxy(t testing.TB, rewrite Rewrite) string {
	t.Helper()
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		t.Fatal(err)
	}
	port := n.options.Port
	var workers sync.WaitGroup
	t.Cleanup(func() {
		_ = listener.Close()
		workers.Wait()
	})
	workers.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			server, err := net.DialTCP("tcp", nil, &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: port})
			if err != nil {
				_ = client.Close()
				continue
			}
			workers.Go(func() {
				_, _ = io.Copy(client, server)
				_ = client.Close()
			})
			workers.Go(func() {
				forward(bufio.NewReader(client), server, rewrite)
				_ = server.Close()
			})
		}
	})
	return "nats://" + listener.Addr().String()
}

// forward copies the NATS protocol from a client to the server, applying rewrite, until either side closes.
func forward(from *bufio.Reader, to io.Writer, rewrite Rewrite) {
	for {
		line, err := from.ReadString('\n')
		if err != nil {
			return
		}
		if words := strings.Fields(line); len(words) > 2 && (words[0] == "PUB" || words[0] == "HPUB") {
			size, _ := strconv.Atoi(words[len(words)-1])
			payload := make([]byte, size+len("\r\n"))
			if _, err := io.ReadFull(from, payload); err != nil {
				return
			}
			body := string(payload[:size])
			if words[0] == "PUB" {
				words[1], body = rewrite(words[1], body)
			}
			line = fmt.Sprintf("%s %d\r\n%s\r\n", strings.Join(words[:len(words)-1], " "), len(body), body)
		}
		if _, err := io.WriteString(to, line); err != nil {
			return
		}
	}
}

// AskForNothing rewrites a request to read a message, so that NATS answers "no such message". NATS gives the
// same answer when it cannot read its files. isRead is false if the request is not such a read.
func AskForNothing(subject string) (newSubject, newBody string, isRead bool) {
	const body = `{"seq":9000000000000}`
	if rest, ok := strings.CutPrefix(subject, "$JS.API.DIRECT.GET."); ok {
		stream, _, _ := strings.Cut(rest, ".")
		return "$JS.API.DIRECT.GET." + stream, body, true
	}
	return subject, body, strings.HasPrefix(subject, "$JS.API.STREAM.MSG.GET.")
}
