package jsonl

import (
	"bytes"
	"fmt"
	"unicode/utf8"

	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/format/scalar"
)

// MaxDepth is the deepest nesting that is read, counted from a value that is
// ignored or kept as text.
const MaxDepth = 1000

// The functions here take a document and a position in it, and return the
// position after what they read. They accept JSON, and beyond it control
// characters inside strings and the bare words NaN and Infinity.

// syntaxError is a place where a document stops being JSON.
type syntaxError struct {
	at   int
	want string
}

const wantEnd = "nothing more"

func (e *syntaxError) Error() string { return fmt.Sprintf("expected %s at byte %d", e.want, e.at) }

func (e *syntaxError) in(doc []byte) *diag.Error {
	found := "the end"
	if e.at < len(doc) {
		found = quoteLine(doc[e.at:])
	}
	return diag.BadRecord.Errorf("invalid JSON at character %d: expected %s, found %s", utf8.RuneCount(doc[:e.at])+1, e.want, found)
}

// peek returns the byte at pos, or 0 past the end.
func peek(doc []byte, pos int) byte {
	if uint(pos) < uint(len(doc)) {
		return doc[pos]
	}
	return 0
}

func isSpace(c byte) bool { return c <= ' ' && (c == ' ' || c == '\n' || c == '\r' || c == '\t') }

func skipSpace(doc []byte, pos int) int {
	for pos < len(doc) && isSpace(doc[pos]) {
		pos++
	}
	return pos
}

func hasWord(doc []byte, pos int, word string) bool {
	return len(doc)-pos >= len(word) && string(doc[pos:pos+len(word)]) == word
}

// validate checks that doc holds one value from pos on, and nothing else.
func validate(doc []byte, pos int) error {
	end, err := skipValue(doc, pos, 0)
	if err != nil {
		return err
	}
	if end = skipSpace(doc, end); end < len(doc) {
		return &syntaxError{end, wantEnd}
	}
	return nil
}

// enter steps into the array or object at pos: to its first item if there is
// one, else past its end.
func enter(doc []byte, pos int, closer byte) (next int, more bool) {
	if pos = skipSpace(doc, pos+1); peek(doc, pos) == closer {
		return pos + 1, false
	}
	return pos, true
}

// advance steps from the end of an item to the next one, or past the closer.
func advance(doc []byte, pos int, closer byte) (next int, more bool, err error) {
	switch pos = skipSpace(doc, pos); peek(doc, pos) {
	case ',':
		return skipSpace(doc, pos+1), true, nil
	case closer:
		return pos + 1, false, nil
	}
	return pos, false, &syntaxError{pos, "a comma or " + string(closer)}
}

// scanKey returns a key as it stands between its quotes, and where its value starts.
func scanKey(doc []byte, pos int) (raw []byte, escaped bool, next int, err error) {
	if peek(doc, pos) != '"' {
		return nil, false, pos, &syntaxError{pos, "a key in double quotes"}
	}
	end, escaped, err := scanString(doc, pos)
	if err != nil {
		return nil, false, pos, err
	}
	if next = skipSpace(doc, end); peek(doc, next) != ':' {
		return nil, false, pos, &syntaxError{next, "a colon"}
	}
	return doc[pos+1 : end-1], escaped, skipSpace(doc, next+1), nil
}

// skipValue checks the value at pos without converting it.
func skipValue(doc []byte, pos, depth int) (int, error) {
	opener := peek(doc, pos)
	switch {
	case opener == '"':
		end, _, err := scanString(doc, pos)
		return end, err
	case opener != '{' && opener != '[':
		return scanBare(doc, pos)
	case depth == MaxDepth:
		return pos, diag.RecordTooLarge.Errorf("the JSON is nested more than %d levels deep", MaxDepth)
	}
	closer := opener + 2 // so it is in ASCII, for both kinds
	pos, more := enter(doc, pos, closer)
	for more {
		var err error
		if opener == '{' {
			if _, _, pos, err = scanKey(doc, pos); err != nil {
				return pos, err
			}
		}
		if pos, err = skipValue(doc, pos, depth+1); err != nil {
			return pos, err
		}
		if pos, more, err = advance(doc, pos, closer); err != nil {
			return pos, err
		}
	}
	return pos, nil
}

// scanBare passes over a number or a word.
func scanBare(doc []byte, pos int) (int, error) {
	start := pos
	if peek(doc, pos) == '-' {
		pos++
	}
	switch c := peek(doc, pos); {
	case c == '0':
		pos++
	case c-'1' <= 8:
		pos = skipDigits(doc, pos+1)
	default:
		return scanWord(doc, start)
	}
	if peek(doc, pos) == '.' {
		digits := pos + 1
		if pos = skipDigits(doc, digits); pos == digits {
			return pos, &syntaxError{pos, "a digit"}
		}
	}
	if peek(doc, pos)|0x20 == 'e' {
		digits := pos + 1
		if c := peek(doc, digits); c == '+' || c == '-' {
			digits++
		}
		if pos = skipDigits(doc, digits); pos == digits {
			return pos, &syntaxError{pos, "a digit"}
		}
	}
	return pos, nil
}

func skipDigits(doc []byte, pos int) int {
	for uint(pos) < uint(len(doc)) && doc[pos]-'0' <= 9 {
		pos++
	}
	return pos
}

func scanWord(doc []byte, pos int) (int, error) {
	switch {
	case hasWord(doc, pos, "false"):
		return pos + len("false"), nil
	case hasWord(doc, pos, "true"), hasWord(doc, pos, "null"):
		return pos + len("true"), nil
	}
	for _, word := range [...]string{"NaN", "Infinity", "-Infinity"} {
		if hasWord(doc, pos, word) {
			return pos + len(word), nil
		}
	}
	return pos, &syntaxError{pos, "a value"}
}

// appendCompact copies a valid value without the spaces between its tokens.
func appendCompact(dst, value []byte) []byte {
	for pos := 0; pos < len(value); {
		if value[pos] == '"' {
			end, _, _ := scanString(value, pos)
			dst, pos = append(dst, value[pos:end]...), end
			continue
		}
		if !isSpace(value[pos]) {
			dst = append(dst, value[pos])
		}
		pos++
	}
	return dst
}

// mismatch reports a value whose shape its type does not take.
func mismatch(doc []byte, pos int, typeName string) error {
	end, err := skipValue(doc, pos, 0)
	if err != nil {
		return err
	}
	found, value := "the value", doc[pos:end]
	switch doc[pos] {
	case '{':
		found = "the object"
	case '[':
		found = "the array"
	case '"':
		found, value = "the string", bytes.TrimSuffix(value[1:], []byte(`"`))
	}
	return diag.BadValue.Errorf("%s %s cannot be read as %s", found, scalar.Quote(value), typeName).
		Fix("declare the type that the data has, or string, which takes any JSON")
}
