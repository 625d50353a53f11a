package verify

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"io"
	"slices"
)

// side is where a row was read. The target's rows of a key sort first.
type side uint8

const (
	targetSide side = iota
	sourceSide
)

func (s side) String() string { return [...]string{"target", "source"}[s] }

// effect is what a row does to the rows of its key.
type effect uint8

const (
	adds     effect = iota // it stands beside them
	upserts                // it or one of them stays, since lanes write in no fixed order
	replaces               // it alone stays
	removes                // none stays
)

type hash [16]byte

// record is all that is kept of a row.
type record struct {
	key    []byte // the index of its pair in four bytes, and then its values
	label  []byte // the same values for people
	hash   hash   // of the whole row
	side   side
	effect effect
}

func (r *record) pair() int { return int(binary.BigEndian.Uint32(r.key)) }

func (r *record) clone() record {
	c := *r
	c.key, c.label = slices.Clone(r.key), slices.Clone(r.label)
	return c
}

// compare brings together the records of a key, and among rows that stand side
// by side the equal ones. Others must stay in the order that they were read in.
func (r *record) compare(o *record) int {
	if order := bytes.Compare(r.key, o.key); order != 0 {
		return order
	}
	if r.effect == adds {
		return bytes.Compare(r.hash[:], o.hash[:])
	}
	return int(r.side) - int(o.side)
}

const headerSize = 2 + 4 + 1 + len(hash{})

func (r *record) appendTo(dst []byte) []byte {
	dst = binary.LittleEndian.AppendUint16(dst, uint16(len(r.key)))
	dst = binary.LittleEndian.AppendUint32(dst, uint32(len(r.label)))
	dst = append(append(dst, byte(r.effect)<<1|byte(r.side)), r.hash[:]...)
	return append(append(dst, r.key...), r.label...)
}

// readFrom reuses the record's memory. It returns [io.EOF] after the last record.
func (r *record) readFrom(in *bufio.Reader) error {
	header, err := in.Peek(headerSize)
	if err != nil {
		return err
	}
	keySize, labelSize := int(binary.LittleEndian.Uint16(header)), int(binary.LittleEndian.Uint32(header[2:]))
	r.effect, r.side, r.hash = effect(header[6]>>1), side(header[6]&1), hash(header[7:])
	_, _ = in.Discard(headerSize) // they are buffered
	body := slices.Grow(r.key[:0], keySize+labelSize)[:keySize+labelSize]
	r.key, r.label = body[:keySize], body[keySize:]
	_, err = io.ReadFull(in, body)
	return err
}

// checksum stands for some rows, in whatever order they came.
type checksum struct {
	rows    int64
	sum     [2]uint64
	changes bool // it has updates or deletes, so their order does matter
}

func (c *checksum) add(r *record) {
	c.rows++
	c.sum[0] += binary.LittleEndian.Uint64(r.hash[:])
	c.sum[1] += binary.LittleEndian.Uint64(r.hash[8:])
	c.changes = c.changes || r.effect > upserts
}

// agree reports whether both sides are sure to hold the same rows.
func agree(sums [2]checksum) bool { return sums[sourceSide] == sums[targetSide] }
