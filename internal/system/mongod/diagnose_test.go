//go:build unix

package mongod

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// These lines have the form that MongoDB 8.0 gives them.
const (
	gaveUp    = `{"s":"F","id":23091,"msg":"Fatal assertion"}` + "\n"
	listening = `{"s":"I","id":23016,"msg":"Waiting for connections","attr":{"port":1}}` + "\n"
	suspicion = `{"s":"F","id":50882,"msg":"Failed to open WiredTiger cursor. This may be due to data corruption"}` + "\n"
)

func wiredTiger(code int, text string) string {
	return fmt.Sprintf(`{"s":"E","id":22435,"msg":"WiredTiger error message","attr":{"error":%d,"message":{"msg":%q}}}`+"\n", code, text)
}

func engineFile(codeName string) string {
	return fmt.Sprintf(`{"s":"F","id":28661,"msg":"Unable to read","attr":{"error":{"codeName":%q}}}`+"\n", codeName)
}

func TestDiagnose(t *testing.T) {
	short := wiredTiger(wtError, "handle-read: pread: failed to read 4096 bytes")
	for name, test := range map[string]struct {
		log  string
		want error
	}{
		"a short file":              {short + gaveUp, errDamaged},
		"a missing file":            {wiredTiger(2, "handle-open: open") + gaveUp, errDamaged},
		"a bad journal":             {wiredTiger(wtTrySalvage, "Bad magic number") + gaveUp, errDamaged},
		"a bad sector":              {wiredTiger(5, "handle-read: pread") + gaveUp, errDamaged},
		"a garbled turtle file":     {wiredTiger(22, "Error parsing") + gaveUp, errDamaged},
		"a short turtle file":       {`{"s":"F","id":28595,"attr":{"reason":"-31803: WT_NOTFOUND"}}`, errDamaged},
		"a garbled storage.bson":    {engineFile("InvalidBSON"), errDamaged},
		"damage met while running":  {wiredTiger(28, "survived") + listening + short + suspicion, errDamaged},
		"a full disk":               {short + wiredTiger(28, "handle-write") + gaveUp, errDiskFull},
		"a full disk, in words":     {`{"s":"E","id":20557,"attr":{"error":"write: No space left on device"}}`, errDiskFull},
		"no permission":             {wiredTiger(13, "handle-open: open") + short + suspicion, nil},
		"an unopened storage.bson":  {engineFile("FileNotOpen"), nil},
		"no descriptors":            {listening + wiredTiger(24, "handle-open: open") + suspicion, nil},
		"locked by another process": {wiredTiger(16, "already being managed by another process") + gaveUp, nil},
		"a failed write":            {wiredTiger(5, "handle-write") + short + gaveUp, nil},
		"a newer mongod's files":    {wiredTiger(wtError, "unsupported WiredTiger file version") + gaveUp, nil},
		"killed":                    {listening + short, nil},
		"a crash after a recovery":  {short + listening + gaveUp, nil},
		"a user's text":             {`{"s":"I","id":51803,"attr":{"error":"No space left on device"}}` + "\n" + gaveUp, nil},
		"nothing logged":            {"", nil},
	} {
		if evidence, got := diagnose(parseLog([]byte(test.log))); !errors.Is(got, test.want) {
			t.Errorf("%s: got %v from %q, want %v", name, got, evidence, test.want)
		}
	}
}

func TestOnlyTheEndOfALongLogIsRead(t *testing.T) {
	file := filepath.Join(t.TempDir(), "log")
	check(t, os.WriteFile(file, []byte(listening+strings.Repeat("x", logTailBytes)+"\n"+gaveUp), 0o600))
	if lines := readLog(file); len(lines) != 1 || lines[0].Severity != "F" {
		t.Fatalf("got %d lines", len(lines))
	}
}
