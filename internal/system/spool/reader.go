package spool

import (
	"slices"
	"sort"
)

// Reader reads one key's records, including those that are added later. It is not safe for concurrent use.
type Reader struct {
	spool *Spool
	key   string
	// written lists the key's chunks in the file, oldest first.
	written []extent
}

// Reader returns a Reader for a key.
func (s *Spool) Reader(key string) *Reader { return &Reader{spool: s, key: key} }

// After returns the first records whose numbers are above a given one. The result is empty only if there are none.
// The caller must not change the bodies.
func (r *Reader) After(number uint64) ([]Record, error) {
	s := r.spool
	s.mu.RLock()
	defer s.mu.RUnlock()
	g := s.groups[r.key]
	if g == nil || s.err != nil {
		return nil, s.err
	}
	if g.written.last <= number {
		for _, c := range g.buffered {
			if c.last > number {
				return recordsAfter(c.records, number), nil
			}
		}
		return nil, nil
	}
	if err := r.followLinks(g.written); err != nil {
		return nil, err
	}
	at := r.written[sort.Search(len(r.written), func(i int) bool { return r.written[i].last > number })]
	stored := make([]byte, at.size)
	if _, err := s.file.ReadAt(stored, at.offset); err != nil {
		return nil, err
	}
	records, err := decode(stored)
	if err != nil {
		return nil, err
	}
	return recordsAfter(records, number), nil
}

// followLinks extends r.written up to the key's newest chunk.
func (r *Reader) followLinks(newest extent) (err error) {
	var known extent
	if len(r.written) > 0 {
		known = r.written[len(r.written)-1]
	}
	var added []extent
	for at, link := newest, make([]byte, linkBytes); at != known; {
		added = append(added, at)
		if _, err := r.spool.file.ReadAt(link, at.offset); err != nil {
			return err
		}
		if at, err = parseLink(link); err != nil {
			return err
		}
	}
	slices.Reverse(added)
	r.written = append(r.written, added...)
	return nil
}
