package postgres

import (
	"bytes"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"iter"
	"strings"

	"github.com/culvert-sync/culvert/internal/table"
)

// An array with a nominal type travels as JSON, which every system reads. One with
// several dimensions or other bounds than 1 to n has no like elsewhere and keeps
// PostgreSQL's own text, which others refuse. Either form is written back.

func isArray(c table.Column) bool {
	return c.Type.Kind == table.Array || c.Nominal != nil && c.Nominal.Kind == table.Array || strings.HasSuffix(c.Native, "[]")
}

// isFlat reports whether the server's text is of an array with one dimension that starts at 1.
func isFlat(text []byte) bool { return len(text) >= 2 && text[0] == '{' && text[1] != '{' }

// items yields the items of a flat array, with nil for null. It unescapes them in place.
func items(text []byte) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for rest := text[1 : len(text)-1]; len(rest) > 0; {
			var item []byte
			if rest[0] == '"' {
				item, rest = cutQuoted(rest)
			} else if item, rest, _ = bytes.Cut(rest, []byte(",")); string(item) == "NULL" {
				item = nil
			}
			if !yield(item) {
				return
			}
		}
	}
}

// cutQuoted unescapes in place the item that text starts with, and skips the comma after it.
func cutQuoted(text []byte) (item, rest []byte) {
	i := 1
	for item = text[:0]; i < len(text) && text[i] != '"'; i++ {
		if text[i] == '\\' && i+1 < len(text) {
			i++
		}
		item = append(item, text[i])
	}
	return item, text[min(i+2, len(text)):]
}

// appendJSON spells a flat array as JSON. It overwrites text.
func appendJSON(dst, text []byte, kind table.Kind) []byte {
	dst = append(dst, '[')
	first := len(dst)
	for item := range items(text) {
		if len(dst) > first {
			dst = append(dst, ',')
		}
		switch {
		case item == nil:
			dst = append(dst, "null"...)
		case kind == table.Boolean && string(item) == "t":
			dst = append(dst, "true"...)
		case kind == table.Boolean:
			dst = append(dst, "false"...)
		case kind == table.String || len(item) == 0 || item[len(item)-1] > '9': // also NaN and Infinity
			dst = appendJSONString(dst, item)
		default:
			dst = append(dst, item...)
		}
	}
	return append(dst, ']')
}

func appendJSONString(dst, text []byte) []byte {
	dst = append(dst, '"')
	for _, c := range text {
		switch {
		case c == '"' || c == '\\':
			dst = append(dst, '\\', c)
		case c < ' ':
			dst = hex.AppendEncode(append(dst, `\u00`...), []byte{c})
		default:
			dst = append(dst, c)
		}
	}
	return append(dst, '"')
}

// appendArray spells a JSON array as PostgreSQL does, and leaves other text as it is.
// With binary set, its strings are bytes in base64.
func appendArray(dst, text []byte, binary bool) []byte {
	if !bytes.HasPrefix(bytes.TrimSpace(text), []byte("[")) || !json.Valid(text) {
		return append(dst, text...)
	}
	for len(text) > 0 {
		n := 1
		switch c := text[0]; c {
		case '[':
			dst = append(dst, '{')
		case ']':
			dst = append(dst, '}')
		case '"', '{':
			var item []byte
			if item, n = jsonItem(text); binary {
				if raw, err := base64.StdEncoding.AppendDecode(nil, item); err == nil {
					item = hex.AppendEncode([]byte(`\x`), raw)
				}
			}
			dst = appendItem(dst, item)
		default:
			dst = append(dst, c)
		}
		text = text[n:]
	}
	return dst
}

// jsonItem returns the string or the text of the object that valid JSON starts with, and its length there.
func jsonItem(text []byte) (item []byte, n int) {
	if text[0] == '"' {
		if end := 1 + bytes.IndexAny(text[1:], `"\`); text[end] == '"' {
			return text[1:end], end + 1
		}
	}
	depth, quoted := 0, false
	for ; n == 0 || quoted || depth > 0; n++ {
		switch c := text[n]; {
		case c == '"':
			quoted = !quoted
		case c == '\\':
			n++
		case c == '{' && !quoted:
			depth++
		case c == '}' && !quoted:
			depth--
		}
	}
	var unescaped string
	if text[0] == '"' && json.Unmarshal(text[:n], &unescaped) == nil {
		return []byte(unescaped), n
	}
	return text[:n], n
}

func appendItem(dst, item []byte) []byte {
	dst = append(dst, '"')
	for _, c := range item {
		if c == '"' || c == '\\' {
			dst = append(dst, '\\')
		}
		dst = append(dst, c)
	}
	return append(dst, '"')
}
