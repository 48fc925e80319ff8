package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/boardlog/boardlog/internal/cli/remote"
	"github.com/boardlog/boardlog/internal/cli/terminal"
	"github.com/boardlog/boardlog/internal/cli/trellofiles"
	"github.com/boardlog/boardlog/internal/formats/trello"
)

const uploadsHelp = `An export has only the addresses of uploaded files, so they become links. To turn those into
files, add --download, with your Trello API key and token in TRELLO_KEY and TRELLO_TOKEN, or
add --uploads with a directory that has them. If some fail, run the same command again.`

// uploadFlags say where the files that were uploaded to Trello come from.
type uploadFlags struct {
	download bool
	dir, api string
}

func (f *uploadFlags) register(flags *pflag.FlagSet) {
	flags.BoolVar(&f.download, "download", false, "download the uploaded files from Trello, and attach them")
	flags.StringVar(&f.dir, "uploads", "", "attach the uploaded files from this `directory`; --download saves the missing ones there")
	flags.StringVar(&f.api, "trello-url", "", "with --download, the `URL` of a stand-in for Trello on this machine, for tests")
}

// uploadSource gets uploads from a directory, from Trello, or from the first that has them.
type uploadSource struct {
	directory  *trellofiles.Directory
	downloader *trellofiles.Downloader
	// saveTo is where downloads go. If temporary is true, each is removed once it has been attached.
	saveTo    string
	temporary bool
}

// openUploads returns nil if the flags leave uploads as links.
func (a *app) openUploads(f uploadFlags, dryRun bool) (source *uploadSource, err error) {
	switch {
	case f.api != "" && !f.download:
		return nil, usagef("--trello-url needs --download")
	case f.dir == "" && !f.download:
		return nil, nil
	}
	source = &uploadSource{saveTo: f.dir}
	if f.download {
		source.downloader, err = trellofiles.NewDownloader(cmp.Or(f.api, trellofiles.API), a.getenv("TRELLO_KEY"), a.getenv("TRELLO_TOKEN"))
		if err != nil {
			return nil, usagef("--download: %w", err)
		}
		source.downloader.OnWait = func(wait time.Duration, cause error) {
			a.note("%s. Trying again in %s.", terminal.Clean(cause.Error()), wait)
		}
	}
	if f.dir == "" {
		source.saveTo, err = os.MkdirTemp("", "boardlog-trello-")
		source.temporary = true
		return source, err
	}
	source.directory, err = trellofiles.OpenDirectory(f.dir)
	if errors.Is(err, fs.ErrNotExist) && f.download {
		if dryRun {
			return source, nil
		}
		err = os.MkdirAll(f.dir, 0o700)
	}
	if err != nil {
		return nil, fmt.Errorf("--uploads: %w", err)
	}
	return source, nil
}

func (s *uploadSource) close() {
	if s == nil {
		return
	}
	if s.downloader != nil {
		s.downloader.Close()
	}
	if s.temporary {
		_ = os.RemoveAll(s.saveTo) // The system clears what is left.
	}
}

// get returns the path of an upload's file. In a dry run, it returns "" for a file that it would download.
func (s *uploadSource) get(ctx context.Context, upload trello.Upload, all []trello.Upload, dryRun bool) (string, error) {
	if s.directory != nil {
		if path, err := s.directory.Find(upload, all); err == nil || s.downloader == nil {
			return path, err
		}
	}
	if dryRun {
		return "", nil
	}
	return s.downloader.Download(ctx, upload, s.saveTo)
}

// listUploads prints the uploads in some exports. It needs no server.
func (a *app) listUploads(exports []string) error {
	type listed struct {
		trello.Upload
		Export string `json:"export"`
		Path   string `json:"path"`
	}
	all := []listed{}
	var lines strings.Builder
	for _, export := range exports {
		err := a.withFile(export, func(file io.Reader) error {
			uploads, err := remote.ReadTrello(file, trello.Uploads)
			for _, upload := range uploads {
				all = append(all, listed{upload, export, trellofiles.PathOf(upload)})
				// A table would shorten the paths and addresses.
				fmt.Fprintf(&lines, "%s\t%s\t%s\t%s\n", terminal.Clean(trellofiles.PathOf(upload)),
					wordIf(upload.Bytes > 0, strconv.FormatInt(upload.Bytes, 10)), terminal.Clean(upload.URL), terminal.Quote(upload.CardTitle))
			}
			return err
		})
		if err != nil {
			return fmt.Errorf("read %s: %w", export, err)
		}
	}
	if len(all) == 0 && !a.json {
		a.note("No uploads found.")
		return nil
	}
	return a.print(map[string]any{"uploads": all}, "%s", lines.String())
}
