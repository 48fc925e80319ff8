//go:build !unix

package mongod

import (
	"errors"
	"os/exec"
)

func tethered(string, []string) (*exec.Cmd, error) {
	return nil, errors.New("a local mongod needs a Unix system: start MongoDB yourself and pass --mongo URI")
}
