// Package excel reads and writes .xlsx workbooks as streams, in flat memory.
//
// [Workbook.Rows] walks a sheet's typed cells and needs no schema. A [Decoder]
// makes rows of a table from them, and a [Writer] writes a table.
package excel

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"path"
	"strings"

	"github.com/klauspost/compress/zip"

	"github.com/culvert-sync/culvert/internal/archive"
	"github.com/culvert-sync/culvert/internal/charset"
	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/format/xml"
)

// Excel's limits.
const (
	MaxRows    = 1 << 20
	MaxColumns = 1 << 14
	MaxText    = 32767 // UTF-16 units in a cell
)

const (
	// maxIndex is the most bytes in a part that lists sheets or styles, which is held in memory.
	maxIndex = 64 << 20
	// continuedName is the hidden name that marks a workbook whose sheets are one
	// table. Its value is how many there are.
	continuedName = "_continued_sheets"
	saveFix       = "open it in a spreadsheet program and save it as .xlsx"
)

// Workbook is an open .xlsx file. It is used by one goroutine.
type Workbook struct {
	// Sheets lists the sheets that hold cells, in the order of their tabs.
	Sheets []Sheet
	// Continued is how many sheets, from the first, a [Writer] filled with one table. It is at least 1.
	Continued int

	zip      *archive.Zip
	parts    map[string]*zip.File
	from1904 bool
	styles   []numberFormat
	strings  sharedStrings
	reading  io.Closer
}

// Sheet is one tab of a workbook.
type Sheet struct {
	Name   string
	Hidden bool
	part   string
}

// IsWorkbook tells a spreadsheet from any other zip archive.
func IsWorkbook(z *archive.Zip) bool {
	for _, f := range z.Files {
		if strings.EqualFold(f.Name, "[Content_Types].xml") || f.Name == "mimetype" {
			return true
		}
	}
	return false
}

// Open reads all of a workbook but its sheets. Shared strings that do not fit in
// memory go to a temporary file. A ratio of 0 is the default limit on expansion.
func Open(r io.ReaderAt, size, ratio int64) (*Workbook, error) {
	var head [4]byte
	switch n, err := r.ReadAt(head[:], 0); {
	case err != nil && !errors.Is(err, io.EOF):
		return nil, err
	case string(head[:n]) == "\xd0\xcf\x11\xe0":
		return nil, diag.NotSupported.Errorf("the file is an .xls workbook or has a password, and neither is supported yet").Fix(saveFix + ", without a password")
	case archive.KindOf(head[:n]) != archive.Zipped:
		return nil, notWorkbook()
	}
	z, err := archive.OpenZip(r, size, ratio)
	if err != nil {
		return nil, err
	}
	w := &Workbook{zip: z, parts: map[string]*zip.File{}, Continued: 1}
	for _, f := range z.Files {
		w.parts[partKey(f.Name)] = f
	}
	if err := w.load(); err != nil {
		return nil, errors.Join(err, w.Close())
	}
	return w, nil
}

// Close removes the temporary files, and leaves the underlying file open.
func (w *Workbook) Close() error {
	w.closePart()
	return errors.Join(w.strings.text.Close(), w.strings.ends.Close())
}

func notWorkbook() error {
	return diag.WrongFileFormat.Errorf("the file is not an .xlsx workbook").Fix("check file_format_type, or " + saveFix)
}

func damaged(format string, args ...any) error {
	return diag.BadWorkbook.Errorf("the workbook is damaged: "+format, args...).Fix(saveFix)
}

func partKey(name string) string {
	return strings.ToLower(path.Clean("/" + strings.ReplaceAll(name, `\`, "/")))
}

func (w *Workbook) load() error {
	if w.parts["/_rels/.rels"] == nil {
		return notWorkbook()
	}
	_, roots, err := w.relations("/")
	main := roots["officeDocument"]
	switch {
	case err != nil:
		return err
	case strings.HasSuffix(main, ".bin"):
		return diag.NotSupported.Errorf("the file is an .xlsb workbook, which is not supported yet").Fix(saveFix)
	case main == "":
		return notWorkbook()
	}
	sheets, byType, err := w.relations(main)
	if err == nil {
		err = w.loadSheets(main, sheets)
	}
	if part := byType["styles"]; err == nil && w.parts[part] != nil {
		err = w.loadStyles(part)
	}
	if part := byType["sharedStrings"]; err == nil && w.parts[part] != nil {
		err = w.loadStrings(part)
	}
	return err
}

// relations returns the parts that one refers to: worksheets by id, and all by type.
func (w *Workbook) relations(part string) (sheets, byType map[string]string, err error) {
	dir, name := path.Split(part)
	sheets, byType = map[string]string{}, map[string]string{}
	return sheets, byType, w.walk(dir+"_rels/"+name+".rels", func(s *xml.Scanner) error {
		if !s.Is("Relationship") {
			return nil
		}
		target, kind := attribute(s, "Target"), path.Base(attribute(s, "Type"))
		if !strings.HasPrefix(target, "/") {
			target = dir + target
		}
		if byType[kind] = partKey(target); kind == "worksheet" {
			sheets[attribute(s, "Id")] = partKey(target)
		} else {
			sheets[attribute(s, "Id")] = ""
		}
		return nil
	})
}

func (w *Workbook) loadSheets(main string, parts map[string]string) error {
	err := w.walk(main, func(s *xml.Scanner) error {
		switch {
		case s.Depth() == 2 && s.Is("workbookPr"):
			w.from1904 = attribute(s, "date1904") == "1" || attribute(s, "date1904") == "true"
		case s.Depth() == 3 && s.Is("sheet"):
			name := string(unescape([]byte(attribute(s, "name"))))
			if part, known := parts[attribute(s, "id")]; !known {
				return damaged("it lacks the sheet %q", name)
			} else if part != "" {
				w.Sheets = append(w.Sheets, Sheet{Name: name, Hidden: strings.HasSuffix(strings.ToLower(attribute(s, "state")), "hidden"), part: part})
			}
		case s.Is("definedName") && attribute(s, "name") == continuedName:
			count, err := appendContent(nil, s)
			n, _ := wholeNumber(bytes.TrimSpace(count))
			// Someone may have removed a sheet since, and added another.
			for w.Continued < min(n, len(w.Sheets)) && continues(w.Sheets[w.Continued].Name, w.Continued+1) {
				w.Continued++
			}
			return err
		}
		return nil
	})
	if err == nil && len(w.Sheets) == 0 {
		return notWorkbook()
	}
	return err
}

// continues reports whether a name ends as [sheetName] ends that of a sheet.
func continues(name string, number int) bool {
	return strings.HasSuffix(name, fmt.Sprintf(" (%d)", number)) || strings.HasSuffix(name, fmt.Sprintf(" (%d.)", number))
}

// attribute returns a value of an index, where a stray & does no harm.
func attribute(s *xml.Scanner, name string) string {
	value, _ := xml.AppendAttribute(nil, s.Raw(name))
	return string(value)
}

// openPart ends the reading of the part before.
func (w *Workbook) openPart(name string) (*xml.Scanner, error) {
	if w.closePart(); w.parts[name] == nil {
		return nil, damaged("it lacks the part %q", name)
	}
	r, err := w.zip.Open(w.parts[name])
	if err != nil {
		return nil, err
	}
	w.reading = r
	text, err := xml.Decode(r, charset.Charset{})
	return xml.NewScanner(text), err
}

func (w *Workbook) closePart() {
	if w.reading != nil {
		_ = w.reading.Close() // reading has reported whatever is wrong
		w.reading = nil
	}
}

// walk shows visit each start tag of an index.
func (w *Workbook) walk(part string, visit func(*xml.Scanner) error) error {
	if f := w.parts[part]; f != nil && f.UncompressedSize64 > maxIndex {
		return diag.BadWorkbook.Errorf("the workbook's part %q is larger than %d MiB", part, maxIndex>>20).Fix("copy the sheet into a new workbook")
	}
	return w.walkAll(part, visit)
}

func (w *Workbook) walkAll(part string, visit func(*xml.Scanner) error) error {
	s, err := w.openPart(part)
	for token := xml.Start; err == nil && token != xml.EOF; {
		if token, err = s.Next(); token == xml.Start {
			err = visit(s)
		}
	}
	return inPart(part, err)
}

// inPart keeps a fault in a workbook's XML from reading like one in the user's own.
func inPart(part string, err error) error {
	if e, ok := errors.AsType[*diag.Error](err); ok && (e.Code == diag.BadRecord || e.Code == diag.BadValue) {
		return damaged("in %s, %s", part, e.Message())
	}
	return err
}
