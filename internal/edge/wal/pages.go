package wal

import (
	"context"
	"encoding/binary"
	"io"
	"iter"
)

// This file reads rows straight from the pages of a SQLite file, as described at
// https://sqlite.org/fileformat2.html. SQLite itself gives up at a bad header or inner
// page, although the rows below it are intact. Nothing read here is trusted until its
// checksum is right.

const (
	tableLeaf  = 0x0d
	freePage   = 2
	mapEntries = pageSize / 5
	maxRowSize = 64 << 20
)

// row is the record of one table row.
type row struct {
	id     int64
	values []value
}

// value is an integer, or a text or blob.
type value struct {
	number int64
	bytes  []byte
}

// cell is the place of a row.
type cell struct {
	page   uint32
	offset int
}

type pageFile struct {
	file  io.ReaderAt
	pages uint32
}

func newPageFile(file io.ReaderAt, size int64) pageFile {
	return pageFile{file, uint32((size + pageSize - 1) / pageSize)}
}

// read fills buf with a page, and with zeros where that cannot be read.
func (f pageFile) read(page uint32, buf []byte) {
	n, _ := f.file.ReadAt(buf, int64(page-1)*pageSize)
	clear(buf[n:])
}

// cells yields the rows of every table leaf that is in use.
func (f pageFile) cells(ctx context.Context) iter.Seq[cell] {
	return func(yield func(cell) bool) {
		buf, pointerMap := make([]byte, pageSize), make([]byte, pageSize)
		for page := uint32(2); page <= f.pages && ctx.Err() == nil; page++ {
			// A pointer map says which of the pages after it are free, and so hold deleted rows.
			entry := (page - 2) % (mapEntries + 1)
			if entry == 0 {
				f.read(page, pointerMap)
				continue
			}
			if f.read(page, buf); buf[0] != tableLeaf || pointerMap[5*(entry-1)] == freePage {
				continue
			}
			for i := range min(int(binary.BigEndian.Uint16(buf[3:])), pageSize/8) {
				if offset := int(binary.BigEndian.Uint16(buf[8+2*i:])); offset >= 8 && offset < pageSize && !yield(cell{page, offset}) {
					return
				}
			}
		}
	}
}

// row reads a cell, following its overflow pages. It has no values if that fails.
func (f pageFile) row(at cell) row {
	buf := make([]byte, pageSize)
	f.read(at.page, buf)
	size, rest := varint(buf[at.offset:])
	id, rest := varint(rest)
	if size < 0 || size > min(maxRowSize, int64(f.pages)*pageSize) {
		return row{}
	}
	const most, least = pageSize - 35, (pageSize-12)*32/255 - 23
	local := int(size)
	if local > most {
		if local = least + (local-least)%(pageSize-4); local > most {
			local = least
		}
	}
	if local > len(rest) {
		return row{}
	}
	record, link := append([]byte(nil), rest[:local]...), rest[local:]
	for len(record) < int(size) {
		if len(link) < 4 {
			return row{}
		}
		next := binary.BigEndian.Uint32(link)
		if next < 2 || next > f.pages {
			return row{}
		}
		f.read(next, buf)
		record, link = append(record, buf[4:min(pageSize, 4+int(size)-len(record))]...), buf
	}
	return row{id, decodeRecord(record)}
}

func decodeRecord(record []byte) (values []value) {
	headerSize, header := varint(record)
	if headerSize < int64(len(record)-len(header)) || headerSize > int64(min(len(record), 128)) {
		return nil
	}
	header, body := record[len(record)-len(header):headerSize], record[headerSize:]
	for len(header) > 0 {
		var kind, size int64
		var v value
		switch kind, header = varint(header); {
		case kind >= 12:
			size = (kind - 12) / 2
		case kind >= 0 && kind <= 7:
			size = [...]int64{0, 1, 2, 3, 4, 6, 8, 8}[kind]
		case kind == 9:
			v.number = 1
		}
		if size > int64(len(body)) {
			return nil
		}
		if v.bytes, body = body[:size], body[size:]; kind < 7 {
			for _, b := range v.bytes { // none of ours is negative
				v.number = v.number<<8 | int64(b)
			}
		}
		values = append(values, v)
	}
	return values
}

// varint reads SQLite's big-endian integer of up to nine bytes. It returns -1 if b ends first.
func varint(b []byte) (n int64, rest []byte) {
	for i, c := range b {
		if i == 8 {
			return n<<8 | int64(c), b[9:]
		}
		if n = n<<7 | int64(c&0x7f); c < 0x80 {
			return n, b[i+1:]
		}
	}
	return -1, nil
}
