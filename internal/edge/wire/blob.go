package wire

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"

	"github.com/klauspost/compress/s2"
)

// ErrDamaged marks a blob that is not as it was made.
var ErrDamaged = errors.New("the batch is damaged")

// BlobTarget is how many bytes of events make a good blob. Its encoder then needs
// little memory, and the cost of a batch is small beside that of its events.
const BlobTarget = 512 << 10

const (
	blobFormat      = 1
	blobHeaderBytes = 9
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// Blob is a batch of events, compressed and checksummed. An agent stores it and sends
// it as it is. Numbers are big-endian:
//
//	format = 1 (1) │ CRC-32C of the rest (4) │ events (4) │ S2 block
//
// The block holds the events, each followed by an LF.
type Blob []byte

// AppendBlob appends to dst the blob of some events. Each of them ends in an LF and
// holds no other, as compact JSON never does.
func AppendBlob(dst, events []byte) Blob {
	start := len(dst)
	dst = slices.Grow(dst, blobHeaderBytes+s2.MaxEncodedLen(len(events)))
	blob := dst[start:cap(dst)]
	blob = blob[:blobHeaderBytes+len(s2.Encode(blob[blobHeaderBytes:], events))] //nolint:staticcheck // S2 is frozen, which suits a stored format
	blob[0] = blobFormat
	binary.BigEndian.PutUint32(blob[5:], uint32(bytes.Count(events, []byte{'\n'})))
	binary.BigEndian.PutUint32(blob[1:], crc32.Checksum(blob[5:], castagnoli))
	return dst[:start+len(blob)]
}

// MaxBatchBytes is the most that [Batch.Data] takes for events of some size, encrypted or not.
func MaxBatchBytes(events int) int {
	return blobHeaderBytes + s2.MaxEncodedLen(events) + nonceBytes + tagBytes
}

// BlobInfo is what a blob says of itself.
type BlobInfo struct {
	Checksum uint32
	Events   int
	Bytes    int // once inflated
}

// Check verifies the checksum, without inflating the blob.
func (b Blob) Check() (BlobInfo, error) {
	if len(b) < blobHeaderBytes {
		return BlobInfo{}, fmt.Errorf("%w: it is cut short", ErrDamaged)
	}
	if b[0] != blobFormat {
		return BlobInfo{}, fmt.Errorf("%w, or has the newer format %d", ErrDamaged, b[0])
	}
	sum := binary.BigEndian.Uint32(b[1:])
	if sum != crc32.Checksum(b[5:], castagnoli) {
		return BlobInfo{}, fmt.Errorf("%w: its checksum is wrong", ErrDamaged)
	}
	size, err := s2.DecodedLen(b[blobHeaderBytes:])
	if err != nil {
		return BlobInfo{}, fmt.Errorf("%w: %w", ErrDamaged, err)
	}
	return BlobInfo{Checksum: sum, Events: int(binary.BigEndian.Uint32(b[5:])), Bytes: size}, nil
}

// Events checks the blob and returns its events, each with its LF. It uses buf if
// that has room. More than limit bytes are an [ErrTooLarge].
func (b Blob) Events(buf []byte, limit int) ([]byte, error) {
	info, err := b.Check()
	if err != nil {
		return nil, err
	}
	if info.Bytes > limit {
		return nil, fmt.Errorf("%w: the batch inflates to %d bytes, and the limit is %d", ErrTooLarge, info.Bytes, limit)
	}
	events, err := s2.Decode(buf[:cap(buf)], b[blobHeaderBytes:])
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrDamaged, err)
	}
	if bytes.Count(events, []byte{'\n'}) != info.Events || len(events) > 0 && events[len(events)-1] != '\n' {
		return nil, fmt.Errorf("%w: it does not hold the %d events that it claims", ErrDamaged, info.Events)
	}
	return events, nil
}
