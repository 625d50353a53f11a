package parquet

import (
	"encoding/binary"
	"hash/crc32"
	"math/bits"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	pq "github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/apache/arrow-go/v18/parquet/metadata"

	"github.com/culvert-sync/culvert/internal/diag"
)

// chunk gathers one stored column of the open row group. A page is gathered in
// the plain encoding; statistics and the dictionary work on it when it is full.
type chunk struct {
	form
	at    level // of a value
	codec compress.Compression
	chunkState
}

// chunkState is what a chunk forgets when its row group ends.
type chunkState struct {
	// The open page.
	defs, reps []uint8
	values     []byte
	count      int

	pages        [][]byte // with their headers
	stored, size int      // of those, after and before compression
	slots, nulls int
	bounds       bounds

	// The first pages use the dictionary; once one does not, no later one does.
	dictionary          dictionary
	indexed, plainPages int32
}

func (c *chunk) memory() int {
	return c.stored + cap(c.defs) + cap(c.reps) + cap(c.values) + c.dictionary.memory()
}

// add takes whole rows, so that no row spans two pages.
func (c *chunk) add(ws *workspace, a arrow.Array, in slots) (err error) {
	c.defs = append(c.defs, in.defs...)
	if c.at.rep > 0 {
		c.reps = append(c.reps, in.reps...)
	}
	if len(in.cells) > 0 {
		if c.values, err = c.encode(c.values, a, in.cells); err != nil {
			return err
		}
		c.count += len(in.cells)
	}
	if len(c.values)+len(c.defs) < pageSize {
		return nil
	}
	return c.endPage(ws)
}

func (c *chunk) endPage(ws *workspace) error {
	page := ws.page[:0]
	if c.at.rep > 0 {
		page = appendLevels(page, c.reps, c.at.rep)
	}
	page, encoding := c.appendValues(ws, appendLevels(page, c.defs, c.at.def))
	ws.page = page
	rle := int32(pq.Encodings.RLE)
	sealed, err := c.seal(ws, page, pageHeader{kind: dataPage, values: int32(len(c.defs)), encoding: int32(encoding), defEncoding: rle, repEncoding: rle})
	if err != nil {
		return err
	}
	c.pages = append(c.pages, sealed)
	c.slots += len(c.defs)
	c.nulls += len(c.defs) - c.count
	c.defs, c.reps, c.values, c.count = c.defs[:0], c.reps[:0], c.values[:0], 0
	return nil
}

func (c *chunk) appendValues(ws *workspace, page []byte) ([]byte, pq.Encoding) {
	if c.plainPages == 0 && c.physical != pq.Types.Boolean {
		known := len(c.dictionary.values)
		ws.indexes = resize(ws.indexes, c.count)
		if c.dictionary.index(ws.indexes, c.values, c.width) {
			c.indexed++
			c.bounds.include(c.form, c.dictionary.values[known:])
			width := max(1, bits.Len(uint(c.dictionary.len()-1)))
			return appendRuns(append(page, byte(width)), ws.indexes, width), pq.Encodings.PlainDict
		}
	}
	c.plainPages++
	c.bounds.include(c.form, c.values)
	if c.physical == pq.Types.Boolean {
		return appendPacked(page, c.values, 1), pq.Encodings.Plain
	}
	return append(page, c.values...), pq.Encodings.Plain
}

// seal returns a page as it is stored, and counts its bytes.
func (c *chunk) seal(ws *workspace, page []byte, h pageHeader) ([]byte, error) {
	if len(page) > maxPage {
		return nil, diag.UnwritableValue.Errorf("the values of a few rows take more than %d MiB", maxPage>>20).
			Fix("leave the column out with sink_columns, or write another format")
	}
	data, err := ws.compress(c.codec, page)
	if err != nil {
		return nil, err
	}
	h.size, h.stored, h.crc = int32(len(page)), int32(len(data)), int32(crc32.ChecksumIEEE(data))
	header := h.append(make([]byte, 0, 64))
	c.size += len(header) + len(page)
	c.stored += len(header) + len(data)
	return append(slices.Clip(header), data...), nil
}

// flush writes the column and frees its memory.
func (c *chunk) flush(ws *workspace, out *output, meta *metadata.ColumnChunkMetaDataBuilder) error {
	if len(c.defs) > 0 {
		if err := c.endPage(ws); err != nil {
			return err
		}
	}
	info := metadata.ChunkMetaInfo{NumValues: int64(c.slots), IndexPageOffset: -1, DataPageOffset: out.size}
	encodings := metadata.EncodingStats{DataEncodingStats: map[pq.Encoding]int32{}}
	if c.plainPages > 0 {
		encodings.DataEncodingStats[pq.Encodings.Plain] = c.plainPages
	}
	if c.indexed > 0 {
		sealed, err := c.seal(ws, c.dictionary.values, pageHeader{kind: dictionaryPage, values: int32(c.dictionary.len()), encoding: int32(pq.Encodings.PlainDict)})
		if err != nil {
			return err
		}
		c.pages = slices.Insert(c.pages, 0, sealed)
		info.DictPageOffset, info.DataPageOffset = out.size, out.size+int64(len(sealed))
		encodings.DataEncodingStats[pq.Encodings.PlainDict] = c.indexed
		encodings.DictEncodingStats = map[pq.Encoding]int32{pq.Encodings.PlainDict: 1}
	}
	for _, page := range c.pages {
		if err := out.write(page); err != nil {
			return err
		}
	}
	info.CompressedSize, info.UncompressedSize = int64(c.stored), int64(c.size)
	meta.SetStats(c.bounds.statistics(c.form, c.nulls))
	err := meta.Finish(info, c.indexed > 0, c.indexed > 0 && c.plainPages > 0, encodings)
	c.chunkState = chunkState{}
	return err
}

// appendLevels appends levels after their length, as a version 1 page has them.
func appendLevels(dst []byte, levels []uint8, highest int16) []byte {
	start := len(dst)
	dst = appendRuns(append(dst, 0, 0, 0, 0), levels, bits.Len(uint(highest)))
	binary.LittleEndian.PutUint32(dst[start:], uint32(len(dst)-start-4))
	return dst
}
