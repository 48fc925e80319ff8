package spool

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"
)

func readAfter(reader *Reader, number uint64) (all []Record, _ error) {
	for {
		records, err := reader.After(number)
		if len(records) == 0 {
			return all, err
		}
		all, number = append(all, records...), records[len(records)-1].Number
	}
}

func TestEachKeyGetsItsRecordsBackWhateverTheBuffer(t *testing.T) {
	for _, bufferBytes := range []int{0, 5000, 1 << 20, 1 << 30} {
		dir, random := t.TempDir(), rand.New(rand.NewPCG(1, uint64(bufferBytes)))
		s, added, readers := New(dir, bufferBytes), map[string][]Record{}, map[string]*Reader{}
		for number := uint64(1); number <= 400; number++ {
			key := fmt.Sprint(random.IntN(5))
			body := bytes.Repeat([]byte{byte(number)}, []int{0, 10, 300, 40_000}[random.IntN(4)])
			record := Record{Number: number, Header: fmt.Sprint("h", number), Body: body}
			if err := s.Add(key, record); err != nil {
				t.Fatal(err)
			}
			added[key] = append(added[key], record)
			if readers[key] == nil {
				readers[key] = s.Reader(key)
			}
			if number%10 > 0 {
				continue
			}
			after := random.Uint64N(number + 1)
			want := slices.DeleteFunc(slices.Clone(added[key]), func(r Record) bool { return r.Number <= after })
			got, err := readAfter(readers[key], after)
			if err != nil || !slices.EqualFunc(got, want, func(a, b Record) bool {
				return a.Number == b.Number && a.Header == b.Header && bytes.Equal(a.Body, b.Body)
			}) {
				t.Fatalf("with a buffer of %d, got %d of %d records, and %v", bufferBytes, len(got), len(want), err)
			}
		}
		if s.buffered > bufferBytes || (s.file == nil) != (bufferBytes == 1<<30) {
			t.Errorf("a buffer of %d holds %d, and the file has %d", bufferBytes, s.buffered, s.size)
		}
		if left, err := os.ReadDir(dir); len(left) > 0 || err != nil {
			t.Errorf("a crash would leave %v, %v", left, err)
		}
		s.Close()
	}
}

func TestDamageToTheFileNeverChangesARecord(t *testing.T) {
	s := New(t.TempDir(), 0)
	defer s.Close()
	for number := range uint64(2) {
		if err := s.Add("key", Record{Number: number + 1, Body: []byte("body")}); err != nil {
			t.Fatal(err)
		}
	}
	flip := func(offset int64) {
		one := make([]byte, 1)
		_, readErr := s.file.ReadAt(one, offset)
		if _, err := s.file.WriteAt([]byte{^one[0]}, offset); err != nil || readErr != nil {
			t.Fatal(readErr, err)
		}
	}
	for offset := range s.size {
		flip(offset)
		if _, err := readAfter(s.Reader("key"), 0); !errors.Is(err, errDamaged) {
			t.Errorf("with byte %d flipped, got %v", offset, err)
		}
		flip(offset)
	}
}

func TestAFailedWriteFailsLaterReads(t *testing.T) {
	s := New(filepath.Join(t.TempDir(), "missing"), 0)
	defer s.Close()
	addErr := s.Add("key", Record{Number: 1})
	if _, err := s.Reader("key").After(0); !errors.Is(addErr, ErrDisk) || !errors.Is(err, ErrDisk) {
		t.Errorf("got %v, and then %v", addErr, err)
	}
}
