//go:build cluster

package cluster

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/boardlog/boardlog/internal/system/wholefile"
)

// service is the part of a Compose service that a process needs.
type service struct {
	Image       string
	Entrypoint  []string
	Command     []string
	Environment map[string]string
	Volumes     []string
}

// withDefault matches ${VARIABLE:-default}.
var withDefault = regexp.MustCompile(`\$\{\w+:-([^}]*)\}`)

// readCompose parses a Compose file, and replaces each variable with its default value. The variables only
// choose images, published ports and the place for files, which do not apply to local processes.
func readCompose(path string) (map[string]service, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	var file struct{ Services map[string]service }
	if err := yaml.Unmarshal(withDefault.ReplaceAll(text, []byte("$1")), &file); err != nil {
		return nil, fmt.Errorf("read %s: %w", path, err)
	}
	return file.Services, nil
}

// addresses maps each "service:port" to an address on loopback. The addresses are saved between runs, because a
// MongoDB replica set stores the addresses of its members.
type addresses map[string]string

func loadAddresses(dir string) (addresses, error) {
	known := addresses{}
	text, err := os.ReadFile(filepath.Join(dir, "addresses.json"))
	if errors.Is(err, os.ErrNotExist) {
		return known, nil
	}
	return known, errors.Join(err, json.Unmarshal(text, &known))
}

func (a addresses) save(dir string) error {
	return wholefile.Write(filepath.Join(dir, "addresses.json"), func(to io.Writer) error { return json.NewEncoder(to).Encode(a) })
}

// of returns the address for hostPort, and picks a new address if needed. It picks a port below the range that
// outgoing connections use, so that the port stays free while its node is down.
func (a addresses) of(hostPort string) string {
	for a[hostPort] == "" {
		candidate := fmt.Sprint("127.0.0.1:", 20000+rand.N(12000))
		if !slices.Contains(slices.Collect(maps.Values(a)), candidate) && checkFree(candidate) == nil {
			a[hostPort] = candidate
		}
	}
	return a[hostPort]
}

func checkFree(address string) error {
	listener, err := net.Listen("tcp", address) //nolint:noctx // It doesn't block.
	if err != nil {
		return err
	}
	return listener.Close()
}

var hostPort = regexp.MustCompile(`(0\.0\.0\.0|\b[a-z]+\d?):\d+`)

// localize returns a function that rewrites one argument or environment value of a service. The function
// replaces container addresses and paths with local ones.
func (c *Cluster) localize(name string, spec service) (func(string) string, error) {
	var paths []string
	for _, volume := range spec.Volumes {
		parts := strings.Split(volume, ":")
		source := filepath.Join(filepath.Dir(c.config.Compose), parts[0])
		if !strings.HasPrefix(parts[0], ".") {
			source = filepath.Join(c.config.Dir, parts[0])
			if err := os.MkdirAll(source, 0o700); err != nil {
				return nil, err
			}
		}
		paths = append(paths, parts[1], source)
	}
	mounts := strings.NewReplacer(paths...)
	return func(word string) string {
		switch word {
		case "0.0.0.0":
			return "127.0.0.1"
		case mongoPort:
			return strings.TrimPrefix(c.addresses.of(name+":"+word), "127.0.0.1:")
		}
		return mounts.Replace(hostPort.ReplaceAllStringFunc(word, func(address string) string {
			return c.addresses.of(strings.Replace(address, "0.0.0.0", name, 1))
		}))
	}, nil
}
