package parquet

import (
	"hash/crc32"
	"math/bits"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	pq "github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/compress"

	"github.com/culvert-sync/culvert/internal/diag"
)

// dictionaryRest is for how many row groups a column goes without a dictionary, once one did not pay.
const dictionaryRest = 3

// chunk gathers one stored column of the open row group. A page is gathered in
// the plain encoding; statistics and the dictionary work on it when it is full.
//
// Pages are plain or use a dictionary. The encodings of version 2 would often be
// smaller, but many engines that read Parquet refuse them.
type chunk struct {
	form
	*paging
	path     []string
	at       level // of a value
	resting  int   // row groups until a dictionary is tried again
	integers integerPages
	openPage
	chunkState
}

// openPage is the slots that are not yet in a page.
type openPage struct {
	defs, reps []uint8
	values     []byte
	count      int
}

// chunkState is what a chunk forgets when its row group ends.
type chunkState struct {
	pages          [][]byte // with their headers, in pieces on the shelf
	stored, size   int      // of those, after and before compression
	dictionaryPage int      // its part of stored
	slots, nulls   int
	bounds         bounds

	// The first pages use the dictionary; once one does not, no later one does.
	dictionary          dictionary
	indexed, plainPages int32
}

// memory leaves out the shelf.
func (c *chunk) memory() int {
	return cap(c.defs) + cap(c.reps) + cap(c.values) + c.dictionary.memory()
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
	if len(c.values)+len(c.defs) < c.pageSize {
		return nil
	}
	return c.endPage(ws)
}

func (c *chunk) endPage(ws *workspace) (err error) {
	page := ws.page[:0]
	if c.at.rep > 0 {
		page = appendLevels(page, c.reps, c.at.rep)
	}
	c.values = slices.Grow(c.values, headSize)
	page, encoding := c.appendValues(ws, appendLevels(page, c.defs, c.at.def))
	ws.page = page
	rle := int32(pq.Encodings.RLE)
	c.pages, err = c.seal(ws, c.pages, page, pageHeader{kind: dataPage, values: int32(len(c.defs)), encoding: int32(encoding), defEncoding: rle, repEncoding: rle})
	c.slots += len(c.defs)
	c.nulls += len(c.defs) - c.count
	c.openPage = openPage{defs: c.defs[:0], reps: c.reps[:0], values: c.values[:0]}
	return err
}

func (c *chunk) appendValues(ws *workspace, page []byte) ([]byte, pq.Encoding) {
	if c.plainPages == 0 && c.resting == 0 && c.physical != pq.Types.Boolean {
		known := len(c.dictionary.values)
		ws.indexes = resize(ws.indexes, c.count)
		if c.dictionary.index(ws.indexes, c.values, c.width) {
			c.indexed++
			c.bounds.include(c.form, c.dictionary.values[known:])
			width := max(1, bits.Len(uint(c.dictionary.len()-1)))
			return appendRuns(append(page, byte(width)), ws.indexes, width, pack), pq.Encodings.PlainDict
		}
		// A page that a row group's end cut short says too little.
		if c.indexed == 0 && len(c.values) >= c.pageSize/2 {
			c.resting = 1 + dictionaryRest
		}
	}
	c.plainPages++
	c.bounds.include(c.form, c.values)
	if c.physical == pq.Types.Boolean {
		return packBytes(page, c.values, 1), pq.Encodings.Plain
	}
	return append(page, c.values...), pq.Encodings.Plain
}

// seal puts a page on the shelf as it is stored, counts its bytes, and appends its pieces.
func (c *chunk) seal(ws *workspace, pieces [][]byte, page []byte, h pageHeader) ([][]byte, error) {
	if len(page) > maxPage {
		return nil, diag.UnwritableValue.Errorf("the values of a few rows take more than %d MiB", maxPage>>20).
			Fix("leave the column out with sink_columns, or write another format")
	}
	data, err := c.compress(ws, page, h)
	if err != nil {
		return nil, err
	}
	h.size, h.stored, h.crc = int32(len(page)), int32(len(data)), int32(crc32.ChecksumIEEE(data))
	ws.header = h.append(ws.header[:0])
	c.size += len(ws.header) + len(page)
	c.stored += len(ws.header) + len(data)
	return c.shelf.put(c.shelf.put(pieces, ws.header), data), nil
}

func (c *chunk) compress(ws *workspace, page []byte, h pageHeader) ([]byte, error) {
	if c.codec == compress.Codecs.Snappy && c.physical == pq.Types.Int64 && pq.Encoding(h.encoding) == pq.Encodings.Plain {
		return c.integers.compress(&ws.compressor, page, c.count)
	}
	return ws.compress(c.codec, page)
}

// flush writes the column.
func (c *chunk) flush(ws *workspace, out *output) error {
	if len(c.defs) > 0 {
		if err := c.endPage(ws); err != nil {
			return err
		}
	}
	if c.indexed > 0 {
		before := c.stored
		pieces, err := c.seal(ws, nil, c.dictionary.values, pageHeader{kind: dictionaryPage, values: int32(c.dictionary.len()), encoding: int32(pq.Encodings.PlainDict)})
		if err != nil {
			return err
		}
		c.dictionaryPage = c.stored - before
		out.write(pieces...)
	}
	out.write(c.pages...)
	return nil
}

// restart readies the chunk for the next row group.
func (c *chunk) restart() { c.chunkState, c.resting = chunkState{}, max(0, c.resting-1) }
