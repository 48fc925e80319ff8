package eventlog

import "strings"

// Key names the history of one board or one workspace. It is part of a NATS subject, so its id
// must have been validated.
type Key string

const (
	boardKind     = "board."
	workspaceKind = "workspace."
)

// Board returns a board's key.
func Board(id string) Key { return Key(boardKind + id) }

// Workspace returns a workspace's key.
func Workspace(id string) Key { return Key(workspaceKind + id) }

// BoardID returns the board's id, or "" if the key is not a board's.
func (k Key) BoardID() string { return k.idOf(boardKind) }

// WorkspaceID returns the workspace's id, or "" if the key is not a workspace's.
func (k Key) WorkspaceID() string { return k.idOf(workspaceKind) }

// String returns the key in the form used in error messages, such as "board b1".
func (k Key) String() string { return strings.Replace(string(k), ".", " ", 1) }

func (k Key) idOf(kind string) string {
	if id, ok := strings.CutPrefix(string(k), kind); ok {
		return id
	}
	return ""
}
