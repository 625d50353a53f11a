package file

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/format"
	"github.com/culvert-sync/culvert/internal/format/cell"
	"github.com/culvert-sync/culvert/internal/format/excel"
	"github.com/culvert-sync/culvert/internal/format/scalar"
	"github.com/culvert-sync/culvert/internal/format/sniff"
	"github.com/culvert-sync/culvert/internal/spool"
	"github.com/culvert-sync/culvert/internal/table"
)

const excelFormat fileFormat = "excel"

func excelSpec() formatSpec {
	return formatSpec{
		name: excelFormat, ending: ".xlsx", entries: []string{".xlsx", ".xls"}, zipped: true, needsSchema: true,
		takes: []string{"skip_header_row_number", "csv_use_header_line"},
		read:  (*tableConfig).planExcel, write: (*sinkConfig).planExcel, compressed: noPart,
		reread: func(_ *sinkConfig, reading *tableConfig) error {
			reading.skip, reading.dialect.Formats, reading.dialect.NullFormat = 1, scalar.Formats{}, nil
			return nil
		},
	}
}

func (c *sinkConfig) planExcel(t *table.Table) newFormat {
	o := c.excel
	o.Options = c.cells()
	if _, err := excel.NewEncoder(t, o); cmp.Or(o.Formats.Check(), err) != nil {
		reportNamed(c.set, cmp.Or(o.Formats.Check(), err))
	}
	return func(s *scratch, _ func(*diag.Error)) (openFormat, error) {
		encoder, err := excel.NewEncoder(t, o)
		return func(w io.Writer) (formatWriter, error) {
			book, err := encoder.NewWriter(w, &s.packer)
			return struct {
				unbuffered
				*excel.Writer
			}{Writer: book}, err
		}, err
	}
}

func (c *tableConfig) planExcel(in *input) (readContents, error) {
	o := &sheetOptions{cells: c.cells(), name: c.sheet, byName: c.header, headerRule: headerRule{skip: c.skip, stated: c.stated, unit: "row"}}
	if c.guesses {
		o.finder = sniff.NewFinder(in.declared, c.dialect.Formats)
	}
	in.framing = fmt.Sprintf("%q %d %t", c.sheet, c.skip, c.header)
	return func(g *reading, ctx context.Context, f *openFile, from within, _ int64) error {
		return g.readExcel(ctx, &metered{openFile: f, stopped: ctx.Err}, o, from.Row)
	}, o.cells.Formats.Check()
}

// sheetOptions says how Excel is read.
type sheetOptions struct {
	cells  cell.Options
	name   string
	byName bool // or cells bind by position
	headerRule
}

// sheetDocument is the rows of a sheet below its header.
type sheetDocument struct {
	path    string
	rows    *excel.Rows
	first   string // the sheet that top is in
	top     int64  // how many of its rows are not data
	table   *table.Table
	places  []int
	decoder *excel.Decoder
	widest  int
}

func (d *sheetDocument) Next() (bool, error) {
	for {
		more, err := d.rows.Next()
		if !more || int64(d.rows.Number) > d.top || d.rows.Sheet != d.first {
			return more, placed(err, d.path, 0)
		}
	}
}

func (d *sheetDocument) Append(into *table.Builder) *format.RecordError {
	d.widest = max(d.widest, len(d.rows.Cells))
	return d.decoder.Append(into, d.rows.Cells)
}

func (d *sheetDocument) Where(bad *format.RecordError) string {
	return fmt.Sprintf("%s, cell %s!%s", printable(d.path), printable(d.rows.Sheet), d.rows.Reference(d.places[d.table.Index(bad.Column)]))
}

func (g *reading) readExcel(ctx context.Context, f *metered, o *sheetOptions, skip int64) (err error) {
	var contents io.ReaderAt = f
	size := f.Size
	if size == unknownSize { // a workbook is read from its end
		var copied spool.Spool
		defer func() { err = errors.Join(err, copied.Close()) }()
		for err == nil && ctx.Err() == nil {
			_, err = io.CopyN(&copied, io.NewSectionReader(f, copied.Size(), size), spool.Memory)
		}
		if !errors.Is(err, io.EOF) {
			return errors.Join(ctx.Err(), placed(err, f.path, 0))
		}
		contents, size = &copied, copied.Size()
	}
	book, err := excel.Open(contents, size, g.in.unpacking.ratio)
	if err != nil {
		return placed(err, f.path, 0)
	}
	defer func() { err = errors.Join(err, book.Close()) }()
	g.warnOfSheets(f.openFile, book, o)
	names, top, err := g.bindSheet(f.openFile, book, o)
	if err != nil || names == nil {
		return placed(err, f.path, 0)
	}
	var d *sheetDocument
	_, err = g.in.surveyed(func(wanted *table.Table, cells cell.Options) (document, error) {
		rows, err := book.Rows(o.name)
		if err != nil {
			return nil, placed(err, f.path, 0)
		}
		d = &sheetDocument{path: f.path, rows: rows, first: rows.Sheet, top: top, table: wanted}
		for _, c := range wanted.Columns {
			d.places = append(d.places, slices.Index(names, c.Name))
		}
		d.decoder = excel.NewDecoder(wanted, d.places, cells)
		return d, nil
	}, o.cells)
	if err == nil {
		err = g.readDocument(ctx, f, d, skip)
	}
	if err != nil {
		return err
	}
	if declared := len(g.in.declared.Columns); !o.byName && d.widest > declared {
		g.warned.log(g.log, g.in.id.Table, diag.RaggedRecords.Warnf("%q has cells in %d columns, and those after the schema's %d are dropped", f.path, d.widest, declared).
			Fix("check the schema against the sheet, or bind columns by name with use_header_line = true"))
	}
	return nil
}

// warnOfSheets names a sheet whose rows the user may take to be read.
func (g *reading) warnOfSheets(f *openFile, book *excel.Workbook, o *sheetOptions) {
	others := book.Sheets[book.Continued:]
	switch name, shown := o.name, slices.IndexFunc(others, func(s excel.Sheet) bool { return !s.Hidden }); {
	case name == "" && shown >= 0:
		g.warned.log(g.log, g.in.id.Table+" sheet", diag.PartNotRead.Warnf("%q has further sheets, such as %q, and only %q is read", f.path, others[shown].Name, book.Sheets[0].Name).
			Fix("name one in sheet_name, or each in an entry of tables_configs"))
	case book.Continued > 1 && indexOf([]string{book.Sheets[0].Name}, name) == 0:
		g.warned.log(g.log, g.in.id.Table+" sheet", diag.PartNotRead.Warnf("the rows of %q go on in the sheet %q, which is not read", f.path, book.Sheets[1].Name).
			Fix("remove sheet_name to read them all"))
	}
}
