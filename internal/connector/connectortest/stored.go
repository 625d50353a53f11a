package connectortest

import (
	"bytes"
	"encoding"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/culvert-sync/culvert/internal/connector/stored"
)

// Stored holds a format to its fixture, testdata/stored/NAME.jsonl, and returns the values
// in it. The file has one on each line, as some release stored it, so a line is never changed.
//
// Each must open. Those of the present version must be stored just the same today, and
// between them show every field, so that none is renamed or added unnoticed.
func Stored[T any](t *testing.T, format stored.Format[T]) (values []T) {
	t.Helper()
	path := filepath.Join("testdata", "stored", strings.ReplaceAll(format.Name, " ", "-")+".jsonl")
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	unshown := map[field]bool{}
	listFields(reflect.TypeFor[T](), unshown)
	present := 0
	for line := range bytes.Lines(text) {
		line = bytes.TrimSpace(line)
		value, err := format.Decode(line)
		if err != nil {
			t.Fatalf("%s: %s no longer opens: %v", path, line, err)
		}
		if values = append(values, value); !bytes.HasPrefix(line, fmt.Appendf(nil, `{"v":%d,`, format.Version)) {
			continue
		}
		present++
		if now := format.Encode(value); !bytes.Equal(now, line) {
			t.Errorf("%s: the format has changed, and its version has not:\nwas %s\nnow %s", path, line, now)
		}
		dropShown(reflect.ValueOf(value), unshown)
	}
	if present == 0 {
		t.Fatalf("%s has no value of version %d", path, format.Version)
	}
	for f := range unshown {
		t.Errorf("%s: no value shows the field %s of %s; add a line that does", path, f.name, f.of)
	}
	return values
}

type field struct {
	of   reflect.Type
	name string
}

// storedFields returns the fields of a type that JSON looks into.
func storedFields(t reflect.Type) (fields []reflect.StructField) {
	spellsItself := func(t reflect.Type) bool {
		return t.Implements(reflect.TypeFor[json.Marshaler]()) || t.Implements(reflect.TypeFor[encoding.TextMarshaler]())
	}
	if t.Kind() != reflect.Struct || spellsItself(reflect.PointerTo(t)) {
		return nil
	}
	for f := range t.Fields() {
		if (f.IsExported() || f.Anonymous) && f.Tag.Get("json") != "-" {
			fields = append(fields, f)
		}
	}
	return fields
}

// listFields notes every field that a value of the type can hold, at any depth.
func listFields(t reflect.Type, into map[field]bool) {
	switch t.Kind() {
	case reflect.Pointer, reflect.Slice, reflect.Array, reflect.Map:
		listFields(t.Elem(), into)
	case reflect.Struct:
		for _, f := range storedFields(t) {
			if !into[field{t, f.Name}] {
				into[field{t, f.Name}] = true
				listFields(f.Type, into)
			}
		}
	}
}

// dropShown removes the fields that appear in the JSON of a value.
func dropShown(v reflect.Value, from map[field]bool) {
	switch v.Kind() {
	case reflect.Pointer:
		dropShown(v.Elem(), from)
	case reflect.Slice, reflect.Array, reflect.Map:
		for _, item := range v.Seq2() {
			dropShown(item, from)
		}
	case reflect.Struct:
		for _, f := range storedFields(v.Type()) {
			if value := v.FieldByIndex(f.Index); !value.IsZero() || !strings.Contains(f.Tag.Get("json"), ",omit") {
				delete(from, field{v.Type(), f.Name})
				dropShown(value, from)
			}
		}
	}
}
