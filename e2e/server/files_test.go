package server

import (
	"bufio"
	"crypto/sha256"
	"fmt"
	"io"
	"io/fs"
	"mime"
	"net"
	"net/http"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"connectrpc.com/connect/v2"

	boardlogv1 "github.com/boardlog/boardlog/api/boardlog/v1"
	"github.com/boardlog/boardlog/client"
	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/testenv"
	"github.com/boardlog/boardlog/internal/testenv/servertest"
	"github.com/boardlog/boardlog/services"
)

// storedFiles returns the names of everything in a server's directory of files, unfinished files too.
func storedFiles(t *testing.T, server *servertest.Server) (names []string) {
	err := filepath.WalkDir(server.Config.FilesURL(), func(_ string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			names = append(names, entry.Name())
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return names
}

// boardWithCard makes a board that has the card "c".
func boardWithCard(t *testing.T, user *servertest.Client, boardIDs ...string) {
	for _, boardID := range boardIDs {
		user.NewBoard(t, boardID)
		user.Do(t, boardID, `{"createCard":{"cardId":"c","listId":"todo","title":"Card"}}`)
	}
}

func filePath(boardID, fileID string) string { return "/v1/boards/" + boardID + "/files/" + fileID }

func TestFiles(t *testing.T) {
	t.Parallel()
	server := servertest.Start(t, servertest.With(func(config *services.Config) { config.Files.MaxBytes = 1 << 20 }))
	owner := server.NewUser(t, "owner")
	for name, test := range map[string]func(*testing.T, *servertest.Server, *servertest.Client){
		"ranges and ETags": rangesAndETags, "nothing runs": nothingRuns, "names": namesStayText, "roles": fileRoles,
		"sessions": fileSessions, "history": filesFollowHistory, "refusals": refusedUploadsLeaveNothing, "quota": fileQuota,
	} {
		t.Run(name, func(t *testing.T) { test(t, server, owner) })
	}
}

func rangesAndETags(t *testing.T, _ *servertest.Server, owner *servertest.Client) {
	boardWithCard(t, owner, "ranges")
	content := strings.Repeat("0123456789", 20_000)
	fileID := owner.Upload(t, "ranges", "digits.txt", content)
	owner.MustServe(t, "ranges", fileID, content)
	added := owner.Do(t, "ranges", `{"addAttachment":{"cardId":"c","fileId":%q}}`, fileID)
	card := servertest.Must(owner.Query.GetCard(t.Context(), &boardlogv1.GetCardRequest{BoardId: "ranges", CardId: "c", MinPosition: added.GetPosition()}))
	sum := fmt.Sprintf("%x", sha256.Sum256([]byte(content)))
	if got := card.GetCard().GetAttachments()[0]; got.GetFileId() != fileID || got.GetName() != "digits.txt" ||
		got.GetSize() != 200_000 || got.GetMediaType() != "text/plain" || got.GetSha256() != sum {
		t.Errorf("the card has %v", got)
	}
	path, tag := filePath("ranges", fileID), `"`+sum+`"`
	for _, try := range []struct {
		headers []string
		status  int
		body    string
	}{
		{nil, http.StatusOK, content},
		{[]string{"Range", "bytes=3-100002"}, http.StatusPartialContent, content[3:100_003]},
		{[]string{"Range", "bytes=-4", "If-Range", tag}, http.StatusPartialContent, "6789"},
		{[]string{"Range", "bytes=-4", "If-Range", `"other"`}, http.StatusOK, content},
		{[]string{"If-None-Match", tag}, http.StatusNotModified, ""},
	} {
		if response, body := get(t, owner, path, try.headers...); response.StatusCode != try.status || body != try.body || response.Header.Get("ETag") != tag {
			t.Errorf("%q gives %d, %d bytes and %v", try.headers, response.StatusCode, len(body), response.Header)
		}
	}
	if got := status(t, owner, path, "Range", "bytes=200000-"); got != http.StatusRequestedRangeNotSatisfiable {
		t.Errorf("a range past the end gives %d", got)
	}
	owner.MustServe(t, "ranges", owner.Attach(t, "ranges", "c", "empty", ""), "")
}

func nothingRuns(t *testing.T, _ *servertest.Server, owner *servertest.Client) {
	owner.NewBoard(t, "types")
	const page, drawing, picture = "<!DOCTYPE html><script>alert(1)</script>", `<svg xmlns="http://www.w3.org/2000/svg"/>`, "\x89PNG\r\n\x1a\n"
	const download = "application/octet-stream attachment"
	for _, try := range [][4]string{
		{"a.html", "text/html", page, download},
		{"a.png", "", page, download},
		{"a.svg", "image/svg+xml", drawing, download},
		{"a.svg", "", drawing, download},
		{"a.js", "text/javascript", "alert(1)", download},
		{"a.html", "image/png, text/html", page, download},
		{"a.jpg", "image/jpeg", picture, "image/png inline"},
		{"a.pdf", "", "%PDF-1.7", "application/pdf attachment"},
	} {
		file := servertest.Must(owner.SDK().UploadFile(t.Context(), "types", client.Upload{Name: try[0], MediaType: try[1], Content: strings.NewReader(try[2])}))
		response, _ := get(t, owner, filePath("types", file.GetFileId()))
		header := response.Header
		if !strings.HasPrefix(header.Get("Content-Type")+" "+header.Get("Content-Disposition"), try[3]+";") ||
			header.Get("X-Content-Type-Options") != "nosniff" || !strings.HasPrefix(header.Get("Content-Security-Policy"), "sandbox;") {
			t.Errorf("%q is sent with %v", try[:2], header)
		}
	}
}

func namesStayText(t *testing.T, _ *servertest.Server, owner *servertest.Client) {
	boardWithCard(t, owner, "names")
	for name, inHeader := range map[string]string{
		"计划 – Übersicht 🚀.txt": "计划 – Übersicht 🚀.txt", `a"; b=c%41+.txt`: `a"; b=c%41+.txt`, "../../up": ".._.._up",
		"a\r\nSet-Cookie: b": "a__Set-Cookie: b", "photo\u202egnp.exe": "photo_gnp.exe",
		strings.Repeat("é", 500) + ".pdf": strings.Repeat("é", 125) + ".pdf",
	} {
		fileID := owner.Upload(t, "names", name, "x")
		added := owner.Do(t, "names", `{"addAttachment":{"cardId":"c","fileId":%q}}`, fileID).GetEvents()[0].GetChanges()[0].GetAfter()
		response, _ := get(t, owner, filePath("names", fileID))
		_, sent, err := mime.ParseMediaType(response.Header.Get("Content-Disposition"))
		if err != nil || sent["filename"] != inHeader || len(sent) != 1 || added.GetAttachment().GetName() != name {
			t.Errorf("%q is stored as %v, and sent as %q", name, added, response.Header.Get("Content-Disposition"))
		}
	}
}

func fileRoles(t *testing.T, server *servertest.Server, owner *servertest.Client) {
	boardWithCard(t, owner, "roles", "elsewhere")
	fileID := owner.Attach(t, "roles", "c", "a", "private")
	answers := func(who string, caller *servertest.Client, upload, download connect.Code) {
		_, uploadErr := caller.TryUpload(t, "roles", "name", "x")
		_, downloadErr := caller.Download(t, "roles", fileID)
		for i, err := range []error{uploadErr, downloadErr} {
			if want := []connect.Code{upload, download}[i]; err == nil && want != 0 || err != nil && connect.CodeOf(err) != want {
				t.Errorf("%s: got %v, want %v", who, err, want)
			}
		}
	}
	for s := nobody; s <= operator; s++ {
		caller := callerWith(t, server, s)
		if role := s.boardRole(); role != boardlogv1.Role_ROLE_UNSPECIFIED {
			owner.Do(t, "roles", `{"setMember":{"userId":%q,"role":%q}}`, caller.UserID, role)
		}
		if s == nobody {
			if got := status(t, caller, filePath("roles", fileID)); got != http.StatusUnauthorized {
				t.Errorf("a download with no token gives %d", got)
			}
			continue
		}
		answers(standings[s], caller, s.answerTo(editor), s.answerTo(viewer))
		if s == editor {
			owner.Do(t, "roles", "%s", removal(caller.UserID))
			answers("a former member", caller, connect.CodeNotFound, connect.CodeNotFound)
		}
	}
	answers("a read-only token", tokenOf(t, owner, `"scope":{"readOnly":true}`), connect.CodePermissionDenied, 0)
	answers("another board's token", tokenOf(t, owner, `"scope":{"boardIds":["elsewhere"]}`), connect.CodeNotFound, connect.CodeNotFound)

	// Knowing a file's id gives no other board a right to it, whether or not it is attached.
	for _, id := range []string{fileID, owner.Upload(t, "roles", "waiting", "x"), "a.*"} {
		servertest.Refused(t, errorOf(owner.Download(t, "elsewhere", id)), refusal.NotFound)
		if _, err := owner.Try(t, "elsewhere", `{"addAttachment":{"cardId":"c","fileId":%q}}`, id); err == nil {
			t.Errorf("another board could attach %s", id)
		}
	}
	owner.Do(t, "roles", `{"updateBoard":{"archived":true}}`)
	servertest.Refused(t, errorOf(owner.TryUpload(t, "roles", "late", "x")), refusal.Archived)
}

func fileSessions(t *testing.T, _ *servertest.Server, owner *servertest.Client) {
	owner.NewBoard(t, "cookies")
	browser := servertest.Browser(t, new(http.Transport), owner.URL)
	browser.HTTP.Jar.SetCookies(servertest.Must(url.Parse(owner.URL)), []*http.Cookie{{Name: "boardlog_session", Value: owner.Token}})
	path := filePath("cookies", owner.Upload(t, "cookies", "a", "x"))
	for site, want := range map[string]int{"same-origin": http.StatusOK, "cross-site": http.StatusUnauthorized} {
		uploaded, _ := send(t, browser, http.MethodPost, "/v1/boards/cookies/files?name=a", strings.NewReader("x"), "Sec-Fetch-Site", site)
		if downloaded := status(t, browser, path, "Sec-Fetch-Site", site); uploaded.StatusCode != want || downloaded != want {
			t.Errorf("a %s page gets %d and %d", site, uploaded.StatusCode, downloaded)
		}
	}
}

func filesFollowHistory(t *testing.T, server *servertest.Server, owner *servertest.Client) {
	boardWithCard(t, owner, "first")
	owner.NewBoard(t, "second")
	fileID := owner.Attach(t, "first", "c", "a", "kept")
	requireOn := func(boardIDs ...string) {
		t.Helper()
		for _, boardID := range []string{"first", "second", "third"} {
			if got, err := owner.Download(t, boardID, fileID); slices.Contains(boardIDs, boardID) != (got == "kept") ||
				err != nil && connect.CodeOf(err) != connect.CodeNotFound {
				t.Fatalf("board %s gives %q and %v", boardID, got, err)
			}
		}
		if stored := slices.Contains(storedFiles(t, server), fileID); stored != (len(boardIDs) > 0) {
			t.Fatalf("the file is stored: %v", stored)
		}
	}
	deleted := owner.Do(t, "first", `{"deleteAttachment":{"cardId":"c","attachmentId":"a"}}`)
	requireOn("first")
	owner.Do(t, "first", `{"undo":{"seq":%d}}`, lastSeq(deleted))
	owner.Do(t, "first", `{"addAttachment":{"cardId":"c","attachmentId":"again","fileId":%q}}`, fileID)
	owner.Do(t, "first", `{"moveCardToBoard":{"cardId":"c","toBoardId":"second","listId":"todo"}}`)
	servertest.Must(owner.Board.CopyBoard(t.Context(), &boardlogv1.CopyBoardRequest{BoardId: "second", NewBoardId: "third"}))
	owner.Do(t, "first", `{"redact":{"key":"cards/c/attachments/a"}}`)
	requireOn("first", "second", "third")
	owner.Do(t, "first", `{"redact":{"key":"cards/c"}}`)
	requireOn("second", "third")
	servertest.Must(owner.Board.PurgeBoard(t.Context(), &boardlogv1.PurgeBoardRequest{BoardId: "second"}))
	requireOn("third")
	waiting := owner.Upload(t, "third", "waiting", "x")
	owner.Do(t, "third", `{"redact":{"key":"cards/c"}}`)
	requireOn()
	servertest.Refused(t, errorOf(owner.Try(t, "third", `{"addAttachment":{"cardId":"c","fileId":%q}}`, fileID)), refusal.NotFound)

	owner.MustServe(t, "third", waiting, "x")
	servertest.Must(owner.Board.PurgeBoard(t.Context(), &boardlogv1.PurgeBoardRequest{BoardId: "third"}))
	if slices.Contains(storedFiles(t, server), waiting) {
		t.Error("a purge has left an upload")
	}
}

func refusedUploadsLeaveNothing(t *testing.T, server *servertest.Server, owner *servertest.Client) {
	owner.NewBoard(t, "refusals")
	owner.Upload(t, "refusals", "largest", strings.Repeat("x", 1<<20))
	before, tooLarge := storedFiles(t, server), strings.Repeat("x", 1<<20+1)
	for _, size := range []int64{0, int64(len(tooLarge))} {
		_, err := owner.SDK().UploadFile(t.Context(), "refusals", client.Upload{Name: "a", Content: strings.NewReader(tooLarge), Size: size})
		if limit := servertest.Refused(t, err, refusal.TooLarge).GetLimit(); limit.GetMax() != 1<<20 {
			t.Errorf("the limit is %v", limit)
		}
	}
	for query, headers := range map[string][]string{
		"": nil, "name=%ff": nil, "name=" + strings.Repeat("x", 1025): nil,
		"name=form": {"Content-Type", "multipart/form-data; boundary=x"}, "name=packed": {"Content-Encoding", "gzip"},
	} {
		if response, body := send(t, owner, http.MethodPost, "/v1/boards/refusals/files?"+query, strings.NewReader("x"), headers...); response.StatusCode != http.StatusBadRequest {
			t.Errorf("%.20s gives %s", query, body)
		}
	}
	// These clients read no answer until they have stopped sending.
	for want, sizes := range map[string][2]int{"cut off": {1 << 20, 100_000}, "the limit is": {8 << 20, 8 << 20}} {
		connection := servertest.Must(net.Dial("tcp", strings.TrimPrefix(owner.URL, "http://"))).(*net.TCPConn)
		servertest.Must(fmt.Fprintf(connection, "POST /v1/boards/refusals/files?name=a HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer %s\r\nContent-Length: %d\r\n\r\n%s",
			owner.Token, sizes[0], make([]byte, sizes[1])))
		_ = connection.CloseWrite()
		answer := servertest.Must(io.ReadAll(servertest.Must(http.ReadResponse(bufio.NewReader(connection), nil)).Body))
		if connection.Close(); !strings.Contains(string(answer), want) {
			t.Errorf("got %s, want %q", answer, want)
		}
	}
	if after := storedFiles(t, server); !slices.Equal(before, after) {
		t.Errorf("the store had %q, and now has %q", before, after)
	}
}

func fileQuota(t *testing.T, server *servertest.Server, owner *servertest.Client) {
	inWorkspace(t, owner, "small", `{"createWorkspace":{"name":"Small"}}`)
	inWorkspace(t, server.Operator, "small", `{"setWorkspaceLimits":{"limits":{"fileBytes":10}}}`)
	boardWithCard(t, owner, "inside", "outside")
	owner.Do(t, "inside", `{"transferBoard":{"workspaceId":"small"}}`)
	owner.Attach(t, "inside", "c", "a", "1234")
	servertest.Must(owner.Board.CopyBoard(t.Context(), &boardlogv1.CopyBoardRequest{BoardId: "inside", NewBoardId: "twin", WorkspaceId: "small"}))

	// A copy that is refused for its id uses none of the quota of the board that has the id.
	stranger := server.NewUser(t, "stranger")
	boardWithCard(t, stranger, "strange")
	stranger.Attach(t, "strange", "c", "a", "more than the quota")
	_, err := stranger.Board.CopyBoard(t.Context(), &boardlogv1.CopyBoardRequest{BoardId: "strange", NewBoardId: "inside"})
	servertest.Refused(t, err, refusal.IDTaken)

	// Of these uploads, which arrive together, exactly one fits.
	var racing sync.WaitGroup
	for range 4 {
		racing.Go(func() { _, _ = owner.TryUpload(t, "inside", "racing", "12345") })
	}
	racing.Wait()
	used := servertest.Must(owner.Tenant.GetWorkspaceUsage(t.Context(), &boardlogv1.GetWorkspaceUsageRequest{WorkspaceId: "small"}))
	if used.GetFileBytes() != 9 {
		t.Errorf("the workspace uses %v", used)
	}

	owner.Attach(t, "outside", "c", "a", "12")
	owner.Do(t, "outside", `{"copyCard":{"cardId":"c","newCardId":"d"}}`)
	before := storedFiles(t, server)
	for _, err := range []error{
		errorOf(owner.TryUpload(t, "inside", "a", "12")),
		errorOf(owner.SDK().UploadFile(t.Context(), "inside", client.Upload{Name: "a", Content: strings.NewReader("12")})),
		errorOf(owner.Try(t, "outside", `{"moveCardToBoard":{"cardId":"d","toBoardId":"inside","listId":"todo"}}`)),
		errorOf(owner.Try(t, "outside", `{"transferBoard":{"workspaceId":"small"}}`)),
		errorOf(owner.Board.CopyBoard(t.Context(), &boardlogv1.CopyBoardRequest{BoardId: "outside", WorkspaceId: "small"})),
	} {
		servertest.Refused(t, err, refusal.Full)
	}
	if after := storedFiles(t, server); !slices.Equal(before, after) {
		t.Errorf("the store had %q, and now has %q", before, after)
	}
	owner.Do(t, "inside", `{"redact":{"key":"cards/c"}}`)
	servertest.Must(owner.Board.PurgeBoard(t.Context(), &boardlogv1.PurgeBoardRequest{BoardId: "twin"}))
	owner.Upload(t, "inside", "room again", "12345")
}

// Uploads expire while they are being attached, through another node. Each must end up attached and stored, or neither.
func TestCollectionNeverRacesAnAttach(t *testing.T) {
	t.Parallel()
	const lifetime = 40 * time.Millisecond
	a, b, _ := twoNodes(t, servertest.WithFiles(t.TempDir()), servertest.With(func(config *services.Config) { config.Files.UploadLifetime = lifetime }))
	boardWithCard(t, a.Operator, "b")
	var attached []string
	for i := 0; i < 16 || len(attached) == 0; i++ {
		fileID := a.Operator.Upload(t, "b", "a", "content")
		time.Sleep(lifetime * time.Duration(i%16) / 12) // It spreads the attempts around the moment of expiry.
		if _, err := b.Operator.Try(t, "b", `{"addAttachment":{"cardId":"c","fileId":%q}}`, fileID); err == nil {
			attached = append(attached, fileID)
		} else {
			servertest.Refused(t, err, refusal.NotFound)
		}
	}
	a.Operator.Upload(t, "b", "never attached", "content")
	slices.Sort(attached)
	testenv.Eventually(t, "exactly the attached files are stored", func() bool { return slices.Equal(storedFiles(t, a), attached) })
	for _, fileID := range attached {
		b.Operator.MustServe(t, "b", fileID, "content")
	}

	without := servertest.Start(t, servertest.WithNATS(a.Config.NATS.URL))
	for _, err := range []error{errorOf(without.Operator.TryUpload(t, "b", "a", "x")), errorOf(without.Operator.Download(t, "b", attached[0]))} {
		if servertest.Refused(t, err, refusal.Unavailable); !strings.Contains(err.Error(), "--files") {
			t.Errorf("a node with no store answers %v", err)
		}
	}
}
