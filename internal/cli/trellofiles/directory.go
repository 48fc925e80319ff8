// Package trellofiles gets the files that were uploaded to Trello's cards, from a directory or from Trello.
//
// An export is not trusted. It cannot make this package read or write outside the directory, or choose the host that
// is contacted. The user's key and token go only to Trello's API, and never across a redirect.
package trellofiles

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"

	"github.com/boardlog/boardlog/internal/formats/importfile"
	"github.com/boardlog/boardlog/internal/formats/trello"
)

const (
	// partSuffix ends the name of a download that is not complete.
	partSuffix = ".boardlog-part"
	// maxFiles bounds the memory for a directory that was named by mistake.
	maxFiles = 1_000_000
)

// ErrMissing means that an upload cannot be had, while others may.
var ErrMissing = errors.New("not found")

// Directory finds uploads among the regular files under a directory. It follows no symbolic link inside it.
type Directory struct {
	root string
	// byWord holds files by each folder in their path, and by the start of their name. Either may be a Trello id.
	byWord, byName map[string][]entry
}

type entry struct {
	path  string
	bytes int64
}

// OpenDirectory lists the files under root. Files that appear later are not seen.
func OpenDirectory(root string) (*Directory, error) {
	d, count := &Directory{root: root, byWord: map[string][]entry{}, byName: map[string][]entry{}}, 0
	err := fs.WalkDir(os.DirFS(root), ".", func(name string, found fs.DirEntry, err error) error {
		if err != nil || !found.Type().IsRegular() || strings.HasSuffix(name, partSuffix) {
			return err
		}
		count++
		if count > maxFiles {
			return fmt.Errorf("it has more than %d files", maxFiles)
		}
		info, err := found.Info()
		if err == nil {
			d.add(entry{name, info.Size()})
		}
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("read the directory %s: %w", root, err)
	}
	return d, nil
}

func (d *Directory) add(file entry) {
	words := strings.Split(file.path, "/")
	name := words[len(words)-1]
	if end := strings.IndexAny(name, "-_. "); end > 0 {
		words = append(words, name[:end])
	}
	slices.Sort(words)
	for _, word := range slices.Compact(words) {
		d.byWord[word] = append(d.byWord[word], file)
	}
	d.byName[folded(name)] = append(d.byName[folded(name)], file)
}

// folded removes what differs between file systems from a name: its case, and the encoding of its accents.
func folded(name string) string { return strings.ToLower(norm.NFC.String(name)) }

// Find returns the path of an upload's file. all are the uploads of the same export.
//
// A path with the attachment's id names its file for certain. A name alone does not, since many cards have an
// "image.png". So it counts only if the size is right too or, with no size in the export, if no other upload has it.
func (d *Directory) Find(upload trello.Upload, all []trello.Upload) (string, error) {
	found := d.byWord[upload.AttachmentID]
	if named := keep(found, func(file entry) bool { return hasName(upload, file) }); len(named) > 0 {
		found = named
	}
	if len(found) == 0 {
		named := d.named(upload)
		if found = keep(d.byWord[upload.CardID], func(file entry) bool { return hasName(upload, file) }); len(found) > 0 {
			named, all = found, keep(all, func(other trello.Upload) bool { return other.CardID == upload.CardID })
		}
		found = keep(named, func(file entry) bool { return isOnlyFit(upload, file, all) })
		if len(found) == 0 && len(named) > 0 {
			return "", fmt.Errorf("%w: %s has its name, but its size differs or other uploads fit too; if it is the one, move it to %s",
				ErrMissing, named[0].path, PathOf(upload))
		}
	}
	switch len(found) {
	case 0:
		return "", fmt.Errorf("%w in %s; put it at %s", ErrMissing, d.root, PathOf(upload))
	case 1:
		return filepath.Join(d.root, found[0].path), nil
	}
	return "", fmt.Errorf("%w: both %s and %s fit; keep only the right one at %s", ErrMissing, found[0].path, found[1].path, PathOf(upload))
}

func (d *Directory) named(upload trello.Upload) (files []entry) {
	for _, name := range namesOf(upload) {
		files = append(files, d.byName[name]...)
	}
	return files
}

func isOnlyFit(upload trello.Upload, file entry, all []trello.Upload) bool {
	if upload.Bytes > 0 {
		return file.bytes == upload.Bytes
	}
	return !slices.ContainsFunc(all, func(other trello.Upload) bool { return other != upload && hasName(other, file) })
}

func hasName(upload trello.Upload, file entry) bool {
	return slices.Contains(namesOf(upload), folded(path.Base(file.path)))
}

func namesOf(upload trello.Upload) []string {
	return slices.Compact([]string{folded(safeName(upload.FileName)), folded(safeName(upload.Name))})
}

func keep[T any](items []T, wanted func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(items), func(item T) bool { return !wanted(item) })
}

// PathOf returns where an upload belongs in a directory.
func PathOf(upload trello.Upload) string {
	return filepath.Join(upload.AttachmentID, safeName(upload.FileName))
}

// safeName returns a name that common file systems accept, and that is a single part of a path.
func safeName(name string) string {
	name = strings.Map(func(r rune) rune {
		if unicode.IsControl(r) || strings.ContainsRune(`/\:*?"<>|`, r) {
			return '_'
		}
		return r
	}, name)
	const maxBytes = 200
	if len(name) > maxBytes {
		name = importfile.Cut(name, 40) + importfile.Cut(path.Ext(name), 10)
	}
	if strings.Trim(name, ". ") == "" {
		return "file"
	}
	return name
}
