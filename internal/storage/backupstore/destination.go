package backupstore

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/boardlog/boardlog/internal/storage/blobstore"
	"github.com/boardlog/boardlog/internal/stored"
)

const (
	// DefaultPieceBytes is the size before compression at which a piece is full.
	DefaultPieceBytes = 16 << 20
	abandonTimeout    = 5 * time.Second
)

// ErrOccupied means that a new backup would be mixed with other files.
var ErrOccupied = errors.New("a new backup needs a place of its own")

// Destination is a backup that is open for writing. It is not safe for concurrent use. After an error from
// anything that writes, open it again.
type Destination struct {
	// Manifest is the newest manifest, with the changes that the next Commit will store.
	Manifest *stored.BackupManifest
	// PieceBytes is the size before compression at which a piece is full.
	PieceBytes uint64

	blobs blobstore.Store
	// generation is that of the newest stored manifest.
	generation uint64
	// listed holds the names of the pieces that this manifest lists, and written those of the pieces stored since.
	listed, written []string
}

// Create starts an empty backup, unless the store has one.
func Create(ctx context.Context, blobs blobstore.Store) error {
	if err := blobs.Prepare(ctx); err != nil {
		return err
	}
	occupant, err := anyObject(ctx, blobs)
	if err != nil {
		return err
	}
	if _, err := newest(ctx, blobs); !errors.Is(err, ErrNoBackup) {
		return err
	}
	if occupant != "" {
		return fmt.Errorf("%w, and %s is in the way", ErrOccupied, occupant)
	}
	empty := &Destination{blobs: blobs, Manifest: &stored.BackupManifest{DestinationId: rand.Text()}}
	if err := empty.Commit(ctx); !errors.Is(err, ErrChanged) {
		return err
	}
	return nil
}

// anyObject returns a key in one of the directories that a backup uses, or "".
func anyObject(ctx context.Context, blobs blobstore.Store) (string, error) {
	for _, dir := range []string{manifestDir, pieceDir, uploadDir} {
		for info, err := range blobs.List(ctx, dir) {
			if info.Key != "" || err != nil {
				return info.Key, err
			}
		}
	}
	return "", nil
}

// Open reads the newest manifest. It checks that every piece is there with its size, but reads none.
func Open(ctx context.Context, blobs blobstore.Store) (*Destination, error) {
	manifest, err := newest(ctx, blobs)
	if err != nil {
		return nil, err
	}
	d := &Destination{
		Manifest: manifest, PieceBytes: DefaultPieceBytes, blobs: blobs, generation: manifest.GetGeneration(), listed: namesIn(manifest),
	}
	return d, d.Explain(ctx, d.Sweep(ctx))
}

func piecesIn(manifest *stored.BackupManifest) []*stored.BackupPiece {
	return slices.Concat(manifest.GetLog(), manifest.GetValues())
}

func namesIn(manifest *stored.BackupManifest) (names []string) {
	for _, piece := range piecesIn(manifest) {
		names = append(names, piece.GetName())
	}
	slices.Sort(names)
	return names
}

// CheckUnchanged fails unless the manifest that was last opened or committed is still the newest.
func (d *Destination) CheckUnchanged(ctx context.Context) error {
	found, err := generations(ctx, d.blobs)
	if err == nil && (len(found) == 0 || found[len(found)-1] != d.generation) {
		return ErrChanged
	}
	return err
}

// Explain returns ErrChanged in place of an error that another writer may have caused, such as a missing piece.
func (d *Destination) Explain(ctx context.Context, err error) error {
	if err != nil && errors.Is(d.CheckUnchanged(ctx), ErrChanged) {
		return ErrChanged
	}
	return err
}

// Commit stores Manifest as the next generation, and then deletes the pieces that it no longer lists.
func (d *Destination) Commit(ctx context.Context) error {
	next := d.generation + 1
	d.Manifest.Generation = next
	content, err := encodeManifest(d.Manifest)
	if err != nil {
		return err
	}
	existing := slices.Concat(d.listed, d.written)
	d.written = nil // Even a Create that fails may have stored the manifest, so Abandon must leave these.
	if err := d.blobs.Create(ctx, manifestDir+generationName(next), content); errors.Is(err, blobstore.ErrExists) {
		return ErrChanged
	} else if err != nil {
		return err
	}
	// Creating the manifest also succeeds if other writers have passed this generation, and deleted it.
	found, err := generations(ctx, d.blobs)
	if err != nil {
		return err
	}
	if len(found) == 0 || found[len(found)-1] != next || next > 1 && !slices.Contains(found, d.generation) {
		return ErrChanged
	}
	var obsolete []string
	for _, generation := range found[:len(found)-1] {
		obsolete = append(obsolete, manifestDir+generationName(generation))
	}
	listed := namesIn(d.Manifest)
	for _, name := range existing {
		if _, kept := slices.BinarySearch(listed, name); !kept {
			obsolete = append(obsolete, pieceDir+name)
		}
	}
	d.generation, d.listed = next, listed
	return d.delete(ctx, obsolete)
}

// Abandon tries to delete the pieces that were written since the last Commit, so that failed attempts do not fill
// the store. Sweep gets whatever it leaves.
func (d *Destination) Abandon(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), abandonTimeout)
	defer cancel()
	for _, name := range d.written {
		if d.blobs.Delete(ctx, pieceDir+name) != nil {
			return
		}
	}
}

// Sweep checks that every piece is there with its size. It then deletes what killed writers have left, which may
// hold erased text. Call it only while Manifest lists the same pieces as the stored one.
func (d *Destination) Sweep(ctx context.Context) error {
	sizes := map[string]uint64{}
	var keys []string
	for _, dir := range []string{manifestDir, pieceDir} {
		if err := blobstore.RemoveUnfinished(d.blobs, dir, d.isPast); err != nil {
			return err
		}
		for info, err := range d.blobs.List(ctx, dir) {
			if err != nil {
				return err
			}
			keys, sizes[info.Key] = append(keys, info.Key), uint64(info.Size)
		}
	}
	needed := map[string]bool{manifestDir + generationName(d.generation): true}
	for _, piece := range piecesIn(d.Manifest) {
		key := pieceDir + piece.GetName()
		if size, found := sizes[key]; !found {
			return damaged("%s is missing", key)
		} else if size != piece.GetSize() {
			return damaged("%s has %d bytes, and should have %d", key, size, piece.GetSize())
		}
		needed[key] = true
	}
	keys = slices.DeleteFunc(keys, func(key string) bool { return needed[key] || !d.isPast(key) })
	return d.delete(ctx, keys)
}

// isPast reports whether a key was written for a generation that has been taken, so that no writer can still commit it.
func (d *Destination) isPast(key string) bool {
	generation := generationOf(key)
	return generation > 0 && generation <= d.generation
}

func (d *Destination) delete(ctx context.Context, keys []string) error {
	for _, key := range keys {
		if err := d.blobs.Delete(ctx, key); err != nil {
			return err
		}
	}
	return nil
}
