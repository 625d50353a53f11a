package excel

import (
	"cmp"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"
	"unicode/utf16"

	"github.com/klauspost/compress/zip"

	"github.com/culvert-sync/culvert/internal/compress"
	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/format"
	"github.com/culvert-sync/culvert/internal/format/cell"
	"github.com/culvert-sync/culvert/internal/table"
)

const (
	maxSheetName = 31 // UTF-16 units

	declaration  = `<?xml version="1.0" encoding="UTF-8" standalone="yes"?>` + "\n"
	schemas      = "http://schemas.openxmlformats.org/"
	mainSpace    = schemas + "spreadsheetml/2006/main"
	relationType = schemas + "officeDocument/2006/relationships"
	contentType  = "application/vnd.openxmlformats-officedocument.spreadsheetml."
)

// Options says how a table is written.
type Options struct {
	cell.Options
	Sheet   string // "Sheet1" if empty
	MaxRows int    // of a sheet, with its header; 0 means [MaxRows]
}

// Encoder writes workbooks of one table, any number at a time. It and its
// writers are used by one goroutine.
type Encoder struct {
	table   *table.Table
	sheet   string
	maxRows int
	columns []column
	styles  styleList
	top     []byte // of each sheet, down to its header

	rows   []byte
	starts []int // where in rows a new sheet begins
	text   []byte
}

// NewEncoder fails if the table or the options do not fit a workbook. The
// error starts with the name of the option, if one is at fault.
func NewEncoder(t *table.Table, o Options) (*Encoder, error) {
	e := &Encoder{table: t, sheet: cmp.Or(o.Sheet, "Sheet1"), maxRows: cmp.Or(o.MaxRows, MaxRows)}
	if units([]byte(e.sheet)) > maxSheetName || strings.ContainsAny(e.sheet, `:\/?*[]`) || strings.Trim(e.sheet, "'") != e.sheet ||
		strings.ContainsFunc(e.sheet, func(r rune) bool { return r < ' ' }) {
		return nil, diag.BadOption.Errorf("sheet_name %.60q is not one that Excel allows", e.sheet).
			Fix(`use up to %d characters, none of : \ / ? * [ ], and no apostrophe at either end`, maxSheetName)
	}
	if len(t.Columns) > MaxColumns {
		return nil, diag.UnwritableValue.Errorf("file_format_type: %q has %d columns, and a sheet holds %d", t.ID, len(t.Columns), MaxColumns).Fix("choose some with sink_columns")
	}
	var widths, header []byte
	for i, c := range t.Columns {
		column, err := e.newColumn(c.Type, o.Options)
		if err != nil {
			return nil, err
		}
		column.open = `<c r="` + columnName(i)
		e.columns = append(e.columns, column)
		widths = fmt.Appendf(widths, `<col min="%d" max="%[1]d" width="%d" customWidth="1"/>`, i+1, 2+max(column.width, min(len(c.Name), 60)))
		if header, err = appendText(append(header, column.open+`1"`...), []byte(c.Name), boldStyle); err != nil {
			return nil, fmt.Errorf("file_format_type: the name of column %d: %w", i+1, err)
		}
	}
	if e.top = []byte(declaration + `<worksheet xmlns="` + mainSpace + `">`); widths != nil {
		e.top = fmt.Appendf(e.top, "<cols>%s</cols>", widths)
	}
	e.top = fmt.Appendf(e.top, `<sheetData><row r="1">%s</row>`, header)
	return e, nil
}

// units counts the characters of text as Excel does.
func units(text []byte) (n int) {
	for _, r := range string(text) {
		n += utf16.RuneLen(r)
	}
	return n
}

// Writer writes one workbook. It holds no rows, since each has its text in place.
type Writer struct {
	*Encoder
	zip    *zip.Writer
	part   io.Writer
	sheets int
	filled int // rows of the last sheet
}

// NewWriter begins a workbook.
func (e *Encoder) NewWriter(out io.Writer, packer *compress.Packer) (*Writer, error) {
	w := &Writer{Encoder: e, zip: zip.NewWriter(out), filled: 1}
	w.zip.RegisterCompressor(zip.Deflate, func(out io.Writer) (io.WriteCloser, error) { return packer.NewWriter(out, compress.Deflate), nil })
	if err := w.create("_rels/.rels", relations(relation("rId1", "officeDocument", "xl/workbook.xml"))); err != nil {
		return nil, err
	}
	return w, w.beginSheet()
}

func (w *Writer) create(name, start string) (err error) {
	// A fixed time, so that the same rows give the same bytes.
	header := &zip.FileHeader{Name: name, Method: zip.Deflate, Modified: time.Date(1980, 1, 1, 0, 0, 0, 0, time.UTC)}
	if w.part, err = w.zip.CreateHeader(header); err == nil {
		_, err = io.WriteString(w.part, start)
	}
	return err
}

func (w *Writer) beginSheet() error {
	w.sheets++
	return w.create(fmt.Sprintf("xl/worksheets/sheet%d.xml", w.sheets), string(w.top))
}

const sheetEnd = "</sheetData></worksheet>"

// Write has written nothing if it returns a [*format.RecordError].
func (w *Writer) Write(b *table.Batch) (err error) {
	w.rows, w.starts = w.rows[:0], w.starts[:0]
	filled := w.filled
	for row := range b.Rows {
		if filled == w.maxRows {
			w.rows = append(w.rows, sheetEnd...)
			w.starts, filled = append(w.starts, len(w.rows)), 1
		}
		filled++
		if w.rows, err = w.appendRow(w.rows, b, row, filled); err != nil {
			return err
		}
	}
	w.filled = filled
	from := 0
	for _, start := range w.starts {
		if _, err := w.part.Write(w.rows[from:start]); err != nil {
			return err
		}
		if err := w.beginSheet(); err != nil {
			return err
		}
		from = start
	}
	_, err = w.part.Write(w.rows[from:])
	return err
}

func (e *Encoder) appendRow(dst []byte, b *table.Batch, row, number int) (_ []byte, err error) {
	var buffer [12]byte
	digits := append(strconv.AppendInt(buffer[:0], int64(number), 10), '"')
	dst = append(append(append(dst, `<row r="`...), digits...), '>')
	empty := len(dst)
	for i := range e.columns {
		if c := &e.columns[i]; !table.IsNull(b.Columns[i], row) {
			if dst, err = c.write(append(append(dst, c.open...), digits...), b.Columns[i], row); err != nil {
				return dst, &format.RecordError{Column: e.table.Columns[i].Name, Err: err}
			}
		}
	}
	if len(dst) == empty {
		dst = append(append(append(dst, `<c r="A`...), digits...), nullRowStyle+"/>"...)
	}
	return append(dst, "</row>"...), nil
}

// sheetName returns the name of one of a table's sheets, counted from 1.
func sheetName(first string, number int) string {
	if number == 1 {
		return first
	}
	stem, suffix := []rune(first), fmt.Sprintf(" (%d)", number)
	if strings.HasSuffix(first, suffix) {
		suffix = fmt.Sprintf(" (%d.)", number) // or cutting it to fit could give the first sheet's name
	}
	for units([]byte(string(stem)))+len(suffix) > maxSheetName {
		stem = stem[:len(stem)-1]
	}
	return string(stem) + suffix
}

// Close writes the end of the workbook, and leaves the underlying writer open.
func (w *Writer) Close() error {
	if _, err := io.WriteString(w.part, sheetEnd); err != nil {
		return err
	}
	var sheets, links, types []byte
	for n := 1; n <= w.sheets; n++ {
		sheets = fmt.Appendf(sheets, `<sheet name="%s" sheetId="%d" r:id="rId%[2]d"/>`, appendEscaped(nil, []byte(sheetName(w.sheet, n))), n)
		links = append(links, relation(fmt.Sprint("rId", n), "worksheet", fmt.Sprintf("worksheets/sheet%d.xml", n))...)
		types = append(types, override(fmt.Sprintf("worksheets/sheet%d", n), "worksheet")...)
	}
	names := ""
	if w.sheets > 1 {
		names = fmt.Sprintf(`<definedNames><definedName name="%s" hidden="1">%d</definedName></definedNames>`, continuedName, w.sheets)
	}
	for _, part := range [][2]string{
		{"xl/workbook.xml", fmt.Sprintf(`%s<workbook xmlns="%s" xmlns:r="%s"><bookViews><workbookView/></bookViews><sheets>%s</sheets>%s</workbook>`, declaration, mainSpace, relationType, sheets, names)},
		{"xl/_rels/workbook.xml.rels", relations(string(links) + relation(fmt.Sprint("rId", w.sheets+1), "styles", "styles.xml"))},
		{"xl/styles.xml", w.styles.part()},
		{"[Content_Types].xml", declaration + `<Types xmlns="` + schemas + `package/2006/content-types">` +
			`<Default Extension="rels" ContentType="application/vnd.openxmlformats-package.relationships+xml"/><Default Extension="xml" ContentType="application/xml"/>` +
			override("workbook", "sheet.main") + override("styles", "styles") + string(types) + "</Types>"},
	} {
		if err := w.create(part[0], part[1]); err != nil {
			return err
		}
	}
	return w.zip.Close()
}

func relations(list string) string {
	return declaration + `<Relationships xmlns="` + schemas + `package/2006/relationships">` + list + "</Relationships>"
}

func relation(id, kind, target string) string {
	return `<Relationship Id="` + id + `" Type="` + relationType + "/" + kind + `" Target="` + target + `"/>`
}

func override(part, kind string) string {
	return `<Override PartName="/xl/` + part + `.xml" ContentType="` + contentType + kind + `+xml"/>`
}
