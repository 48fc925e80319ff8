package e2e

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/boardlog/boardlog/internal/storage/blobstore"
	"github.com/boardlog/boardlog/internal/testenv/s3test"
	"github.com/boardlog/boardlog/internal/testenv/servertest"
)

// onEachStore runs a test with the location of an empty directory, and with that of an empty place in S3.
func onEachStore(t *testing.T, test func(t *testing.T, location string)) {
	t.Run("directory", func(t *testing.T) { t.Parallel(); test(t, filepath.Join(t.TempDir(), "store")) })
	t.Run("s3", func(t *testing.T) { t.Parallel(); test(t, s3test.URL(t)) })
}

func openStore(t *testing.T, location string) blobstore.Store {
	store := servertest.Must(blobstore.Open(location))
	t.Cleanup(store.Close)
	return store
}

func keysIn(t *testing.T, store blobstore.Store, prefix string) (keys []string) {
	t.Helper()
	for info, err := range store.List(t.Context(), prefix) {
		if err != nil {
			t.Fatal(err)
		}
		keys = append(keys, info.Key)
	}
	return keys
}

// unfinishedIn counts what interrupted writes have left in a store.
func unfinishedIn(t *testing.T, location string) int {
	if strings.HasPrefix(location, "s3://") {
		return s3test.Unfinished(t, location)
	}
	return len(servertest.Must(filepath.Glob(filepath.Join(location, "*", ".*"))))
}

// overOnePart is a size that S3 takes in two parts.
const overOnePart = 8<<20 + 1000

func noise(size int) []byte {
	content := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{byte(size)}).Read(content)
	return content
}

func TestBlobStoresKeepTheirContract(t *testing.T) {
	t.Parallel()
	onEachStore(t, func(t *testing.T, location string) {
		ctx, store := t.Context(), openStore(t, location)
		if err := store.Prepare(ctx); err != nil {
			t.Fatal(err)
		}
		blobs := map[string][]byte{"a/large": noise(overOnePart), "a-b": noise(10), "a/b/empty": {}, "b": noise(20)}
		for key, content := range blobs {
			if err := store.Put(ctx, key, bytes.NewReader(content)); err != nil {
				t.Fatal(err)
			}
			// A cut-off write must leave the earlier blob.
			cutOff := io.MultiReader(bytes.NewReader(content), strings.NewReader("more"), iotest.ErrReader(io.ErrUnexpectedEOF))
			if err := store.Put(ctx, key, cutOff); !errors.Is(err, io.ErrUnexpectedEOF) {
				t.Errorf("a cut-off write to %s gave %v", key, err)
			}
			blob, info, err := store.Open(ctx, key)
			if err != nil {
				t.Fatal(err)
			}
			from := servertest.Must(blob.Seek(int64(max(0, len(content)-2000)), io.SeekStart))
			if got, err := io.ReadAll(blob); err != nil || info.Size != int64(len(content)) || !bytes.Equal(got, content[from:]) {
				t.Errorf("%s has %d bytes, and a range gave %d and %v", key, info.Size, len(got), err)
			}
			blob.Close()
		}
		if left := unfinishedIn(t, location); left != 0 {
			t.Errorf("%d unfinished writes are left", left)
		}
		for prefix, want := range map[string][]string{"": {"a-b", "a/b/empty", "a/large", "b"}, "a/l": {"a/large"}, "c/": nil} {
			if got := keysIn(t, store, prefix); !slices.Equal(got, want) {
				t.Errorf("the prefix %q lists %q", prefix, got)
			}
		}
		if err := errors.Join(store.Delete(ctx, "b"), store.Delete(ctx, "b"), store.Delete(ctx, "never/there")); err != nil {
			t.Error(err)
		}
		if _, err := store.Stat(ctx, "b"); !errors.Is(err, blobstore.ErrNotFound) {
			t.Errorf("a deleted blob gives %v", err)
		}
		if store.Put(ctx, "../outside", strings.NewReader("x")) == nil {
			t.Error("a key may leave the store")
		}

		missing := openStore(t, strings.NewReplacer("@boardlog/", "@missing/", "/store", "/missing").Replace(location))
		if _, err := missing.Stat(ctx, "b"); err == nil || errors.Is(err, blobstore.ErrNotFound) {
			t.Errorf("a missing store gives %v", err)
		}
		if missing.Delete(ctx, "b") == nil {
			t.Error("a missing store claims to have deleted a blob")
		}
	})
}

func TestMalformedStoreLocationsAreRefusedWithoutTheirSecret(t *testing.T) {
	t.Parallel()
	const endpoint = "?endpoint=http://127.0.0.1:1"
	for _, location := range []string{
		"", "https://key:hunter2@127.0.0.1/bucket", "s3://key:hunter2/x@bucket" + endpoint, "s3://key:hunter2@127.0.0.1:9000/bucket",
		"s3://key:hunter2@bucket?endpont=http://127.0.0.1:1", "s3://key:hunter2@bucket?endpoint=127.0.0.1:1",
		"s3://key:hunter2@bucket/../x" + endpoint, "s3://key@bucket" + endpoint, "file://host" + os.TempDir(),
	} {
		if _, err := blobstore.Open(location); err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q gives %v", location, err)
		}
	}
}
