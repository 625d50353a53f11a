package redis

import (
	"bytes"
	"encoding/base64"
	"log/slog"
	"slices"
	"strings"

	"github.com/culvert-sync/culvert/internal/connector"
	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/format"
	"github.com/culvert-sync/culvert/internal/format/jsonl"
	"github.com/culvert-sync/culvert/internal/format/message"
	"github.com/culvert-sync/culvert/internal/format/scalar"
	"github.com/culvert-sync/culvert/internal/table"
)

// rows turns values into the rows of one table. A row that is made of several parts, such
// as a key and a value, is first written as a JSON object, so that one decoder reads all.
type rows struct {
	*reading
	batch   *connector.Batcher
	log     *slog.Logger
	columns map[string]int
	names   [][]byte // of each column, as JSON
	warned  bool     // of a value that gave no row

	doc, text []byte
}

func newRows(r *reading, env connector.ReaderEnv) (_ *rows, err error) {
	w := &rows{reading: r, log: env.Log, columns: map[string]int{}, doc: []byte{}}
	for i, c := range r.table.Columns {
		w.columns[c.Name], w.names = i, append(w.names, jsonl.AppendString(nil, []byte(c.Name)))
	}
	options := r.message
	if r.kind == hashType || r.keyColumn >= 0 {
		options.Format = message.JSON
	}
	decoder := message.NewContentDecoder()
	if r.schema != nil && !r.asJSON {
		decoder, err = options.NewDecoder(r.table)
	}
	w.batch = connector.NewBatcher(env, r.table, decoder)
	return w, err
}

func where(key string) string { return "key " + scalar.Quote([]byte(key)) }

// decode reads doc.
func (w *rows) decode(key string) {
	before := w.batch.Len()
	if w.batch.Add(w.doc, func() string { return where(key) }); w.batch.Len() == before && !w.warned {
		w.warned = true
		diag.Log(w.log, diag.BadRecord.Warnf("%s has a value that is empty, and such values give no row", where(key)).
			Fix("to keep them, read without a schema"))
	}
}

func (w *rows) tooLarge(key string) {
	err := diag.RecordTooLarge.Errorf("the row is larger than %d MiB", format.MaxRecord>>20).
		Fix("leave the key out, or read a hash with hash_key_parse_mode = entries")
	w.batch.Reject([]byte(key), where(key), err)
}

// addValue adds a string, or a member of a collection.
func (w *rows) addValue(key, value string) {
	if w.keyColumn < 0 {
		w.doc = append(w.doc[:0], value...)
	} else if w.open(value) {
		w.member(w.keyColumn, key)
		w.doc = append(w.doc, '}')
	}
	w.decode(key)
}

// addEntry adds one field of a hash, whose name is the first column.
func (w *rows) addEntry(key, field, value string) {
	if w.open(value) {
		if w.keyColumn > 0 {
			w.member(w.keyColumn, key)
		}
		w.member(0, field)
		w.doc = append(w.doc, '}')
	}
	w.decode(key)
}

// wants reports whether a field of a hash fills a column.
func (w *rows) wants(field string) bool {
	column, ok := w.columns[field]
	return ok && column != w.keyColumn
}

// addHash adds the row of a hash, given its wanted fields and their values in turn.
func (w *rows) addHash(key string, pairs []string) {
	w.doc = append(w.doc[:0], '{')
	if w.asJSON && w.keyName != "" {
		pairs = append(pairs, w.keyName, key)
	}
	for pair := range slices.Chunk(pairs, 2) {
		if w.asJSON {
			w.separate()
			w.quote(pair[0])
			w.doc = append(w.doc, ':')
			w.quote(pair[1])
		} else {
			w.field(w.columns[pair[0]], pair[1])
		}
	}
	if w.keyColumn >= 0 {
		w.member(w.keyColumn, key)
	}
	w.doc = append(w.doc, '}')
	w.decode(key)
}

func isObject(value string) bool { return strings.HasPrefix(strings.TrimLeft(value, " \t\r\n"), "{") }

// open starts doc with a value's own columns, and leaves the object open for more. If the
// value has none, doc is a JSON string, which the decoder refuses.
func (w *rows) open(value string) bool {
	w.text = append(w.text[:0], value...)
	if w.message.Format == message.JSON && isObject(value) {
		if object, err := jsonl.Check(w.text); err == nil && (w.valueColumn < 0 || w.fillsAColumn(object)) {
			w.doc = append(w.doc[:0], bytes.TrimRight(object[:len(object)-1], " \t\r\n")...)
			return true
		}
	}
	if w.valueColumn < 0 {
		w.doc = w.doc[:0]
		w.quote(value)
		return false
	}
	w.doc = append(w.doc[:0], '{')
	w.member(w.valueColumn, value)
	return true
}

func (w *rows) fillsAColumn(object []byte) bool {
	for name := range jsonl.Members(object) {
		if column, ok := w.columns[string(jsonl.Unquote(name))]; ok && column != w.keyColumn && (w.kind != hashType || column > 0) {
			return true
		}
	}
	return false
}

func (w *rows) separate() {
	if len(w.doc) > 1 {
		w.doc = append(w.doc, ',')
	}
}

func (w *rows) quote(text string) {
	w.text = append(w.text[:0], text...)
	w.doc = jsonl.AppendString(w.doc, w.text)
}

// member gives a column a plain value, in which bytes stand for themselves.
func (w *rows) member(column int, value string) {
	if w.table.Columns[column].Type.Kind == table.Bytes {
		value = base64.StdEncoding.EncodeToString([]byte(value))
	}
	w.field(column, value)
}

// field gives a column a value that is spelled as in JSON, but without quotes.
func (w *rows) field(column int, value string) {
	w.separate()
	w.doc = append(append(w.doc, w.names[column]...), ':')
	if w.table.Columns[column].Type.Kind.Nested() {
		w.text = append(w.text[:0], value...)
		if nested, err := jsonl.Check(w.text); err == nil {
			w.doc = append(w.doc, nested...)
			return
		}
	}
	w.quote(value)
}
