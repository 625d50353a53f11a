package infer

import (
	"cmp"
	"context"
	"errors"
	"io"
	"math"
	"strings"

	"github.com/culvert-sync/culvert/internal/connector"
	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/format/delimited"
	"github.com/culvert-sync/culvert/internal/format/excel"
	"github.com/culvert-sync/culvert/internal/format/scalar"
	"github.com/culvert-sync/culvert/internal/format/sniff"
	"github.com/culvert-sync/culvert/internal/spool"
)

func (in *inference) scanWorkbook(ctx context.Context, c connector.Content) (err error) {
	if c.Size < 0 { // a workbook is read from its end
		var copied spool.Spool
		defer func() { err = errors.Join(err, copied.Close()) }()
		if _, err := io.Copy(&copied, io.NewSectionReader(c, 0, math.MaxInt64)); err != nil {
			return err
		}
		c.ReaderAt, c.Size = &copied, copied.Size()
	}
	book, err := excel.Open(c, c.Size, 0)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, book.Close()) }()
	t, err := in.findSheetTop(book)
	if err != nil || t == nil {
		return err
	}
	t.file = c.Name
	if in.Options.Sheet == "" && len(book.Sheets) > book.Continued {
		var others []string
		for _, sheet := range book.Sheets[book.Continued:] {
			others = append(others, sheet.Name)
		}
		in.note("sheets", diag.NotInferable.Warnf("only the first sheet is copied, and not %.40q", others[:min(len(others), 10)]).Fix("--sheet chooses another"))
	}
	columns, err := in.scanSheet(ctx, book, t)
	if err != nil {
		return err
	}
	t.width = max(t.width, len(columns))
	bound, err := in.bind(t)
	for i := range min(len(bound), len(columns)) {
		bound[i].merge(&columns[i])
	}
	return err
}

// findSheetTop finds the header as that of csv is found, from a text in the shape of the
// first rows. It returns nil for a blank sheet.
func (in *inference) findSheetTop(book *excel.Workbook) (*top, error) {
	rows, err := book.Rows(in.Options.Sheet)
	if err != nil {
		return nil, err
	}
	in.Result.Sheet = cmp.Or(in.Result.Sheet, rows.Sheet)
	var lines [][]string
	var numbers []int
	var shape []string
	t := &top{}
	for sheet := rows.Sheet; len(lines) < 4*sniff.MaxTitle; {
		if more, err := rows.Next(); err != nil {
			return nil, err
		} else if !more || rows.Sheet != sheet {
			break
		}
		if in.Options.Skip != nil && rows.Number <= *in.Options.Skip {
			continue
		}
		texts, sorts := textsOf(rows.Cells)
		lines, numbers, shape, t.width = append(lines, texts), append(numbers, rows.Number), append(shape, sorts), max(t.width, len(texts))
	}
	if lines == nil {
		return nil, nil
	}
	for i, line := range lines {
		shape[i] += strings.Repeat(";", t.width-len(line)) + "\n"
	}
	found, err := sniff.Delimited([]byte(strings.Join(shape, "")), true, delimited.Options{FieldDelimiter: ";"})
	at := found.Skip
	if in.Options.Skip != nil || found.Names == nil {
		at = 0
	}
	t.above, t.before = numbers[at]-1, numbers[at]-1
	if in.Header == nil && found.Names == nil || in.Header != nil && !*in.Header {
		t.above, t.before = numbers[0]-1, numbers[0]-1
		return t, err
	}
	t.before, t.header = numbers[at], []string{}
	for _, name := range lines[at] {
		t.header = append(t.header, tidyName(name))
	}
	for _, line := range lines[:at] {
		t.title, t.doubtful = cmp.Or(t.title, strings.TrimSpace(strings.Join(line, " "))), t.doubtful || 2*sniff.Filled(line) >= t.width
	}
	return t, err
}

// textsOf returns the texts of some cells, and a line of csv in which each text cell is just a word.
func textsOf(cells []excel.Cell) (texts []string, sorts string) {
	fields := make([]string, len(cells))
	for i, cell := range cells {
		texts, fields[i] = append(texts, string(cell.Text)), string(cell.Text)
		if (cell.Kind == excel.Text || cell.Kind >= excel.Error) && !scalar.Blank(cell.Text) {
			fields[i] = "word"
		} else {
			fields[i] = strings.TrimSpace(fields[i])
		}
	}
	return texts, strings.Join(fields, ";")
}

// scanSheet returns what each column of the sheet holds.
func (in *inference) scanSheet(ctx context.Context, book *excel.Workbook, t *top) (columns []node, _ error) {
	rows, err := book.Rows(in.Options.Sheet)
	if err != nil {
		return nil, err
	}
	// A cell that has a type is spelt one way, whatever the patterns say.
	typed, written := newReading(scalar.Formats{}, false, in.careful), in.reading(0)
	var hasTypes []bool
	for sheet := rows.Sheet; ctx.Err() == nil; {
		if more, err := rows.Next(); err != nil {
			return nil, err
		} else if !more {
			break
		}
		if rows.Sheet == sheet && rows.Number <= t.before {
			continue
		}
		if missing := len(rows.Cells) - len(columns); missing > 0 {
			columns, hasTypes = append(columns, make([]node, missing)...), append(hasTypes, make([]bool, missing)...)
		}
		for i, cell := range rows.Cells {
			switch column := &columns[i]; {
			case column.isText || cell.Kind == excel.Empty || in.Null != nil && string(cell.Text) == *in.Null:
			case cell.Kind == excel.Text || cell.Kind >= excel.Error:
				column.see(cell.Text, written)
			default:
				column.see(cell.Text, typed)
				hasTypes[i] = true
			}
		}
	}
	// Digits in text cells were meant as text, unless they stand among numbers: then they were too long for one.
	for i := range columns {
		if !hasTypes[i] && columns[i].values {
			columns[i].numbers[0].ruledOut, columns[i].notWords = true, true
		}
	}
	return columns, ctx.Err()
}
