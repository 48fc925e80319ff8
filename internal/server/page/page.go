// Package page serves the web page from its committed build, which `npm run build` in web/ makes.
// The page may load nothing from another host, and run no script or style but its own files.
package page

import (
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"embed"
	"fmt"
	"html"
	"io/fs"
	"net/http"
	"path"
	"strings"
	"sync"
	"time"
)

//go:embed build
var build embed.FS

// policy allows one Trusted Types policy, with which the page names its service worker.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; font-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'self'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types service-worker"

// screens are the paths that the web page's router handles. All other paths stay available for the API.
// web/page/service-worker.js has the same list.
var screens = []string{"/{$}", "/b/", "/search", "/operations", "/inbox", "/tokens", "/workspaces", "/w/"}

// mediaTypes is used instead of the host's table, which may list scripts as plain text.
var mediaTypes = map[string]string{
	".html": "text/html; charset=utf-8", ".js": "text/javascript; charset=utf-8", ".css": "text/css; charset=utf-8",
	".txt": "text/plain; charset=utf-8", ".svg": "image/svg+xml", ".woff2": "font/woff2",
}

// Mux is what the page is mounted on.
type Mux interface {
	Handle(pattern string, handler http.Handler)
}

// Mount adds the page's routes to a mux. Browsers find that mux under basePath.
func Mount(mux Mux, basePath string) {
	index := newFile("index.html", "no-cache", func(content []byte) []byte {
		return bytes.Replace(content, []byte(`<base href="/"`),
			fmt.Appendf(nil, `<base href="%s/"`, html.EscapeString(basePath)), 1)
	})
	for _, screen := range screens {
		mux.Handle("GET "+screen, index)
	}
	for _, name := range []string{"licenses.txt", "service-worker.js"} {
		mux.Handle("GET /"+name, newFile(name, "no-cache", bytes.Clone))
	}
	assets, _ := fs.Glob(build, "build/assets/*") // Glob fails only if the pattern is malformed.
	for _, asset := range assets {
		// An asset's name holds a hash of its content.
		name := strings.TrimPrefix(asset, "build/")
		mux.Handle("GET /"+name, newFile(name, "public, max-age=31536000, immutable", bytes.Clone))
	}
}

type encoded struct {
	plain, zipped []byte
	hash          [sha256.Size]byte
}

// newFile serves one file of the build. It is compressed once, when it is first asked for.
func newFile(name, caching string, prepare func([]byte) []byte) http.Handler {
	load := sync.OnceValue(func() encoded {
		content, _ := build.ReadFile("build/" + name) // The file is embedded, so reading it cannot fail.
		content = prepare(content)
		var zipped bytes.Buffer
		zipper := gzip.NewWriter(&zipped)
		_, _ = zipper.Write(content) // Writing to a buffer cannot fail.
		_ = zipper.Close()
		return encoded{plain: content, zipped: zipped.Bytes(), hash: sha256.Sum256(content)}
	})
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		file, header := load(), w.Header()
		header.Set("Content-Type", mediaTypes[path.Ext(name)])
		header.Set("Cache-Control", caching)
		header.Set("Content-Security-Policy", policy)
		header.Set("Cross-Origin-Opener-Policy", "same-origin")
		header.Set("Referrer-Policy", "same-origin")
		header.Set("ETag", fmt.Sprintf(`W/"%x"`, file.hash[:12]))
		header.Add("Vary", "Accept-Encoding")
		content := file.plain
		if strings.Contains(r.Header.Get("Accept-Encoding"), "gzip") && len(file.zipped) < len(file.plain) {
			header.Set("Content-Encoding", "gzip")
			content = file.zipped
		}
		http.ServeContent(w, r, name, time.Time{}, bytes.NewReader(content))
	})
}
