package spool

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
	"slices"

	"github.com/klauspost/compress/s2"
)

// A chunk in the file is a link and then the compressed records. The link has the extent of the key's previous
// chunk, a checksum of the compressed records, and a checksum of itself.
const linkBytes = 3*8 + 2*4

var (
	errDamaged = errors.New("the temporary file is damaged")
	order      = binary.LittleEndian
)

// Record is one entry in a key's list.
type Record struct {
	Number uint64
	Header string
	Body   []byte
}

// extent says where a chunk is in the file, and the number of its last record. The zero extent is no chunk.
type extent struct {
	offset, size int64
	last         uint64
}

func (r Record) appendTo(records []byte) []byte {
	records = slices.Grow(records, 3*binary.MaxVarintLen64+len(r.Header)+len(r.Body))
	for _, number := range [...]uint64{r.Number, uint64(len(r.Header)), uint64(len(r.Body))} {
		records = binary.AppendUvarint(records, number)
	}
	return append(append(records, r.Header...), r.Body...)
}

// recordsAfter parses the records whose numbers are above a given one. Their bodies share the memory of records.
func recordsAfter(records []byte, number uint64) (found []Record) {
	varint := func() uint64 {
		value, length := binary.Uvarint(records)
		records = records[length:]
		return value
	}
	for len(records) > 0 {
		own, headerEnd := varint(), varint()
		end := headerEnd + varint()
		if own > number {
			header, body := string(records[:headerEnd]), records[headerEnd:end:end]
			found = append(found, Record{Number: own, Header: header, Body: body})
		}
		records = records[end:]
	}
	return found
}

// encode returns the chunk as it is stored. It reuses the memory of buffer.
func (c chunk) encode(buffer []byte, previous extent) []byte {
	buffer = slices.Grow(buffer[:0], linkBytes+s2.MaxEncodedLen(len(c.records)))
	compressed := s2.Encode(buffer[linkBytes:cap(buffer)], c.records)
	for _, number := range [...]uint64{uint64(previous.offset), uint64(previous.size), previous.last} {
		buffer = order.AppendUint64(buffer, number)
	}
	buffer = order.AppendUint32(buffer, crc32.ChecksumIEEE(compressed))
	buffer = order.AppendUint32(buffer, crc32.ChecksumIEEE(buffer))
	return buffer[:linkBytes+len(compressed)]
}

// parseLink returns the extent of the previous chunk.
func parseLink(link []byte) (extent, error) {
	if crc32.ChecksumIEEE(link[:28]) != order.Uint32(link[28:]) {
		return extent{}, errDamaged
	}
	return extent{
		offset: int64(order.Uint64(link)), size: int64(order.Uint64(link[8:])), last: order.Uint64(link[16:]),
	}, nil
}

// decode returns the records of a stored chunk.
func decode(stored []byte) ([]byte, error) {
	if crc32.ChecksumIEEE(stored[linkBytes:]) != order.Uint32(stored[24:]) {
		return nil, errDamaged
	}
	return s2.Decode(nil, stored[linkBytes:])
}
