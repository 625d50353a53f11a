package parquet_test

import (
	"bytes"
	"encoding/binary"
	"slices"
	"testing"

	pq "github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/schema"

	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/table"
	"github.com/culvert-sync/culvert/internal/table/tabletest"
)

var required, optional, repeated = pq.Repetitions.Required, pq.Repetitions.Optional, pq.Repetitions.Repeated

// stored is a file of one column, which arrow-go writes. Every leaf gets the same slots.
type stored struct {
	node       schema.Node
	defs, reps []int16
	numbers    []int32
	binaries   []string
	properties []pq.WriterProperty

	typ  string
	rows []string
}

func (s stored) write(t testing.TB) []byte {
	t.Helper()
	var out bytes.Buffer
	root := group("root", required, schema.ConvertedTypes.None, s.node).(*schema.GroupNode)
	w := file.NewParquetWriter(&out, root, file.WithWriterProps(pq.NewWriterProperties(s.properties...)))
	rows, err := w.AppendRowGroupChecked()
	must(t, err)
	for range w.NumColumns() {
		column, err := rows.NextColumn()
		must(t, err)
		switch c := column.(type) {
		case *file.Int32ColumnChunkWriter:
			_, err = c.WriteBatch(s.numbers, s.defs, s.reps)
		case *file.ByteArrayColumnChunkWriter:
			_, err = c.WriteBatch(binaries[pq.ByteArray](s.binaries), s.defs, s.reps)
		case *file.FixedLenByteArrayColumnChunkWriter:
			_, err = c.WriteBatch(binaries[pq.FixedLenByteArray](s.binaries), s.defs, s.reps)
		}
		must(t, err)
	}
	must(t, w.Close())
	return out.Bytes()
}

func binaries[T ~[]byte](texts []string) (values []T) {
	for _, text := range texts {
		values = append(values, T(text))
	}
	return values
}

func group(name string, r pq.Repetition, as schema.ConvertedType, fields ...schema.Node) schema.Node {
	return schema.Must(schema.NewGroupNodeConverted(name, r, fields, as, -1))
}

func number(name string, r pq.Repetition) schema.Node { return schema.NewInt32Node(name, r, -1) }

func leaf(as schema.LogicalType, physical pq.Type, length int) schema.Node {
	return schema.Must(schema.NewPrimitiveNodeLogical("v", required, as, physical, length, -1))
}

func olderLayouts() []stored {
	none, list, pairs := schema.ConvertedTypes.None, schema.ConvertedTypes.List, schema.ConvertedTypes.MapKeyValue
	// Two rows: one with two items, and an empty one.
	twoRows := func(node schema.Node, typ, first string) stored {
		return stored{node: node, defs: []int16{1, 1, 0}, reps: []int16{0, 1, 0}, numbers: []int32{1, 2}, typ: typ, rows: []string{first, "[]"}}
	}
	listOf := func(item schema.Node) schema.Node { return group("v", required, list, item) }
	x := func() schema.Node { return number("x", required) }
	y := func() schema.Node { return number("y", required) }
	return []stored{
		twoRows(number("v", repeated), "array<int>", "[1, 2]"),
		twoRows(group("v", repeated, none, x()), "array<{x = int}>", "[[1], [2]]"),
		twoRows(listOf(number("element", repeated)), "array<int>", "[1, 2]"),
		twoRows(listOf(group("bag", repeated, none, x())), "array<int>", "[1, 2]"),
		twoRows(listOf(group("array", repeated, none, x())), "array<{x = int}>", "[[1], [2]]"),
		twoRows(listOf(group("v_tuple", repeated, none, x())), "array<{x = int}>", "[[1], [2]]"),
		twoRows(listOf(group("element", repeated, none, x(), y())), "array<{x = int, y = int}>", "[[1, 1], [2, 2]]"),
		twoRows(group("v", required, pairs, group("map", repeated, none, x(), y())), "map<int, int>", "[[1, 1], [2, 2]]"),
		twoRows(group("v", required, schema.ConvertedTypes.Map, group("map", repeated, pairs, x(), y())), "map<int, int>", "[[1, 1], [2, 2]]"),
		twoRows(group("v", required, schema.ConvertedTypes.Map, group("key_value", repeated, none, x())), "array<int>", "[1, 2]"),
		{
			node: group("v", optional, list, group("array", repeated, list, number("array", repeated))),
			defs: []int16{3, 3, 2, 0}, reps: []int16{0, 2, 1, 0}, numbers: []int32{1, 2},
			typ: "array<array<int>>", rows: []string{"[[1, 2], []]", "NULL"},
		},
	}
}

func rareTypes() []stored {
	fixed, variable := pq.Types.FixedLenByteArray, pq.Types.ByteArray
	return []stored{
		{
			node: leaf(schema.Float16LogicalType{}, fixed, 2), binaries: []string{"\x00\x3e", "\x01\x00", "\xff\xfb", "\x00\x7c"},
			typ: "float", rows: []string{"1.5", "5.9604645e-08", "-65504", "+Inf"},
		},
		{
			node: leaf(schema.NewDecimalLogicalType(9, 2), variable, 0), binaries: []string{"\xff", "\x00\x80", string(slices.Repeat([]byte{0xff}, 20))},
			typ: "decimal(9, 2)", rows: []string{"-1", "128", "-1"},
		},
		{node: leaf(schema.JSONLogicalType{}, variable, 0), binaries: []string{"[1]"}, typ: "string", rows: []string{`"[1]"`}},
		{node: leaf(schema.EnumLogicalType{}, variable, 0), binaries: []string{"RED"}, typ: "string", rows: []string{`"RED"`}},
		{node: leaf(schema.BSONLogicalType{}, variable, 0), binaries: []string{"\xff"}, typ: "bytes", rows: []string{`"\xff"`}},
		{node: leaf(nil, fixed, 3), binaries: []string{"abc"}, typ: "bytes", rows: []string{`"abc"`}},
	}
}

func TestOlderLayoutsAndRareTypes(t *testing.T) {
	for _, s := range slices.Concat(olderLayouts(), rareTypes()) {
		for _, version := range []pq.DataPageVersion{pq.DataPageV1, pq.DataPageV2} {
			s.properties = []pq.WriterProperty{pq.WithDataPageVersion(version), pq.WithCompression(compress.Codecs.Gzip)}
			if s.numbers != nil {
				s.properties = append(s.properties, pq.WithDictionaryDefault(false), pq.WithEncoding(pq.Encodings.DeltaBinaryPacked))
			}
			batches := read(t, s.write(t), nil)
			equal(t, s.typ, batches[0].Table.Columns[0].Type.String())
			equal(t, s.rows, tabletest.Rows(batches...))
		}
	}
}

func TestEveryEncodingOfBinariesAcrossPages(t *testing.T) {
	var texts, want []string
	for i := range 3000 {
		text := "k" + string(rune('a'+i/26%26)) + string(rune('a'+i%26))
		texts, want = append(texts, text), append(want, `"`+text+`"`)
	}
	for physical, encodings := range map[pq.Type][]pq.Encoding{
		pq.Types.ByteArray:         {pq.Encodings.Plain, pq.Encodings.DeltaByteArray, pq.Encodings.DeltaLengthByteArray},
		pq.Types.FixedLenByteArray: {pq.Encodings.Plain, pq.Encodings.ByteStreamSplit},
	} {
		for _, e := range encodings {
			equal(t, want, rowsOf(t, stored{node: leaf(nil, physical, 3), binaries: texts, properties: []pq.WriterProperty{
				pq.WithDictionaryDefault(false), pq.WithEncoding(e), pq.WithDataPageSize(1000), pq.WithBatchSize(700),
			}}.write(t)))
		}
	}
}

func TestValuesThatBreakTheirOwnTypeAreRefused(t *testing.T) {
	int32s := pq.Types.Int32
	for want, s := range map[string]stored{
		"300 does not fit":  {node: leaf(schema.NewIntLogicalType(8, true), int32s, 0), numbers: []int32{300}},
		"more digits":       {node: leaf(schema.NewDecimalLogicalType(2, 0), int32s, 0), numbers: []int32{-100}},
		"not a time of day": {node: leaf(schema.NewTimeLogicalType(true, schema.TimeUnitMillis), int32s, 0), numbers: []int32{-1}},
		"null key": {
			node: group("v", required, schema.ConvertedTypes.Map, group("map", repeated, schema.ConvertedTypes.None, number("key", optional), number("value", optional))),
			defs: []int16{1}, reps: []int16{0},
		},
	} {
		_, err := tryRead(s.write(t), nil)
		refused(t, err, diag.BadValue, `row 1, column "v"`, want)
	}

	latin1 := stored{node: leaf(schema.StringLogicalType{}, pq.Types.ByteArray, 0), binaries: []string{"caf\xe9"}}.write(t)
	_, err := tryRead(latin1, nil)
	refused(t, err, diag.BadEncoding, "as bytes")
	equal(t, []string{`"caf\xe9"`}, tabletest.Rows(read(t, latin1, tableOf("v", table.Of(table.Bytes)))...))
}

func TestSchemasAndRowsPastTheLimitsAreRefused(t *testing.T) {
	for _, depth := range []int{table.MaxNesting + 1, 200} {
		node := number("v", required)
		for range depth {
			node = group("v", required, schema.ConvertedTypes.None, node)
		}
		_, err := tryRead(stored{node: node, numbers: []int32{1}}.write(t), nil)
		refused(t, err, diag.RecordTooLarge, "32 levels")
	}

	_, err := tryRead(stored{node: leaf(schema.NewDecimalLogicalType(90, 0), pq.Types.ByteArray, 0), binaries: []string{"1"}}.write(t), nil)
	refused(t, err, diag.NotSupported, `"v"`, "76 digits")

	const items = 70 // of one entry in the dictionary
	_, err = tryRead(stored{
		node: schema.NewByteArrayNode("v", repeated, -1), binaries: slices.Repeat([]string{string(make([]byte, 1<<20-100))}, items),
		defs: slices.Repeat([]int16{1}, items), reps: append([]int16{0}, slices.Repeat([]int16{1}, items-1)...),
	}.write(t), nil)
	refused(t, err, diag.RecordTooLarge, "64 MiB")
}

func TestFixedLengthValuesInDeltaPages(t *testing.T) {
	// arrow-go cannot write these, so a file of binaries of one length gets a second footer.
	data := stored{
		node: leaf(nil, pq.Types.ByteArray, 0), binaries: []string{"abc", "abd", "abd", "xyz"},
		properties: []pq.WriterProperty{pq.WithDictionaryDefault(false), pq.WithEncoding(pq.Encodings.DeltaByteArray)},
	}.write(t)
	library, err := file.NewParquetReader(bytes.NewReader(data))
	must(t, err)
	meta := library.MetaData()
	meta.FileMetaData.Schema = schema.ToThrift(group("root", required, schema.ConvertedTypes.None, leaf(nil, pq.Types.FixedLenByteArray, 3)).(*schema.GroupNode))
	footer, err := meta.Serialize(t.Context())
	must(t, err)
	data = append(binary.LittleEndian.AppendUint32(append(data, footer...), uint32(len(footer))), "PAR1"...)
	equal(t, []string{`"abc"`, `"abd"`, `"abd"`, `"xyz"`}, rowsOf(t, data))
}
