package scalar

import (
	"bytes"

	"github.com/culvert-sync/culvert/internal/table"
)

// MapKeys reads the keys of one map after another. Where a map repeats a key the
// last entry wins, so a format first adds all keys, and then appends the entries
// that [MapKeys.Winners] lists.
type MapKeys struct {
	typ     table.Type
	parse   Parser
	scratch *table.ColumnBuilder

	texts   []byte
	keys    []mapKey
	winners []int
}

// mapKey has a key as it was spelled, and in a form that equal keys share.
type mapKey struct{ text, identity []byte }

// NewMapKeys returns a reader of keys of type t, which parse reads.
func NewMapKeys(t table.Type, parse Parser) *MapKeys {
	return &MapKeys{typ: t, parse: parse, scratch: table.NewColumnBuilder(t)}
}

// Reset starts a new map.
func (m *MapKeys) Reset() { m.texts, m.keys = m.texts[:0], m.keys[:0] }

// Add copies the key of the next entry.
func (m *MapKeys) Add(text []byte) error {
	start := len(m.texts)
	m.texts = append(m.texts, text...)
	key := mapKey{text: m.texts[start:], identity: m.texts[start:]}
	if !m.canonical(text) {
		if err := m.parse(m.scratch, text); err != nil {
			return err
		}
		value := m.scratch.Finish()
		if table.IsNull(value, 0) {
			return badValue(text, "cannot be a key of type "+m.typ.String(), "declare the map's keys as string")
		}
		key.identity = AppendText(nil, m.typ, value, 0)
	}
	m.keys = append(m.keys, key)
	return nil
}

// canonical reports whether text is sure to be the text form of its value.
func (m *MapKeys) canonical(text []byte) bool {
	switch m.typ.Kind {
	case table.String:
		return true
	case table.TinyInt, table.SmallInt, table.Int, table.BigInt:
		digits, rest := cutDigits(bytes.TrimPrefix(text, []byte("-")))
		return len(rest) == 0 && len(digits) > 0 && (digits[0] != '0' || len(text) == 1)
	}
	return false
}

// Winners lists, in order, the entries whose keys no later entry repeats.
func (m *MapKeys) Winners() []int {
	const few = 16 // up to here, comparing every pair beats hashing
	m.winners = m.winners[:0]
	if len(m.keys) > few {
		last := make(map[string]int, len(m.keys))
		for i, key := range m.keys {
			last[string(key.identity)] = i
		}
		for i, key := range m.keys {
			if last[string(key.identity)] == i {
				m.winners = append(m.winners, i)
			}
		}
		return m.winners
	}
entries:
	for i, key := range m.keys {
		for _, later := range m.keys[i+1:] {
			if bytes.Equal(key.identity, later.identity) {
				continue entries
			}
		}
		m.winners = append(m.winners, i)
	}
	return m.winners
}

// Append appends the key of an entry to the builder of a map's keys.
func (m *MapKeys) Append(into *table.ColumnBuilder, entry int) error {
	return m.parse(into, m.keys[entry].text)
}
