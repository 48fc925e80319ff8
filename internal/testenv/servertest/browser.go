package servertest

import (
	"net/http"
	"net/http/cookiejar"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"sync"
	"testing"
)

// Browser returns a client that has no token, and keeps cookies.
func Browser(t testing.TB, transport *http.Transport, url string) *Client {
	t.Helper()
	browser := DialOver(t, transport, url, "")
	browser.HTTP.Jar = Must(cookiejar.New(nil))
	return browser
}

// Front is an HTTPS proxy that sends requests to its nodes in turn. It sets the Host header to the node's address.
type Front struct {
	*httptest.Server

	mu    sync.Mutex
	nodes []*url.URL
	turn  int
}

// StartFront starts a Front with no nodes. Add them later, so that they can be configured with the Front's URL.
func StartFront(t testing.TB) *Front {
	front := new(Front)
	front.Server = httptest.NewTLSServer(&httputil.ReverseProxy{
		Transport: &http.Transport{DisableKeepAlives: true},
		Rewrite: func(request *httputil.ProxyRequest) {
			front.mu.Lock()
			defer front.mu.Unlock()
			front.turn++
			request.SetURL(front.nodes[front.turn%len(front.nodes)])
		},
	})
	t.Cleanup(front.Close)
	return front
}

// Add puts nodes behind the proxy.
func (f *Front) Add(nodes ...*Server) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, node := range nodes {
		f.nodes = append(f.nodes, Must(url.Parse(node.URL)))
	}
}

// Browser returns a browser client for the site at basePath. The client trusts the proxy's certificate.
func (f *Front) Browser(t testing.TB, basePath string) *Client {
	t.Helper()
	trusting, _ := f.Client().Transport.(*http.Transport)
	return Browser(t, trusting.Clone(), f.URL+basePath)
}
