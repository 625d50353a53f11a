// Package parquet reads and writes Apache Parquet files.
//
// The footer, the schema and the decoding of values are arrow-go's. The rest is
// here, for three reasons. Its Arrow bridge links gRPC and does not know our
// timestamps. Its page reader checks no checksum and lacks Hadoop's LZ4. Its
// column writers are slower than encoding whole pages at once.
//
// Reading goes from pages through a cursor for each stored column to an
// assembler, and on to a converter where the job declares another type. Writing
// goes from a shredder through an encoder to a chunk for each stored column.
package parquet

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/apache/arrow-go/v18/parquet/metadata"
	"github.com/apache/arrow-go/v18/parquet/schema"
	"github.com/apache/thrift/lib/go/thrift"

	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/table"
)

// A file is the magic, the row groups, the footer, its length in four bytes,
// and the magic again.
const (
	magic          = "PAR1"
	encryptedMagic = "PARE"
	tailSize       = 8
)

// Limits of what is read.
const (
	maxFooter = 256 << 20
	maxPage   = 256 << 20
	// A level of nesting takes at most two groups; the root and a leaf add two.
	maxSchemaDepth = 2*table.MaxNesting + 2
)

// File is an open Parquet file. It is safe for concurrent use, and its errors
// leave naming the file to the caller.
type File struct {
	r      io.ReaderAt
	end    int64 // of the row groups
	meta   metadata.FileMetaData
	fields []*field
}

// RowGroup describes one of the parts of a file that are read independently.
type RowGroup struct {
	Rows  int64
	Bytes int64 // as stored
}

// Open reads the footer of a file of this size.
func Open(r io.ReaderAt, size int64) (_ *File, err error) {
	defer recoverDamage(&err)
	footer, err := readFooter(r, size)
	if err != nil {
		return nil, err
	}
	f := &File{r: r, end: size - tailSize - int64(len(footer))}
	// The library's own constructor would build the schema before it is checked.
	allocate(&f.meta.FileMetaData)
	if err := f.meta.Read(context.Background(), compact(&thrift.TMemoryBuffer{Buffer: bytes.NewBuffer(footer)})); err != nil {
		return nil, damaged("its footer cannot be decoded")
	}
	if err := f.readSchema(); err != nil {
		return nil, err
	}
	for i, g := range f.meta.RowGroups {
		if g.NumRows < 0 || len(g.Columns) != f.meta.Schema.NumColumns() {
			return nil, damaged("row group %d does not match the schema", i+1)
		}
	}
	return f, nil
}

func readFooter(r io.ReaderAt, size int64) ([]byte, error) {
	read := func(at, n int64) ([]byte, error) {
		data := make([]byte, n)
		_, err := io.ReadFull(io.NewSectionReader(r, at, n), data)
		if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
			return nil, damaged("it has become shorter than %d bytes", size)
		}
		return data, err
	}
	tail, err := read(max(0, size-tailSize), min(size, tailSize))
	if err != nil {
		return nil, err
	}
	if bytes.HasSuffix(tail, []byte(encryptedMagic)) {
		return nil, errEncrypted()
	}
	room := size - tailSize - int64(len(magic))
	if room <= 0 || !bytes.HasSuffix(tail, []byte(magic)) {
		head, err := read(0, min(size, int64(len(magic))))
		if err != nil {
			return nil, err
		}
		if string(head) == magic {
			return nil, diag.BadParquet.Errorf("the Parquet file has no footer: it is cut short or still being written")
		}
		return nil, diag.BadParquet.Errorf("not a Parquet file: it starts with %q instead of %q", head, magic).
			Fix("check file_format_type, or leave the file out with file_filter_pattern")
	}
	length := int64(binary.LittleEndian.Uint32(tail))
	switch {
	case length > room:
		return nil, damaged("its footer is longer than the file")
	case length > maxFooter:
		return nil, diag.RecordTooLarge.Errorf("the Parquet footer is larger than %d MiB", maxFooter>>20).
			Fix("write the file with fewer row groups")
	}
	return read(size-tailSize-length, length)
}

func (f *File) readSchema() error {
	elements := f.meta.GetSchema()
	var open []int32 // for each enclosing group, the children still to come
	for i, e := range elements {
		if len(open) > 0 {
			open[len(open)-1]--
		}
		if n := e.GetNumChildren(); n < 0 || int(n) >= len(elements)-i {
			return damaged("its schema lacks fields")
		}
		if open = append(open, e.GetNumChildren()); len(open) > maxSchemaDepth {
			return errTooDeep()
		}
		for len(open) > 0 && open[len(open)-1] == 0 {
			open = open[:len(open)-1]
		}
		if e.LogicalType != nil && e.LogicalType.CountSetFieldsLogicalType() == 0 {
			e.LogicalType = nil // newer than the library, so read as it is stored
		}
	}
	node, err := schema.FromParquet(elements)
	if err != nil {
		return damaged("its schema is not valid: %v", err)
	}
	root := node.(*schema.GroupNode)
	f.meta.Schema = schema.NewSchema(root)
	f.fields = new(describer).members(root, level{})
	return nil
}

// Columns returns the columns in the types that hold their values exactly.
func (f *File) Columns() ([]table.Column, error) {
	columns := make([]table.Column, len(f.fields))
	for i, c := range f.fields {
		if err := checkType(c.typ, 0); err != nil {
			return nil, fmt.Errorf("column %q: %w", c.name, err)
		}
		if _, err := find(f.fields, c.name, ""); err != nil {
			return nil, err
		}
		columns[i] = table.Column{Name: c.name, Type: c.typ}
		if digits := c.fractionDigits(); digits > 0 {
			columns[i].Scale = &digits
		}
	}
	return columns, nil
}

// RowGroups returns the row groups in order. Some may have no rows.
func (f *File) RowGroups() []RowGroup {
	groups := make([]RowGroup, len(f.meta.RowGroups))
	for i, g := range f.meta.RowGroups {
		groups[i].Rows = g.NumRows
		for _, c := range g.Columns {
			if c.MetaData != nil {
				groups[i].Bytes += min(max(c.MetaData.TotalCompressedSize, 0), f.end)
			}
		}
	}
	return groups
}

// Check reports whether the file can be read as t; see [File.NewReader].
func (f *File) Check(t *table.Table) error {
	_, err := bindMembers(f.fields, t.RowType().Fields, "")
	return err
}

// allocate fills a pointer to a type that the library does not let us name.
func allocate[T any](p **T) { *p = new(T) }

func compact(t thrift.TTransport) *thrift.TCompactProtocol {
	return thrift.NewTCompactProtocolConf(t, &thrift.TConfiguration{MaxMessageSize: maxFooter})
}

func damaged(format string, args ...any) *diag.Error {
	return diag.BadParquet.Errorf("the Parquet file is damaged: "+format, args...)
}

// recoverDamage is deferred around calls into the library, which panics on some bad input.
func recoverDamage(err *error) {
	if cause := recover(); cause != nil {
		*err = damaged("%v", cause)
	}
}

func errEncrypted() error {
	return diag.NotSupported.Errorf("the Parquet file is encrypted").Fix("decrypt it with the program that wrote it")
}

func errTooDeep() error {
	return diag.RecordTooLarge.Errorf("the Parquet schema is nested more than %d levels deep", table.MaxNesting).
		Fix("write the data with less nesting")
}
