package mongod

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"os"
)

// logTailBytes is how much of the end of a log is read. It is enough for all the lines of a startup or a crash.
const logTailBytes = 4 << 20

// The ids of log lines. MongoDB keeps them stable.
const (
	listeningID    = 23016 // "Waiting for connections"
	wiredTigerID   = 22435 // "WiredTiger error message"
	engineFailedID = 28595 // "Terminating.", when WiredTiger does not open
	engineFileID   = 28661 // "Unable to read the storage engine metadata file"
)

type logLine struct {
	ID       int    `json:"id"`
	Severity string `json:"s"`
	Message  string `json:"msg"`
	Attr     struct {
		Port   int             `json:"port"`
		Error  json.RawMessage `json:"error"`
		Reason json.RawMessage `json:"reason"`
		// Message is a string or, from WiredTiger, usually an object with the text in "msg".
		Message json.RawMessage `json:"message"`
	} `json:"attr"`
}

// details returns what a line says besides its fixed message.
func (l logLine) details() string {
	message := string(l.Attr.Message)
	var nested struct{ Msg string }
	if json.Unmarshal(l.Attr.Message, &nested) == nil {
		message = nested.Msg
	}
	return fmt.Sprintf("%s%s %s", l.Attr.Error, l.Attr.Reason, message)
}

// readLog returns the end of what has been logged so far. An unreadable log has no lines.
func readLog(logFile string) []logLine {
	file, err := os.Open(logFile)
	if err != nil {
		return nil
	}
	defer file.Close()
	_, err = file.Seek(-logTailBytes, io.SeekEnd) // Fails if the log is shorter.
	startsMidLine := err == nil
	text, _ := io.ReadAll(io.LimitReader(file, logTailBytes))
	if startsMidLine {
		_, text, _ = bytes.Cut(text, []byte("\n"))
	}
	return parseLog(text)
}

// parseLog parses mongod's JSON log. A plain-text line, such as an error from the dynamic linker, counts as an error.
func parseLog(text []byte) []logLine {
	var lines []logLine
	for raw := range bytes.Lines(text) {
		var line logLine
		if !bytes.HasPrefix(raw, []byte("{")) {
			lines = append(lines, logLine{Severity: "E", Message: string(bytes.TrimSpace(raw))})
		} else if json.Unmarshal(raw, &line) == nil {
			lines = append(lines, line)
		}
	}
	return lines
}
