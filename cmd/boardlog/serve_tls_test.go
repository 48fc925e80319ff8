//go:build unix

package main

import (
	"bytes"
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"connectrpc.com/connect/v2/connecthttp"
	"github.com/coder/websocket"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/cli/remote"
	"github.com/boardlog/boardlog/internal/testenv"
	"github.com/boardlog/boardlog/internal/testenv/servertest"
)

// certify writes a new certificate for boards.example and its key. It returns what makes
// transports that trust only that one.
func certify(t *testing.T, certFile, keyFile string) (trusting func() *http.Transport) {
	public, private, _ := ed25519.GenerateKey(nil)
	template := &x509.Certificate{DNSNames: []string{"boards.example"}, NotAfter: time.Now().Add(time.Hour)}
	encoded := servertest.Must(x509.CreateCertificate(rand.Reader, template, template, public, private))
	for file, block := range map[string]*pem.Block{
		certFile: {Type: "CERTIFICATE", Bytes: encoded},
		keyFile:  {Type: "PRIVATE KEY", Bytes: servertest.Must(x509.MarshalPKCS8PrivateKey(private))},
	} {
		if err := os.WriteFile(file, pem.EncodeToMemory(block), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	roots := x509.NewCertPool()
	roots.AddCert(servertest.Must(x509.ParseCertificate(encoded)))
	return func() *http.Transport {
		return &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots, ServerName: "boards.example"}, ForceAttemptHTTP2: true}
	}
}

func TestServeSpeaksTLSAndFollowsARenewal(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	certFile, keyFile, spare := filepath.Join(dir, "cert.pem"), filepath.Join(dir, "key.pem"), filepath.Join(dir, "spare.pem")
	first := certify(t, certFile, keyFile)
	boardlog := func(ctx context.Context, args ...string) (code int, output string) {
		var printed, problems bytes.Buffer
		code = run(ctx, append(args, "--data", dir), process{strings.NewReader(""), &printed, &problems, func(string) string { return "" }})
		return code, printed.String() + problems.String()
	}
	serve := []string{"serve", "--listen", "127.0.0.1:0", "--mongo", "memory", "--drain-spread", "1ms", "--tls-cert", certFile}
	for key, words := range map[string]string{"": "go together", certFile: "read --tls-cert and --tls-key"} {
		if code, output := boardlog(t.Context(), append(serve, "--tls-key="+key)...); code == 0 || !strings.Contains(output, words) {
			t.Fatalf("with the key %q: %d %s", key, code, output)
		}
	}
	testenv.Background(t, func(ctx context.Context) {
		if code, output := boardlog(ctx, append(serve, "--tls-key", keyFile)...); code != 0 && !strings.Contains(output, "is ready") {
			t.Error(output)
		}
	})
	var connection remote.Connection
	testenv.Eventually(t, "the server is ready", func() bool { connection, _ = remote.Load(dir); return connection.Token != "" })
	overGRPC := func(transport *http.Transport) error {
		_, err := servertest.DialOver(t, transport, connection.URL, connection.Token, connecthttp.WithGRPC()).User.GetCaller(t.Context(), &boardlogv1.GetCallerRequest{})
		return err
	}
	if err := overGRPC(first()); err != nil || !strings.HasPrefix(connection.URL, "https://") {
		t.Fatal(connection.URL, err)
	}

	_, output := boardlog(t.Context(), "user", "login-link", "--json")
	var link struct{ Code string }
	if err := json.Unmarshal([]byte(output), &link); err != nil {
		t.Fatal(output)
	}
	browser := servertest.Browser(t, first(), connection.URL)
	response := servertest.Must(browser.HTTP.Post(connection.URL+"/v1/session", "application/json", strings.NewReader(`{"code":"`+link.Code+`"}`)))
	servertest.Must(io.Copy(io.Discard, response.Body))
	_ = response.Body.Close()
	if cookie := response.Cookies()[0]; cookie.Name != "__Host-boardlog_session" || !cookie.Secure || response.ProtoMajor != 2 {
		t.Fatal(response.Proto, cookie)
	}
	socket, _, err := websocket.Dial(t.Context(), connection.URL+"/v1/socket", &websocket.DialOptions{HTTPClient: browser.HTTP})
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = socket.CloseNow() }()
	_ = socket.Write(t.Context(), websocket.MessageText, []byte(`{"ping":{}}`))
	if _, answer, err := socket.Read(t.Context()); !bytes.Contains(answer, []byte(`"done"`)) {
		t.Fatalf("%s %v", answer, err)
	}

	// Half-way through a renewal the old pair serves, and the command line trusts only the file.
	second := certify(t, certFile, spare)
	if err := overGRPC(first()); err != nil {
		t.Fatal(err)
	}
	if code, output := boardlog(t.Context(), "user", "whoami"); code == 0 || !strings.Contains(output, "is not the one in") {
		t.Fatal(code, output)
	}
	if err := os.Rename(spare, keyFile); err != nil {
		t.Fatal(err)
	}
	if code, output := boardlog(t.Context(), "user", "whoami"); code != 0 || overGRPC(second()) != nil || overGRPC(first()) == nil {
		t.Fatal("after the renewal:", code, output)
	}
}
