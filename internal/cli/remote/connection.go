package remote

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/boardlog/boardlog/internal/system/wholefile"
)

// Connection is where a server is, and a token for it.
type Connection struct {
	URL   string `json:"url"`
	Token string `json:"token"`
	// CertificateFile holds the certificate of a server that speaks TLS.
	CertificateFile string `json:"certificateFile,omitempty"`
}

// ConnectionFile returns the path of the file in which a server saves its Connection, given its data directory.
func ConnectionFile(dir string) string { return filepath.Join(dir, "connection.json") }

// Save writes the connection file. Only the file's owner can read it.
func (c Connection) Save(dir string) error {
	return wholefile.Write(ConnectionFile(dir), func(w io.Writer) error { return json.NewEncoder(w).Encode(c) })
}

// Load reads the connection file.
func Load(dir string) (Connection, error) {
	var saved Connection
	path := ConnectionFile(dir)
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return saved, fmt.Errorf("no server found, since there is no %s: start one with `boardlog serve`, "+
			"name its directory with --data, or set BOARDLOG_URL and BOARDLOG_TOKEN", path)
	}
	if err != nil {
		return saved, fmt.Errorf("%w: set BOARDLOG_URL and BOARDLOG_TOKEN to do without that file", err)
	}
	if json.Unmarshal(text, &saved) != nil || saved.URL == "" {
		return Connection{}, fmt.Errorf("%s is damaged: restart `boardlog serve`, which writes it again", path)
	}
	return saved, nil
}

// Locate chooses between the connection from the environment and the one saved in dir. If the user named dir
// explicitly, the saved URL wins. Otherwise a URL in the environment wins, and must come with a token. A token
// in the environment without a URL replaces the saved token.
func Locate(env Connection, dir string, dirNamed bool) (Connection, error) {
	env.URL, env.Token = strings.TrimSpace(env.URL), strings.TrimSpace(env.Token)
	switch {
	case env.URL == "":
		saved, err := Load(dir)
		saved.Token = cmp.Or(env.Token, saved.Token)
		return saved, err
	case dirNamed:
		saved, err := Load(dir)
		if strings.TrimRight(env.URL, "/") == saved.URL {
			saved.Token = cmp.Or(env.Token, saved.Token)
		}
		return saved, err
	case env.Token == "":
		return env, errors.New("BOARDLOG_URL is set but BOARDLOG_TOKEN is not: set both, or neither")
	}
	if parsed, err := url.Parse(env.URL); err != nil || parsed.Host == "" || parsed.Scheme != "http" && parsed.Scheme != "https" {
		return env, fmt.Errorf("BOARDLOG_URL is %q, and should look like http://127.0.0.1:8080", env.URL)
	}
	env.URL = strings.TrimRight(env.URL, "/")
	if saved, _ := Load(dir); saved.URL == env.URL {
		env.CertificateFile = saved.CertificateFile
	}
	return env, nil
}
