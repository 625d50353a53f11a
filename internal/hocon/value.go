// Package hocon reads job files: SeaTunnel's dialect of HOCON, and JSON. Every
// value remembers where it was written.
package hocon

import (
	"bytes"
	"encoding/json"
	"strconv"

	"github.com/culvert-sync/culvert/internal/diag"
)

// Kind is the type of a [Value].
type Kind uint8

// The kinds.
const (
	Null Kind = iota
	Bool
	Number
	String
	List
	Object
	// Broken stands where an error has already been reported, so that whatever
	// reads the value reports nothing more about it.
	Broken
)

func (k Kind) String() string {
	return [...]string{"null", "a boolean", "a number", "a string", "a list", "an object", "an invalid value"}[k]
}

// Value is a resolved value. Values may be shared, so none is changed.
type Value struct {
	Kind   Kind
	Pos    diag.Pos
	Text   string   // a scalar's text; a number's exactly as written
	Items  []*Value // of a List
	Fields []Field  // of an Object, in order, each key once
	// Unset lists the ${name} references in a String that no variable filled.
	// They stay in Text, since some options have placeholders of their own.
	Unset []Reference
}

// Field is one key of an object.
type Field struct {
	Key   string
	Pos   diag.Pos // of the key
	Value *Value
}

// Reference is a ${name} inside a quoted string.
type Reference struct {
	Name string
	Pos  diag.Pos
}

// Scalar reports whether v is a boolean, a number or a string.
func (v *Value) Scalar() bool { return v.Kind == Bool || v.Kind == Number || v.Kind == String }

// Get returns the value of exactly this key, or nil if v is nil, is not an
// object or lacks the key.
func (v *Value) Get(key string) *Value {
	if v == nil {
		return nil
	}
	for _, f := range v.Fields {
		if f.Key == key {
			return f.Value
		}
	}
	return nil
}

// JSON returns v as compact JSON, with keys in order and numbers as written.
func (v *Value) JSON() string { return string(v.appendJSON(nil)) }

func (v *Value) appendJSON(dst []byte) []byte {
	switch v.Kind {
	case Bool:
		return append(dst, v.Text...)
	case Number:
		if json.Valid([]byte(v.Text)) { // HOCON also allows 007 and 1.
			return append(dst, v.Text...)
		}
		return appendQuoted(dst, v.Text)
	case String:
		return appendQuoted(dst, v.Text)
	case List:
		dst = append(dst, '[')
		for i, item := range v.Items {
			if i > 0 {
				dst = append(dst, ',')
			}
			dst = item.appendJSON(dst)
		}
		return append(dst, ']')
	case Object:
		dst = append(dst, '{')
		for i, f := range v.Fields {
			if i > 0 {
				dst = append(dst, ',')
			}
			dst = f.Value.appendJSON(append(appendQuoted(dst, f.Key), ':'))
		}
		return append(dst, '}')
	}
	return append(dst, "null"...)
}

func appendQuoted(dst []byte, text string) []byte {
	out := bytes.NewBuffer(dst)
	enc := json.NewEncoder(out)
	enc.SetEscapeHTML(false)
	if err := enc.Encode(text); err != nil {
		return strconv.AppendQuote(dst, text)
	}
	return bytes.TrimSuffix(out.Bytes(), []byte("\n"))
}
