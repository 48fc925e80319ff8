// Package files serves uploads and downloads over plain HTTP, as streams. Access follows the board. A browser never
// runs an uploaded file: only common kinds of image are shown in place, and everything else is a download.
package files

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"strings"
	"time"

	"github.com/boardlog/boardlog/api"
	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/board"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/server/access"
	"github.com/boardlog/boardlog/internal/server/admission"
	"github.com/boardlog/boardlog/internal/storage/blobstore"
	"github.com/boardlog/boardlog/internal/storage/boardcache"
	"github.com/boardlog/boardlog/internal/storage/filestore"
	"github.com/boardlog/boardlog/internal/telemetry"
	"github.com/boardlog/boardlog/services/auth"
	"github.com/boardlog/boardlog/services/pipeline"
)

// mostRanges bounds the ranges of one request, since each is a request to S3. With more, the whole file is sent.
const mostRanges = 16

// Config is what a Service needs.
type Config struct {
	Store  *filestore.Store
	Boards *boardcache.Cache
	Logger *slog.Logger
}

// Service serves the routes of files.
type Service struct {
	config  Config
	uploads *admission.Gate
}

// New returns a Service.
func New(config Config) *Service {
	return &Service{config: config, uploads: admission.NewGate(uploadsAtOnce, bytesAtOnce)}
}

// Mount adds the routes.
func (s *Service) Mount(p *pipeline.Pipeline) {
	onBoard := func(endpoint pipeline.Endpoint) pipeline.Route {
		return func(_ http.ResponseWriter, r *http.Request) (pipeline.Endpoint, error) {
			routed := endpoint
			routed.BoardID = r.PathValue("board")
			return routed, nil
		}
	}
	p.Handle("POST /v1/boards/{board}/files", onBoard(pipeline.Endpoint{Serve: s.upload, Refuse: s.refuseUpload}))
	p.Handle("GET /v1/boards/{board}/files/{file}", onBoard(pipeline.Endpoint{Serve: s.download}))
}

func (s *Service) download(ctx context.Context, w http.ResponseWriter, r *http.Request) error {
	boardID, fileID := r.PathValue("board"), r.PathValue("file")
	if _, err := access.Authorize(ctx, s.config.Boards.Current, auth.UserOf(ctx), boardID, boardlogv1.Role_ROLE_VIEWER); err != nil {
		return err
	}
	if !api.ValidID(fileID) {
		return board.NoFile(fileID)
	}
	file, err := s.config.Store.Find(ctx, boardID, fileID)
	if err != nil {
		return err
	}
	content, size, err := s.config.Store.Open(ctx, fileID)
	if errors.Is(err, blobstore.ErrNotFound) {
		// It is no loss if the file was erased a moment ago.
		if _, erased := s.config.Store.Find(ctx, boardID, fileID); erased != nil {
			return erased
		}
	}
	if err != nil {
		return err
	}
	defer content.Close()
	if uint64(size) != file.GetSize() {
		return refusal.New(refusal.Quarantined, "file %q is damaged: it has %d bytes in place of %d; an operator can check with `boardlog verify`",
			fileID, size, file.GetSize())
	}
	if strings.Count(r.Header.Get("Range"), ",") >= mostRanges {
		r.Header.Del("Range")
	}
	telemetry.TraceOf(ctx).SetStream() // Its time depends on its size, so it is never logged as slow.
	describe(w.Header(), file)
	http.ServeContent(w, r, "", time.Time{}, content)
	return nil
}
