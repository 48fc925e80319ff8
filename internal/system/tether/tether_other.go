//go:build !unix

package tether

import (
	"errors"
	"io"
	"os/exec"
)

// Start always fails, because this package works only on Unix.
func Start(*exec.Cmd, string) (io.Closer, error) {
	return nil, errors.New("running it as a child needs a Unix system: start it yourself, and pass its URI")
}
