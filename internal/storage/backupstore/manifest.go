// Package backupstore keeps a continuous backup in a blob store:
//
//	manifests/GENERATION   lists the pieces, each with its size and SHA-256
//	pieces/GENERATION-ID   some entries, in the format of a backup file
//	uploads/FILE           the bytes of an uploaded file
//	uploads/FILE.pending   says that those bytes are still to be copied
//
// No object is ever changed. A writer stores new pieces, creates the next manifest, and only then deletes what that
// manifest no longer lists. So the newest manifest is a whole backup, wherever a writer is killed.
//
// Only one writer can create a generation's manifest, and a piece is named after the generation that it is written
// for. So any number of writers may share a store: none deletes a piece that another can still commit.
package backupstore

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"

	"google.golang.org/protobuf/proto"

	"github.com/boardlog/boardlog/internal/formats/backupfile"
	"github.com/boardlog/boardlog/internal/storage/blobstore"
	"github.com/boardlog/boardlog/internal/stored"
)

const (
	manifestDir = "manifests/"
	pieceDir    = "pieces/"
	uploadDir   = "uploads/"

	// A manifest is this line, then a stored.BackupManifest, then the SHA-256 of both.
	manifestLine = "boardlog backup manifest 1\n"
	// maxObjectBytes limits the memory that a wrong object in the place of a manifest or a piece can take.
	maxObjectBytes = 256 << 20
)

var (
	// ErrNoBackup means that a store has neither a manifest nor a piece.
	ErrNoBackup = errors.New("it holds no continuous backup")
	// ErrDamaged means that an object is missing, or is not the one that was written.
	ErrDamaged = errors.New("the backup is damaged")
	// ErrChanged means that another writer has added to the backup meanwhile.
	ErrChanged = errors.New("another `boardlog backup` has changed the backup meanwhile")
)

func damaged(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrDamaged, fmt.Sprintf(format, args...))
}

func generationName(generation uint64) string { return fmt.Sprintf("%012d", generation) }

var keyForm = regexp.MustCompile(`^(?:` + manifestDir + `(\d{12})|` + pieceDir + `(\d{12})-[0-9A-Z]+)$`)

// generationOf returns the generation in the key of a manifest or a piece, or zero for any other key.
func generationOf(key string) uint64 {
	parts := keyForm.FindStringSubmatch(key)
	if parts == nil {
		return 0
	}
	generation, _ := strconv.ParseUint(parts[1]+parts[2], 10, 64) // keyForm matches only twelve digits.
	return generation
}

// generations lists the manifests, oldest first.
func generations(ctx context.Context, blobs blobstore.Store) (found []uint64, _ error) {
	for info, err := range blobs.List(ctx, manifestDir) {
		if err != nil {
			return nil, err
		}
		if generation := generationOf(info.Key); generation > 0 {
			found = append(found, generation)
		}
	}
	return found, nil
}

// newest returns the newest manifest. It never falls back to an older one.
func newest(ctx context.Context, blobs blobstore.Store) (*stored.BackupManifest, error) {
	const attempts = 5 // A writer may replace the manifest while it is being listed or opened.
	for range attempts {
		found, err := generations(ctx, blobs)
		if err != nil {
			return nil, err
		}
		if len(found) == 0 {
			continue
		}
		generation := found[len(found)-1]
		content, err := readObject(ctx, blobs, manifestDir+generationName(generation))
		if err == nil {
			return decodeManifest(content, generation)
		}
		if !errors.Is(err, blobstore.ErrNotFound) {
			return nil, err
		}
	}
	for info, err := range blobs.List(ctx, pieceDir) {
		if err != nil {
			return nil, err
		}
		if generationOf(info.Key) > 0 {
			return nil, damaged("it has pieces, but the manifest that lists them is missing from %s", manifestDir)
		}
	}
	return nil, ErrNoBackup
}

func readObject(ctx context.Context, blobs blobstore.Store, key string) ([]byte, error) {
	object, info, err := blobs.Open(ctx, key)
	if err != nil {
		return nil, err
	}
	defer object.Close()
	if info.Size > maxObjectBytes {
		return nil, damaged("%s is far too large", key)
	}
	content := make([]byte, info.Size)
	_, err = io.ReadFull(object, content)
	return content, err
}

func encodeManifest(manifest *stored.BackupManifest) ([]byte, error) {
	content, err := proto.MarshalOptions{}.MarshalAppend([]byte(manifestLine), manifest)
	sum := sha256.Sum256(content)
	return append(content, sum[:]...), err
}

func decodeManifest(content []byte, generation uint64) (*stored.BackupManifest, error) {
	key, end := manifestDir+generationName(generation), max(0, len(content)-sha256.Size)
	if sum := sha256.Sum256(content[:end]); !bytes.Equal(sum[:], content[end:]) {
		return nil, damaged("%s does not match its checksum", key)
	}
	body, known := bytes.CutPrefix(content[:end], []byte(manifestLine))
	if !known && bytes.HasPrefix(body, []byte("boardlog backup manifest ")) {
		return nil, backupfile.ErrTooNew
	}
	manifest := new(stored.BackupManifest)
	if !known || proto.Unmarshal(body, manifest) != nil || manifest.GetGeneration() != generation {
		return nil, damaged("another file has taken the place of %s", key)
	}
	return manifest, nil
}
