package services

import (
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/testenv"
	"github.com/boardlog/boardlog/services/auth"
)

func TestMain(m *testing.M) { testenv.Main(m) }

// publicRoutes matches the routes that may skip authentication and admission.
var publicRoutes = regexp.MustCompile(`^(/|/grpc\.(health|reflection)\..*|` +
	`GET /(healthz|readyz|readyz/reads|metrics|\{\$\}|b/|search|operations|inbox|tokens|workspaces|w/|` +
	`licenses\.txt|service-worker\.js|assets/.*))$`)

// signInRoutes are in the pipeline, but are for callers who have no credential yet.
var signInRoutes = []string{
	"POST /v1/session", "DELETE /v1/session", "GET /v1/login", "GET /v1/login/callback", "GET /v1/unsubscribe", "POST /v1/unsubscribe",
}

func TestEveryRouteAuthenticatesAndAdmitsItsCaller(t *testing.T) {
	t.Parallel()
	server, err := Open(t.Context(), Config{DataDir: t.TempDir(), Logger: testenv.Logger(t), Debug: http.NotFoundHandler()})
	if err != nil {
		t.Fatal(err)
	}
	defer server.Close()
	operator := auth.WithUser(t.Context(), &boardlogv1.User{Role: boardlogv1.ServerRole_SERVER_ROLE_OPERATOR})
	user, err := auth.Service{Users: server.users}.CreateUser(operator, &boardlogv1.CreateUserRequest{Name: "user"})
	if err != nil {
		t.Fatal(err)
	}
	// With a burst below zero, the rate limit refuses every request. Open would not accept that.
	server.config.RequestBurst = -1
	server.metrics = prometheus.NewRegistry()
	server.pipeline = server.newPipeline()

	checked := 0
	for _, route := range server.pipeline.Routes() {
		// Connect adds a route for each service, which only says that a method is unknown.
		unknownMethod := strings.HasPrefix(route.Pattern, "/boardlog.v1.") && strings.HasSuffix(route.Pattern, "/")
		if route.Public && !publicRoutes.MatchString(route.Pattern) {
			t.Errorf("%s is mounted as public", route.Pattern)
		}
		if route.Public || unknownMethod || slices.Contains(signInRoutes, route.Pattern) {
			continue
		}
		checked++
		stranger := "unknown or has been revoked"
		if route.Pattern == "GET /v1/session" {
			stranger = `{"oidc":false}`
		}
		for token, want := range map[string]string{"wrong": stranger, user.GetToken(): "too many requests"} {
			if got := answerTo(t, server, route.Pattern, token); !strings.Contains(got, want) {
				t.Errorf("%s answered %q, want %q", route.Pattern, got, want)
			}
		}
	}
	if checked < 40 {
		t.Errorf("only %d routes were checked", checked)
	}
}

// answerTo returns a route's body and headers. It speaks gRPC-Web, which suits every kind of RPC.
func answerTo(t *testing.T, server *Server, pattern, token string) string {
	method, path, found := strings.Cut(pattern, " ")
	if !found {
		method, path = http.MethodPost, pattern
	}
	request := httptest.NewRequestWithContext(t.Context(), method, strings.ReplaceAll(path, "{board}", "b"), nil)
	request.Header.Set("Authorization", "Bearer "+token)
	request.Header.Set("Content-Type", "application/grpc-web")
	answer := httptest.NewRecorder()
	server.ServeHTTP(answer, request)
	return answer.Body.String() + fmt.Sprint(answer.Header())
}

// A route on any other mux, or picked by its path, would be missing from the list that the test above reads.
func TestOnlyThePipelineRoutesRequests(t *testing.T) {
	t.Parallel()
	routing := regexp.MustCompile(`\bhttp\.(\w*ServeMux|Handle|HandleFunc)\b|connecthttp\.Mount|\.URL\.Path\b`)
	for _, root := range []string{".", "../internal/server"} {
		err := filepath.WalkDir(root, func(path string, _ fs.DirEntry, err error) error {
			isSource := strings.HasSuffix(path, ".go") && !strings.HasSuffix(path, "_test.go")
			if err != nil || !isSource || filepath.Dir(path) == "pipeline" {
				return err
			}
			source, err := os.ReadFile(path)
			if found := routing.Find(source); found != nil {
				t.Errorf("%s uses %s; mount routes on the pipeline instead", path, found)
			}
			return err
		})
		if err != nil {
			t.Fatal(err)
		}
	}
}
