package parquet

import (
	"bufio"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"slices"

	"github.com/apache/arrow-go/v18/arrow/memory"
	pq "github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/schema"
	"github.com/apache/thrift/lib/go/thrift"

	"github.com/culvert-sync/culvert/internal/diag"
)

// pages streams one column of a row group to the library's decoders, holding
// one page and the dictionary.
type pages struct {
	file.PageReader // nil: reading from the start needs only the methods below

	column   *schema.Column
	source   storage
	in       *bufio.Reader
	protocol thrift.TProtocol
	codec    compress.Compression
	stored   int64 // bytes of the whole column
	size     int64 // the same before compression
	left     int64 // values

	raw, plain []byte
	expanded   []byte // see undelta
	page       file.Page
	err        error
}

// storage remembers a failure to read, so that it is not taken for damage.
type storage struct {
	io.Reader
	err error
}

func (s *storage) Read(p []byte) (int, error) {
	n, err := s.Reader.Read(p)
	if err != nil && err != io.EOF {
		s.err = err
	}
	return n, err
}

func (f *File) openPages(group, column int) (*pages, error) {
	const (
		readAhead = 64 << 10
		slack     = 100 // old versions of parquet-mr leave a header out of the size
	)
	chunk := f.meta.RowGroups[group].Columns[column]
	meta := chunk.MetaData
	switch {
	case chunk.CryptoMetadata != nil:
		return nil, errEncrypted()
	case meta == nil:
		return nil, damaged("the footer does not say where the column is")
	case chunk.GetFilePath() != "":
		return nil, diag.NotSupported.Errorf("the file is a summary of other Parquet files and holds no rows itself").
			Fix("leave it out with file_filter_pattern")
	case compress.Compression(meta.Codec) == compress.Codecs.Lzo:
		return nil, diag.NotSupported.Errorf("Parquet files compressed with LZO are not supported yet").
			Fix("write the file with another codec")
	}
	start := meta.DataPageOffset
	if at := meta.GetDictionaryPageOffset(); at > 0 && (at < start || start == 0) {
		start = at
	}
	if start < 0 || start > f.end || meta.TotalCompressedSize < 0 || meta.TotalCompressedSize > f.end-start {
		return nil, damaged("the column lies outside the file")
	}
	p := &pages{
		column: f.meta.Schema.Column(column),
		codec:  compress.Compression(meta.Codec),
		stored: min(meta.TotalCompressedSize+slack, f.end-start),
		size:   meta.TotalUncompressedSize,
		left:   meta.NumValues,
	}
	p.source.Reader = io.NewSectionReader(f.r, start, p.stored)
	p.in = bufio.NewReaderSize(&p.source, int(min(p.stored, readAhead)))
	p.protocol = compact(&thrift.StreamTransport{Reader: p.in})
	return p, nil
}

// Next moves to the next page that has values.
func (p *pages) Next() bool {
	for p.page = nil; p.page == nil && p.left > 0 && p.err == nil; {
		p.page, p.err = p.read()
	}
	return p.page != nil
}

func (p *pages) Page() file.Page { return p.page }

func (p *pages) Err() error { return p.err }

// GetDictionaryPage is asked only if Next did not yield a dictionary first.
func (p *pages) GetDictionaryPage() (*file.DictionaryPage, error) {
	return nil, errors.New("its dictionary is missing")
}

// read returns nil for a page that is of no use.
func (p *pages) read() (file.Page, error) {
	var h pageHeader
	if err := h.read(p.protocol, 0); err != nil {
		return nil, errors.New("a page header cannot be decoded")
	}
	if err := p.check(&h); err != nil {
		return nil, err
	}
	p.raw = resize(p.raw, int(h.stored))
	if _, err := io.ReadFull(p.in, p.raw); err != nil {
		return nil, errors.New("a page is cut short")
	}
	if h.hasCRC && crc32.ChecksumIEEE(p.raw) != uint32(h.crc) {
		return nil, errors.New("a page does not match its checksum")
	}
	isData := h.kind == dataPage || h.kind == dataPageV2
	if h.kind != dictionaryPage && (!isData || h.values == 0) {
		return nil, nil
	}
	p.plain = resize(p.plain, int(h.size))
	levels, codec := int(h.defSize+h.repSize), p.codec // version 2 does not compress its levels
	if h.uncompressed {
		codec = compress.Codecs.Uncompressed
	}
	copy(p.plain, p.raw[:levels])
	if err := decompress(codec, p.plain[levels:], p.raw[levels:]); err != nil {
		return nil, fmt.Errorf("a page cannot be decompressed: %w", err)
	}
	return p.wrap(&h)
}

// wrap presents the decompressed page as the library's.
func (p *pages) wrap(h *pageHeader) (file.Page, error) {
	if h.kind == dictionaryPage {
		data := memory.NewBufferBytes(p.plain)
		p.plain = nil // the decoder keeps it
		return file.NewDictionaryPage(data, h.values, pq.Encoding(h.encoding)), nil
	}
	page, encoding, err := p.undelta(h, p.plain)
	if err != nil {
		return nil, err
	}
	data := memory.NewBufferBytes(page)
	p.left -= int64(h.values)
	if h.kind == dataPageV2 {
		return file.NewDataPageV2(data, h.values, h.nulls, h.rows, encoding, h.defSize, h.repSize, h.size, false), nil
	}
	return file.NewDataPageV1(data, h.values, encoding, pq.Encoding(h.defEncoding), pq.Encoding(h.repEncoding), h.size), nil
}

// check comes before anything is allocated on the header's word.
func (p *pages) check(h *pageHeader) error {
	// A page may outgrow what the footer says, since some writers get that wrong,
	// but not by more than data ordinarily compresses.
	const ratio = 1000
	switch size, stored := int64(h.size), int64(h.stored); {
	case min(h.size, h.stored, h.values, h.defSize, h.repSize) < 0,
		stored > p.stored,
		size > max(p.size, ratio*stored),
		int64(h.defSize)+int64(h.repSize) > min(size, stored),
		h.kind != dictionaryPage && int64(h.values) > p.left:
		return errors.New("a page header gives impossible sizes")
	case max(size, stored) > maxPage:
		return diag.RecordTooLarge.Errorf("a page is larger than %d MiB", maxPage>>20).
			Fix("write the file with smaller pages or row groups")
	}
	return nil
}

// explain turns an error from decoding these pages into one for the operator.
func (p *pages) explain(err error) error {
	if p.source.err != nil {
		return p.source.err
	}
	if _, coded := errors.AsType[*diag.Error](err); coded {
		return err
	}
	return damaged("%v", err)
}

// resize returns n elements of any value, in the memory of s if they fit.
func resize[T any](s []T, n int) []T { return slices.Grow(s[:0], n)[:n] }
