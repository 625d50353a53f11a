package parquet

import (
	"context"

	"github.com/apache/thrift/lib/go/thrift"
)

// pageHeader is the Thrift struct before each page, which the library keeps to itself.
type pageHeader struct {
	kind         int32
	size, stored int32 // before and after compression
	crc          int32 // of the stored bytes
	hasCRC       bool
	values       int32 // nulls included
	encoding     int32

	defEncoding, repEncoding int32 // version 1

	nulls, rows      int32 // version 2, as are the rest
	defSize, repSize int32
	uncompressed     bool
}

// The kinds of page.
const (
	dataPage       = 0
	dictionaryPage = 2
	dataPageV2     = 3
)

// The fields of a header that hold the part for one kind of page.
const (
	dataPart       = 5
	dictionaryPart = 7
	dataV2Part     = 8
)

// numbers returns the 32-bit fields of the header (0) or of a part, by their ids from 1.
func (h *pageHeader) numbers(part int16) []*int32 {
	switch part {
	case 0:
		return []*int32{&h.kind, &h.size, &h.stored, &h.crc}
	case dataPart:
		return []*int32{&h.values, &h.encoding, &h.defEncoding, &h.repEncoding}
	case dictionaryPart:
		return []*int32{&h.values, &h.encoding}
	case dataV2Part:
		return []*int32{&h.values, &h.nulls, &h.rows, &h.encoding, &h.defSize, &h.repSize}
	}
	return nil
}

// read decodes the header (0) or one of its parts.
func (h *pageHeader) read(p thrift.TProtocol, part int16) error {
	const crcField, compressedField = 4, 7
	ctx, numbers := context.Background(), h.numbers(part)
	if _, err := p.ReadStructBegin(ctx); err != nil {
		return err
	}
	for {
		_, typ, id, err := p.ReadFieldBegin(ctx)
		switch {
		case err != nil:
		case typ == thrift.STOP:
			return p.ReadStructEnd(ctx)
		case typ == thrift.I32 && id >= 1 && int(id) <= len(numbers):
			*numbers[id-1], err = p.ReadI32(ctx)
			h.hasCRC = h.hasCRC || part == 0 && id == crcField
		case typ == thrift.STRUCT && part == 0 && id > 0:
			err = h.read(p, id)
		case typ == thrift.BOOL && part == dataV2Part && id == compressedField:
			var compressed bool
			compressed, err = p.ReadBool(ctx)
			h.uncompressed = !compressed
		default:
			err = p.Skip(ctx, typ)
		}
		if err != nil {
			return err
		}
	}
}

// append encodes the header of a dictionary or a version 1 data page.
func (h *pageHeader) append(dst []byte) []byte {
	r := record{data: dst}
	numbers := func(part int16) {
		for i, n := range h.numbers(part) {
			r.int(byte(i+1), *n)
		}
	}
	part := int16(dataPart)
	if h.kind == dictionaryPage {
		part = dictionaryPart
	}
	numbers(0)
	r.part(byte(part), func() { numbers(part) })
	return append(r.data, thrift.STOP)
}
