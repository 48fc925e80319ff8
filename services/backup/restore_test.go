package backup_test

import (
	"bytes"
	"errors"
	"io"
	"os"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"google.golang.org/protobuf/proto"

	"github.com/boardlog/boardlog/internal/domain/refusal"
	"github.com/boardlog/boardlog/internal/formats/backupfile"
	"github.com/boardlog/boardlog/internal/storage/eventlog"
	"github.com/boardlog/boardlog/internal/storage/natsconn"
	"github.com/boardlog/boardlog/internal/stored"
	"github.com/boardlog/boardlog/internal/testenv"
	"github.com/boardlog/boardlog/internal/testenv/servertest"
	"github.com/boardlog/boardlog/services"
	"github.com/boardlog/boardlog/services/backup"
)

// version1 was written by the first build that made backups, and must never be written again.
func version1() []byte { return servertest.Must(os.ReadFile("testdata/version1.backup")) }

func TestTheFirstFormatStillRestores(t *testing.T) {
	t.Parallel()
	records, _ := restored(t, version1()).Operator.Records(t, "kept")
	mustMatch(t, records["cards/c"].GetCard().GetTitle(), "A card")
}

func TestAnyCutOrChangeIsRefused(t *testing.T) {
	t.Parallel()
	file := version1()
	for at := range file {
		changed := slices.Clone(file)
		changed[at] ^= 1 << (at % 8)
		for _, wrong := range [][]byte{file[:at], changed} {
			_, err := backup.Check(bytes.NewReader(wrong))
			inFirstLine := at < len("boardlog backup 1\n")
			if err == nil || !inFirstLine && !errors.Is(err, backupfile.ErrDamaged) {
				t.Fatalf("at byte %d: %v", at, err)
			}
		}
	}
}

func TestARefusalNamesItsCauseAndWritesNothing(t *testing.T) {
	t.Parallel()
	file := string(version1())
	for cause, wrong := range map[string]string{
		"cut short":        file[:len(file)-1],
		"checksum":         file + "\n",
		"does not begin":   "",
		"not a file that":  `{"format": "boardlog-board", "version": 1, "events": []}`,
		"text mode":        strings.ReplaceAll(file, "\n", "\r\n"),
		"it has format 2":  strings.Replace(file, "1", "2", 1),
		"a newer boardlog": string(sealed(new(stored.BackupEntry))),
		"format level 100": string(sealed(&stored.BackupEntry{
			Kind: &stored.BackupEntry_Commit{Commit: &stored.BackupCommit{Level: 100}},
		})),
		`key "board.>"`: string(sealed(&stored.BackupEntry{
			Kind: &stored.BackupEntry_Commit{Commit: &stored.BackupCommit{Key: "board.>"}},
		})),
		"has no entries": string(sealed()),
	} {
		dir := t.TempDir()
		_, err := backup.Restore(t.Context(), strings.NewReader(wrong), into(t, dir))
		if written := servertest.Must(os.ReadDir(dir)); err == nil || !strings.Contains(err.Error(), cause) || len(written) > 0 {
			t.Errorf("%s: got %v, and %v was written", cause, err, written)
		}
	}
}

func sealed(entries ...*stored.BackupEntry) []byte {
	var file bytes.Buffer
	writer := backupfile.NewWriter(&file)
	for _, entry := range entries {
		servertest.Must(0, writer.Write(entry))
	}
	servertest.Must(0, writer.Finish())
	return file.Bytes()
}

// changing is a file that reads otherwise once it has been checked.
type changing struct {
	io.Reader
	later io.Reader
}

func (c *changing) Seek(int64, int) (int64, error) {
	c.Reader = c.later
	return 0, nil
}

func TestARestoreThatIsCutOffNeverPassesForALog(t *testing.T) {
	t.Parallel()
	file, nats := version1(), testenv.StartNATS(t)
	target := natsconn.Config{URL: nats.URL(), Logger: testenv.Logger(t)}
	for _, later := range []io.Reader{iotest.ErrReader(errors.New("the disk failed")), bytes.NewReader(append(file, 0))} {
		if _, err := backup.Restore(t.Context(), &changing{bytes.NewReader(file), later}, target); err == nil {
			t.Fatal("the restore ended well")
		}
		_, err := services.Open(t.Context(), services.Config{NATS: services.NATSConfig{URL: nats.URL()}})
		if refusal.ReasonOf(err) != refusal.Unavailable || !strings.Contains(err.Error(), "boardlog restore") {
			t.Fatalf("a server started with %v", err)
		}
	}
	if _, err := testenv.Connect(t, target).JetStream.Publish(t.Context(), "boardlog.log.board.kept", nil); err == nil {
		t.Fatal("a node that was left running can append")
	}

	servertest.Must(backup.Restore(t.Context(), bytes.NewReader(file), target))
	server := servertest.Start(t, servertest.WithNATS(nats.URL()))
	server.Operator.AddCards(t, "kept", 1)
	if _, err := backup.Restore(t.Context(), bytes.NewReader(file), target); !errors.Is(err, eventlog.ErrNotEmpty) {
		t.Fatalf("a restore over a log gave %v", err)
	}
	server.Operator.AddCards(t, "kept", 1)
}

// The checksum would stop nearly every change, so each input is also tried as the one entry of a
// sound file. A commit that passes must be one that the log can hold.
func FuzzCheck(f *testing.F) {
	f.Add(version1())
	servertest.Must(0, backupfile.Read(bytes.NewReader(version1()), func(entry *stored.BackupEntry) error {
		f.Add(servertest.Must(proto.Marshal(entry)))
		return nil
	}))
	f.Fuzz(func(t *testing.T, input []byte) {
		_, err := backup.Check(bytes.NewReader(input))
		if _, slowly := backup.Check(iotest.OneByteReader(bytes.NewReader(input))); (err == nil) != (slowly == nil) {
			t.Fatalf("read whole: %v; by bytes: %v", err, slowly)
		}
		entry := new(stored.BackupEntry)
		if proto.Unmarshal(input, entry) != nil {
			return
		}
		_, err = backup.Check(bytes.NewReader(sealed(entry)))
		if errors.Is(err, backupfile.ErrDamaged) {
			t.Fatal(err)
		}
		if err != nil || entry.GetCommit() == nil {
			return
		}
		commit := servertest.Must(eventlog.FromBackup(entry.GetCommit()))
		for _, receipt := range commit.Receipts {
			commit.Request(receipt.GetFirstSeq())
		}
		if commit.First == 0 || commit.Seq < commit.First || commit.Time.Year() > 9999 || commit.Time.Year() < 0 ||
			strings.ContainsAny(string(commit.Key)+commit.Tag+commit.Prev, " *>\r\n") {
			t.Fatalf("%+v passed", commit)
		}
	})
}
