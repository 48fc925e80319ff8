//go:build unix

// Package scripts tests the shell scripts beside it, with stand-ins for the installers and the download site.
package scripts

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

const (
	works  = "#!/bin/sh\nexit 0\n"
	broken = "#!/bin/sh\nexit 1\n"
	// installer takes only the arguments that keep conda to conda-forge.
	installer = `#!/bin/sh
[ "$6 $7 $8 $9" = "--override-channels --channel conda-forge mongodb=8.0" ] || exit 2
mkdir -p "$5/bin" && echo '#!/bin/sh' >"$5/bin/mongod" && chmod +x "$5/bin/mongod"
`
)

func TestMongodScript(t *testing.T) {
	good, unusable := archive(t, works), archive(t, broken)
	for _, test := range []struct {
		name           string
		variable       string
		programs       map[string]string
		served, summed []byte
		path, cause    string
	}{
		{name: "variable", variable: "path/other", programs: map[string]string{"other": works, "mongod": works}, path: "path/other"},
		{name: "wrong variable", variable: "missing", programs: map[string]string{"mongod": works}, cause: "BOARDLOG_MONGOD is missing"},
		{name: "PATH", programs: map[string]string{"mongod": works, "conda": installer}, path: "path/mongod"},
		{name: "conda", programs: map[string]string{"conda": installer}, served: good, summed: good, path: ".tools/mongod/conda/bin/mongod"},
		{name: "archive", programs: map[string]string{"micromamba": broken}, served: good, summed: good, path: ".tools/mongod/archive/bin/mongod"},
		{name: "wrong checksum", served: good, summed: unusable, cause: "not the published one"},
		{name: "archive does not run", served: unusable, summed: unusable, cause: "does not run here"},
		{name: "nothing", cause: "could not download"},
	} {
		t.Run(test.name, func(t *testing.T) {
			site := downloadSite(t, test.served, test.summed)
			root := checkout(t, test.programs)
			stdout, stderr, err := run(root, "scripts/mongod.sh", "BOARDLOG_MONGOD="+test.variable, "MONGODB_MIRROR="+site.URL)
			if test.cause != "" {
				left, _ := filepath.Glob(filepath.Join(root, ".tools/mongod/*"))
				if err == nil || stdout != "" || !strings.Contains(stderr, test.cause) || len(left) > 0 {
					t.Fatalf("got %v, %q, %q and left %v; want a failure with %q", err, stdout, stderr, left, test.cause)
				}
				return
			}
			want := filepath.Join(root, test.path) + "\n"
			if err != nil || stdout != want {
				t.Fatalf("got %v, %q, %q; want %q", err, stdout, stderr, want)
			}
			stdout, stderr, err = run(root, "scripts/mongod.sh", "BOARDLOG_MONGOD="+test.variable, "MONGODB_MIRROR="+site.URL)
			if err != nil || stdout != want || stderr != "" {
				t.Fatalf("the second run got %v, %q, %q; want %q with nothing fetched", err, stdout, stderr, want)
			}
		})
	}
}

func TestRunFallsBackToMemory(t *testing.T) {
	root := checkout(t, nil)
	write(t, filepath.Join(root, "bin/boardlog"), "#!/bin/sh\necho \"$BOARDLOG_MONGO $*\"\n")
	stdout, stderr, err := run(root, "scripts/run.sh", "MONGODB_MIRROR="+downloadSite(t, nil, nil).URL)
	if err != nil || stdout != "memory serve --sample\n" || !strings.Contains(stderr, "Running without MongoDB") {
		t.Fatalf("got %v, %q, %q", err, stdout, stderr)
	}
}

// checkout returns a directory with the scripts, and a PATH folder of plain utilities plus programs.
func checkout(t *testing.T, programs map[string]string) string {
	t.Helper()
	root, err := filepath.EvalSymlinks(t.TempDir())
	check(t, err)
	for _, script := range []string{"mongod.sh", "run.sh"} {
		text, err := os.ReadFile(script)
		check(t, err)
		write(t, filepath.Join(root, "scripts", script), string(text))
	}
	check(t, os.Mkdir(filepath.Join(root, "path"), 0o700))
	for name := range strings.FieldsSeq("chmod curl cut dirname gzip mkdir mktemp mv rm sha256sum shasum tar uname") {
		if program, err := exec.LookPath(name); err == nil {
			check(t, os.Symlink(program, filepath.Join(root, "path", name)))
		}
	}
	for name, text := range programs {
		write(t, filepath.Join(root, "path", name), text)
	}
	return root
}

func run(root, script string, env ...string) (stdout, stderr string, err error) {
	var complaints strings.Builder
	command := exec.Command(filepath.Join(root, script))
	command.Dir, command.Stderr = root, &complaints
	command.Env = append([]string{"PATH=" + filepath.Join(root, "path")}, env...)
	output, err := command.Output()
	return string(output), complaints.String(), err
}

func downloadSite(t *testing.T, served, summed []byte) *httptest.Server {
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case served == nil:
			http.NotFound(w, r)
		case strings.HasSuffix(r.URL.Path, ".tgz.sha256"):
			fmt.Fprintf(w, "%x  mongodb.tgz\n", sha256.Sum256(summed))
		default:
			_, _ = w.Write(served)
		}
	}))
	t.Cleanup(site.Close)
	return site
}

func archive(t *testing.T, mongod string) []byte {
	t.Helper()
	var packed bytes.Buffer
	zipped := gzip.NewWriter(&packed)
	files := tar.NewWriter(zipped)
	check(t, files.WriteHeader(&tar.Header{Name: "mongodb/bin/mongod", Mode: 0o755, Size: int64(len(mongod))}))
	_, err := files.Write([]byte(mongod))
	check(t, err)
	check(t, files.Close())
	check(t, zipped.Close())
	return packed.Bytes()
}

func write(t *testing.T, path, text string) {
	t.Helper()
	check(t, os.MkdirAll(filepath.Dir(path), 0o700))
	check(t, os.WriteFile(path, []byte(text), 0o700))
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
