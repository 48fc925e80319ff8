package services

import "net/http"

// mountPage serves what no route of the API does.
func (s *Server) mountPage(mux *http.ServeMux) {
	mux.Handle("/", http.NotFoundHandler())
}
