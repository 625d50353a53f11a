package jsonl

import (
	"bytes"
	"errors"
	"iter"
)

// Check returns the one JSON value in doc, without the spaces around it.
func Check(doc []byte) ([]byte, error) {
	err := validate(doc, skipSpace(doc, 0))
	if syntax, ok := errors.AsType[*syntaxError](err); ok {
		return nil, syntax.in(doc)
	}
	return bytes.TrimSpace(doc), err
}

// Members yields the keys and values of an object, or the items of an array with nil
// keys, and nothing for any other value. The value must have passed [Check]. Keys keep
// their quotes; see [Unquote].
func Members(value []byte) iter.Seq2[[]byte, []byte] {
	return func(yield func(key, member []byte) bool) {
		opener := peek(value, 0)
		if opener != '{' && opener != '[' {
			return
		}
		for pos, more := enter(value, 0, opener+2); more; {
			var key []byte
			if opener == '{' {
				raw, _, next, _ := scanKey(value, pos)
				key, pos = value[pos:pos+len(raw)+2], next
			}
			end, _ := skipValue(value, pos, 0)
			if !yield(key, value[pos:end]) {
				return
			}
			pos, more, _ = advance(value, end, opener+2)
		}
	}
}

// Unquote returns the text of a JSON string, which is part of it unless it has escapes.
func Unquote(value []byte) []byte {
	raw := value[1 : len(value)-1]
	if bytes.IndexByte(raw, '\\') >= 0 {
		if text, err := appendUnescaped(nil, raw); err == nil {
			return text
		}
	}
	return raw
}
