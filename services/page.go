package services

import (
	"net/http"

	"github.com/boardlog/boardlog/internal/server/page"
)

// mountPage serves the web page at its own paths, and a plain 404 at any that no route has.
func (s *Server) mountPage(mux *http.ServeMux) {
	page.Mount(mux, s.login.Site.BasePath)
	mux.Handle("/", http.NotFoundHandler())
}

// underBasePath serves next under the base path. The base path itself, with no slash after it,
// is what people type, and leads to the page.
func (s *Server) underBasePath(next http.Handler) http.Handler {
	if s.config.BasePath == "" {
		return next
	}
	mux := http.NewServeMux()
	mux.Handle(s.config.BasePath+"/", http.StripPrefix(s.config.BasePath, next))
	mux.Handle(s.config.BasePath, http.RedirectHandler(s.login.Site.BasePath+"/", http.StatusTemporaryRedirect))
	return mux
}
