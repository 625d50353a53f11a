// Package scalar converts single values to and from text, for every format that
// spells values out.
//
// Reading never changes a value in silence: text that its type cannot hold
// exactly is an error. Only floating-point types round, to the nearest value.
package scalar

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"strconv"
	"unicode/utf8"

	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/table"
)

// Parser appends the value that text spells, or appends nothing and returns an
// error with a code. Nulls are the caller's to spot, since each format has its
// own. A Parser keeps no reference to text, and is used by one goroutine.
type Parser func(into *table.ColumnBuilder, text []byte) error

// NewParser returns the parser of a type that is not nested. Strings and bytes
// are taken as they are; blanks around other values are ignored.
func NewParser(t table.Type, formats Formats) Parser {
	if formats.Survey != nil {
		return formats.Survey.parser(t.Kind, formats)
	}
	switch t.Kind {
	case table.Null:
		return parseNull
	case table.String:
		return parseString
	case table.Bytes:
		return parseBytes
	case table.Boolean:
		if formats.Spelling.Lenient {
			return parseLenientBoolean
		}
		return parseBoolean
	case table.TinyInt, table.SmallInt, table.Int, table.BigInt, table.Float, table.Double, table.Decimal:
		return numberParser(t, formats.Spelling)
	case table.Date:
		return dateParser(formats.Date, formats.Spelling)
	case table.Time:
		return timeParser(formats.Time, formats.Spelling)
	case table.Timestamp, table.TimestampTZ:
		return timestampParser(t.Kind, formats.DateTime, formats.Spelling)
	}
	panic("scalar: no parser for " + t.String())
}

func parseNull(into *table.ColumnBuilder, _ []byte) error {
	into.AppendNull()
	return nil
}

func parseBytes(into *table.ColumnBuilder, text []byte) error {
	into.AppendBytes(text)
	return nil
}

func parseString(into *table.ColumnBuilder, text []byte) error {
	if !shortASCII(text) && !validUTF8(text) {
		return EncodingError(text)
	}
	into.AppendBytes(text)
	return nil
}

// shortASCII is a quick test for the usual string. It reads whole words, the last of which may overlap the one before.
func shortASCII(text []byte) bool {
	var all uint64
	switch n := len(text); {
	case n > 64:
		return false
	case n >= 8:
		all = binary.LittleEndian.Uint64(text[n-8:])
		for ; len(text) > 8; text = text[8:] {
			all |= binary.LittleEndian.Uint64(text)
		}
	case n >= 4:
		all = uint64(binary.LittleEndian.Uint32(text) | binary.LittleEndian.Uint32(text[n-4:]))
	case n > 0:
		all = uint64(text[0] | text[n/2] | text[n-1])
	}
	return all&highBits == 0
}

func lower(c byte) byte {
	if 'A' <= c && c <= 'Z' {
		return c + 'a' - 'A'
	}
	return c
}

func isDigit(c byte) bool { return c-'0' <= 9 }

func isBlank(c byte) bool { return c == ' ' || c == '\t' || c == '\r' || c == '\n' }

func trim(text []byte) []byte {
	for len(text) > 0 && isBlank(text[0]) {
		text = text[1:]
	}
	for len(text) > 0 && isBlank(text[len(text)-1]) {
		text = text[:len(text)-1]
	}
	return text
}

// Blank reports whether text is empty or holds only spaces, tabs and line breaks.
func Blank(text []byte) bool {
	for _, c := range text {
		if !isBlank(c) {
			return false
		}
	}
	return true
}

// Quote makes a user's value safe to show in a message, and cuts a long one short.
func Quote(text []byte) string {
	const longest = 100
	if len(text) <= longest {
		return strconv.Quote(string(text))
	}
	end := longest
	for end > longest-utf8.UTFMax && !utf8.RuneStart(text[end]) {
		end--
	}
	return fmt.Sprintf("%q... (%d bytes)", string(text[:end]), len(text))
}

// EncodingError reports text that is not UTF-8.
func EncodingError(text []byte) *diag.Error {
	return diag.BadEncoding.Errorf("%s is not valid UTF-8", Quote(text)).
		Fix("set `encoding` to the one that the data was saved in, such as \"windows-1252\" or \"gbk\"")
}

// badValue reports text that its type cannot hold. Text in another encoding is
// reported as that, since no change of type would help.
func badValue(text []byte, problem, fix string) error {
	if !utf8.Valid(text) {
		return EncodingError(text)
	}
	if bytes.IndexByte(text, 0) >= 0 {
		fix = "the value holds zero bytes; if the data was saved as UTF-16, set `encoding`"
	}
	return diag.BadValue.Errorf("%s %s", Quote(text), problem).Fix("%s", fix)
}
