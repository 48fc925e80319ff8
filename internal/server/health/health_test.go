package health

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"connectrpc.com/connect/v2"
	"connectrpc.com/connect/v2/connecthttp"
	"google.golang.org/protobuf/reflect/protoregistry"
)

func TestCheckAnswersInGRPCsWireFormatAndInJSON(t *testing.T) {
	var notReady error
	server, mux := connect.NewServer(), http.NewServeMux()
	Register(server, []string{"a"}, func() error { return notReady })
	connecthttp.Mount(mux, server)
	for _, each := range []struct {
		method, contentType, body string
		notReady                  error
		want                      string
	}{
		{"Check", "application/grpc", "\x00\x00\x00\x00\x00", nil, "\x00\x00\x00\x00\x02\x08\x01"},
		{"Check", "application/grpc", "\x00\x00\x00\x00\x03\x0a\x01a", io.EOF, "\x00\x00\x00\x00\x02\x08\x02"},
		{"Check", "application/json", `{"service":"a"}`, nil, `"SERVING_STATUS_SERVING"`},
		{"Check", "application/json", `{}`, io.EOF, `"SERVING_STATUS_NOT_SERVING"`},
		{"Check", "application/json", `{"service":"b"}`, nil, `"not_found"`},
		{"Watch", "application/connect+json", "\x00\x00\x00\x00\x02{}", nil, `"unimplemented"`},
	} {
		notReady = each.notReady
		request := httptest.NewRequest(http.MethodPost, "/grpc.health.v1.Health/"+each.method, strings.NewReader(each.body))
		request.Header.Set("Content-Type", each.contentType)
		answer := httptest.NewRecorder()
		mux.ServeHTTP(answer, request)
		if !strings.Contains(answer.Body.String(), each.want) {
			t.Errorf("%s of %q: got %q, want %q", each.method, each.body, answer.Body, each.want)
		}
	}
	if _, err := protoregistry.GlobalFiles.FindDescriptorByName(ServiceName + "CheckRequest"); err == nil {
		t.Error("the schema is registered globally, where it would clash with grpc-go's")
	}
}
