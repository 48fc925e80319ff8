package importfile

import (
	"crypto/sha256"
	"encoding/hex"
	"hash"
)

// Digest identifies the content of a text from Open. Spacing and line ends don't change it.
func Digest(text []byte) string {
	digest := newDigester()
	digest.add(text)
	return digest.sum()
}

// digester hashes what json.Compact would make of a text that comes in pieces. A repeated import
// is recognised by this hash, so it must never change.
type digester struct {
	hash              hash.Hash
	inString, escaped bool
}

func newDigester() *digester { return &digester{hash: sha256.New()} }

func (d *digester) add(text []byte) {
	start := 0
	for i, c := range text {
		switch {
		case d.escaped:
			d.escaped = false
		case c == '"':
			d.inString = !d.inString
		case d.inString:
			d.escaped = c == '\\'
		case c <= ' ':
			if start < i {
				d.hash.Write(text[start:i])
			}
			start = i + 1
		}
	}
	d.hash.Write(text[start:])
}

func (d *digester) sum() string { return hex.EncodeToString(d.hash.Sum(nil)) }
