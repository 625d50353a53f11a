package edgesocket

import (
	"bytes"
	"encoding/json"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
)

// change says how an event was mended so that it makes a row. It is empty if it was not.
type change string

const (
	nulReplaced change = "it holds a NUL character, which a sink cannot store, so its row has U+FFFD instead"
	allNulls    change = "it starts with a JSON value that is no object, so its row is all nulls"
	restLeftOut change = "text follows its first JSON value, and is left out"
)

// validText replaces each malformed sequence with U+FFFD, as SeaTunnel's source does.
func validText(text []byte) []byte {
	if !utf8.Valid(text) {
		text, _ = unicode.UTF8.NewDecoder().Bytes(text) // replaces, and never fails
	}
	return text
}

// withoutNUL replaces each NUL with U+FFFD, and in JSON also each escape of one.
func withoutNUL(event []byte, isJSON bool) (_ []byte, changed bool) {
	const escape = `\u0000`
	if changed = bytes.IndexByte(event, 0) >= 0; changed {
		event = bytes.ReplaceAll(event, []byte{0}, []byte("\ufffd"))
	}
	if !isJSON || !bytes.Contains(event, []byte(escape)) {
		return event, changed
	}
	event = bytes.Clone(event)
	for i := 0; i < len(event); i++ {
		if event[i] != '\\' {
			continue
		}
		if bytes.HasPrefix(event[i:], []byte(escape)) {
			copy(event[i:], `\ufffd`)
			changed = true
		}
		i++ // past what is escaped, which may be a backslash
	}
	return event, changed
}

// firstValue reads an event as SeaTunnel does: only its first JSON value, with a scalar
// as a row of nulls.
func firstValue(event []byte) ([]byte, change) {
	var first json.RawMessage
	values := json.NewDecoder(bytes.NewReader(event))
	if values.Decode(&first) != nil {
		return event, ""
	}
	rest := event[values.InputOffset():]
	switch opener := first[0]; {
	case opener == '{' || opener == '[':
		if len(bytes.TrimSpace(rest)) > 0 {
			return first, restLeftOut
		}
	case opener != '"' && len(rest) > 0 && rest[0] > ' ': // the start of a word, such as 2026-03-01
	case opener == 'n':
		return first, restLeftOut
	default:
		return []byte("{}"), allNulls
	}
	return event, ""
}
