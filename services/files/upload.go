package files

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"google.golang.org/protobuf/encoding/protojson"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/internal/domain/limits"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/server/access"
	"github.com/boardlog/boardlog/internal/server/reply"
	"github.com/boardlog/boardlog/internal/storage/filestore"
	"github.com/boardlog/boardlog/internal/telemetry"
	"github.com/boardlog/boardlog/services/auth"
)

const (
	// An upload to S3 holds up to bufferBytes in memory. Together with the gate, that bounds what all uploads hold.
	bufferBytes                = 8 << 20
	uploadsAtOnce, bytesAtOnce = 256, 512 << 20
	// lingerTime is how long a refused upload is still read.
	lingerTime = 10 * time.Second
)

func (s *Service) upload(ctx context.Context, w http.ResponseWriter, r *http.Request) error {
	boardID := r.PathValue("board")
	if err := auth.RequireWritable(ctx, boardID); err != nil {
		return err
	}
	view, err := access.Authorize(ctx, s.config.Boards.Current, auth.UserOf(ctx), boardID, boardlogv1.Role_ROLE_EDITOR)
	if err != nil {
		return err
	}
	settings := view.State.Board()
	if settings.GetArchived() {
		return refusal.New(refusal.Archived, "board %q is archived; restore it first", boardID)
	}
	return s.receive(ctx, w, r, filestore.Upload{BoardID: boardID, WorkspaceID: settings.GetWorkspaceId()})
}

func (s *Service) receive(ctx context.Context, w http.ResponseWriter, r *http.Request, upload filestore.Upload) (err error) {
	user := auth.UserOf(ctx)
	upload.UserID, upload.Size = user.GetId(), uint64(max(r.ContentLength, 0))
	if err := s.config.Store.CheckSize(upload.Size); err != nil {
		return err
	}
	if upload.Name, err = nameOf(r); err != nil {
		return err
	}
	if err := checkEncoding(r.Header); err != nil {
		return err
	}
	pass, err := s.uploads.Enter(user.GetId(), auth.IsOperator(user))
	if err != nil {
		return err
	}
	defer pass.Leave()
	if err := pass.Take(int(min(cmp.Or(upload.Size, bufferBytes), bufferBytes))); err != nil {
		return err
	}
	telemetry.TraceOf(ctx).SetStream() // Its time depends on its size, so it is never logged as slow.

	content := bufio.NewReaderSize(body{r.Body}, sniffBytes)
	start, err := content.Peek(sniffBytes)
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	upload.MediaType = mediaTypeOf(upload.Name, r.Header.Get("Content-Type"), start)
	file, err := s.config.Store.Put(ctx, upload, content)
	if err != nil {
		return err
	}
	answer, err := protojson.Marshal(file)
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", "application/json")
	_, _ = w.Write(answer)
	return nil
}

func nameOf(r *http.Request) (string, error) {
	query, err := url.ParseQuery(r.URL.RawQuery)
	name := query.Get("name")
	switch {
	case err != nil || !utf8.ValidString(name):
		return "", refusal.New(refusal.Invalid, "the query is malformed; the name must be UTF-8, and percent-encoded")
	case strings.TrimSpace(name) == "":
		return "", refusal.New(refusal.Invalid, "the file needs a name: add ?name=NAME to the URL")
	}
	return name, limits.FileNameCharacters.CheckText(name)
}

// checkEncoding refuses a body that is not the file itself, since storing it would give a file that nobody can open.
func checkEncoding(header http.Header) error {
	if strings.HasPrefix(strings.ToLower(header.Get("Content-Type")), "multipart/form-data") {
		return refusal.New(refusal.Invalid, "send the file itself as the body, and not a form; with curl, use --data-binary @FILE")
	}
	if encoding := header.Get("Content-Encoding"); encoding != "" && !strings.EqualFold(encoding, "identity") {
		return refusal.New(refusal.Invalid, "send the file as it is, with no Content-Encoding")
	}
	return nil
}

// body gives a broken connection as a refusal, so that it is not taken for a fault of the server.
type body struct{ from io.Reader }

func (b body) Read(into []byte) (int, error) {
	n, err := b.from.Read(into)
	if err == nil || errors.Is(err, io.EOF) || refusal.ReasonOf(err) != boardlogv1.Reason_REASON_UNSPECIFIED {
		return n, err
	}
	return n, refusal.New(refusal.Invalid, "the upload was cut off before its end, and nothing was stored; send it again").WithCause(err)
}

// refuseUpload answers at once, and then reads the rest of the body for a while. Browsers and many libraries read no
// answer until they have sent everything, so closing the connection would hide the refusal from them.
func (s *Service) refuseUpload(w http.ResponseWriter, r *http.Request, err error) {
	refused := reply.Report(r.Context(), s.config.Logger, r.Pattern, err)
	connection := http.NewResponseController(w)
	lingers := r.ProtoMajor == 1 && r.ContentLength != 0 && r.Header.Get("Expect") == "" &&
		refused.Detail.GetReason() != refusal.Unauthenticated && connection.EnableFullDuplex() == nil
	if lingers {
		w.Header().Set("Connection", "close")
		w.Header().Set("Content-Length", strconv.Itoa(len(refused.FailureJSON())))
	}
	reply.Write(w, refused)
	if !lingers || connection.Flush() != nil {
		return
	}
	for until := time.Now().Add(lingerTime); time.Now().Before(until); {
		if _, err := io.CopyN(io.Discard, r.Body, 64<<10); err != nil {
			return
		}
	}
}
