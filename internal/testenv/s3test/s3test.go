// Package s3test runs a real S3 server, SeaweedFS, on loopback. Starting it takes seconds, so all tests of a binary
// share one, and only the package e2e should use it.
package s3test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"

	"github.com/boardlog/boardlog/internal/system/tether"
	"github.com/boardlog/boardlog/internal/testenv"
)

const (
	bucket, accessKey, secretKey = "boardlog", "test-key", "test-secret"
	startTimeout                 = 2 * time.Minute
)

var shared struct {
	sync.Mutex

	server   *server
	err      error
	prefixes int
}

type server struct {
	dir      string
	lifeline io.Closer
	exited   chan struct{}
	client   *minio.Client
	// closeIdle closes the client's connections.
	closeIdle func()
}

// URL returns the s3:// URL, with credentials, of an empty place that no other test uses. Without SeaweedFS the test
// fails. The package's TestMain must call Stop.
func URL(t testing.TB) string {
	t.Helper()
	shared.Lock()
	defer shared.Unlock()
	if shared.server == nil {
		shared.server = new(server)
		shared.err = shared.server.start()
	}
	if shared.err != nil {
		t.Fatalf("this test needs SeaweedFS (`make test` fetches it): %v", shared.err)
	}
	shared.prefixes++
	return fmt.Sprintf("s3://%s:%s@%s/test%d?endpoint=%s", accessKey, secretKey, bucket, shared.prefixes, shared.server.client.EndpointURL())
}

// Unfinished returns how many multipart uploads have been started under a URL, and neither completed nor aborted.
func Unfinished(t testing.TB, url string) (count int) {
	t.Helper()
	_, prefix, _ := strings.Cut(url, "@"+bucket+"/")
	prefix, _, _ = strings.Cut(prefix, "?")
	for upload := range shared.server.client.ListIncompleteUploads(t.Context(), bucket, prefix+"/", true) {
		if upload.Err != nil {
			t.Fatal(upload.Err)
		}
		count++
	}
	return count
}

// Stop ends the server, if one was started, and removes its data.
func Stop() {
	s := shared.server
	if s == nil {
		return
	}
	if s.closeIdle != nil {
		s.closeIdle()
	}
	if s.lifeline != nil {
		_ = s.lifeline.Close()
		<-s.exited
	}
	_ = os.RemoveAll(s.dir)
}

func (s *server) start() error {
	program, err := find()
	if err != nil {
		return err
	}
	if s.dir, err = os.MkdirTemp("", "boardlog-s3-"); err != nil {
		return err
	}
	ports, err := freePorts(8)
	if err != nil {
		return err
	}
	log, err := os.Create(filepath.Join(s.dir, "log"))
	if err != nil {
		return err
	}
	defer log.Close()
	command := exec.CommandContext(context.Background(), program, arguments(s.dir, ports)...)
	command.Dir, command.Stdout, command.Stderr = s.dir, log, log
	command.Env = []string{"HOME=" + s.dir, "AWS_ACCESS_KEY_ID=" + accessKey, "AWS_SECRET_ACCESS_KEY=" + secretKey}
	if s.lifeline, err = tether.Start(command, "KILL"); err != nil {
		return err
	}
	s.exited = make(chan struct{})
	go func() {
		defer close(s.exited)
		_ = command.Wait()
	}()
	if err := s.awaitBucket("127.0.0.1:" + ports[0]); err != nil {
		written, _ := os.ReadFile(log.Name())
		return fmt.Errorf("%w; its log ends with:\n%s", err, written[max(0, len(written)-4000):])
	}
	return nil
}

// find takes the program that `make test` names, or else runs the same script.
func find() (string, error) {
	if program := os.Getenv("BOARDLOG_WEED"); program != "" {
		return program, nil
	}
	module, err := exec.CommandContext(context.Background(), "go", "env", "GOMOD").Output()
	if err != nil {
		return "", err
	}
	script := exec.CommandContext(context.Background(), filepath.Join(filepath.Dir(string(module)), "scripts", "seaweedfs.sh"))
	script.Stderr = os.Stderr
	program, err := script.Output()
	return strings.TrimSpace(string(program)), err
}

func arguments(dir string, ports []string) []string {
	arguments := []string{
		"-logtostderr", "server", "-dir=" + dir, "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false",
		"-master.peers=none", "-master.electionTimeout=100ms", "-master.heartbeatInterval=50ms",
		"-master.volumeSizeLimitMB=1024", "-volume.max=32", "-volume.minFreeSpace=0", "-filer.localSocket=" + filepath.Join(dir, "filer.sock"),
		"-s3", "-s3.port.iceberg=0", "-s3.localSocket=" + filepath.Join(dir, "s3.sock"),
	}
	for i, part := range []string{"s3", "master", "volume", "filer"} {
		arguments = append(arguments, "-"+part+".port="+ports[2*i], "-"+part+".port.grpc="+ports[2*i+1])
	}
	return arguments
}

func freePorts(count int) (ports []string, _ error) {
	for range count {
		port, err := testenv.ReservePort()
		if err != nil {
			return nil, err
		}
		ports = append(ports, strconv.Itoa(port))
	}
	return ports, nil
}

// awaitBucket creates the bucket, and returns once it has taken an object.
func (s *server) awaitBucket(address string) error {
	transport, err := minio.DefaultTransport(false)
	if err != nil {
		return err
	}
	s.closeIdle = transport.CloseIdleConnections
	s.client, err = minio.New(address, &minio.Options{
		Creds: credentials.NewStaticV4(accessKey, secretKey, ""), Region: "us-east-1", Transport: transport, MaxRetries: 1,
	})
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.Background(), startTimeout)
	defer cancel()
	for {
		_ = s.client.MakeBucket(ctx, bucket, minio.MakeBucketOptions{}) // It fails once the bucket exists.
		_, err := s.client.PutObject(ctx, bucket, "ready", strings.NewReader("yes"), 3, minio.PutObjectOptions{})
		if err == nil || ctx.Err() != nil {
			return err
		}
		select {
		case <-s.exited:
			return errors.New("it has stopped")
		case <-time.After(50 * time.Millisecond):
		}
	}
}
