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

// ConnectionFile returns the file in which the server of a data directory leaves its Connection.
func ConnectionFile(dir string) string { return filepath.Join(dir, "connection.json") }

// Save writes the connection file, for its owner's eyes only.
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

// Locate chooses between the connection in the environment and the one saved in dir. A URL in the
// environment needs its own token, and gives way to a directory that the user has named. A token
// alone replaces the saved one.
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
