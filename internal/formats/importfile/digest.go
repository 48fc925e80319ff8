package importfile

import (
	"crypto/sha256"
	"encoding/hex"
	"hash"
)

// Digest returns a hash of the JSON text that Kind.Open returned. Spacing and line ends don't change the hash.
func Digest(text []byte) string {
	digest := newDigester()
	digest.add(text)
	return digest.sum()
}

// digester hashes JSON text incrementally, ignoring the whitespace that json.Compact would remove.
// A repeated import is recognised by this hash, so the algorithm must never change.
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
