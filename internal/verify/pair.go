package verify

import (
	"regexp"
	"slices"
	"strings"

	"github.com/culvert-sync/culvert/internal/table"
)

// firstValues is how many columns name a row of a table without a key.
const firstValues = 3

// pair is one table of a target, with the source tables that are written to it.
type pair struct {
	index   uint32
	columns []column
	key     []int // in columns
	// keyed is set if key is a real one, and upserts if rows are written by it.
	keyed, upserts bool
	total          [2]checksum
	result         *Table
}

// column says how the values of one column are made comparable.
type column struct {
	name string
	typ  table.Type
	// normalize does to a string what the target's own type would. It may be nil.
	normalize normalizer
}

func newPair(index int, sink string, held *table.Table, sources []*table.Table) *pair {
	p := &pair{index: uint32(index), result: &Table{Sink: sink, Table: held.ID.String()}}
	for _, c := range held.Columns {
		p.columns = append(p.columns, newColumn(c, held.Catalog, sources))
	}
	// A target that only appends has no key, but the source's still names its rows.
	key := held.PrimaryKey
	if p.upserts = key != nil; key == nil && len(sources) > 0 {
		key = sources[0].PrimaryKey
	}
	for _, name := range key.Names() {
		p.key = append(p.key, held.Index(name))
	}
	if p.keyed = len(p.key) > 0 && !slices.Contains(p.key, -1); p.keyed {
		p.result.Key = key.Names()
		return p
	}
	p.key, p.upserts = nil, false
	for i := range min(firstValues, len(p.columns)) {
		p.key = append(p.key, i)
	}
	return p
}

var paddedType = regexp.MustCompile(`^(national )?(n?char|character|bpchar) ?(\(\d+\)|$)`)

func newColumn(held table.Column, catalog string, sources []*table.Table) column {
	c := column{name: held.Name, typ: held.Type}
	foreign := func(t *table.Table) bool {
		i := t.Index(held.Name)
		return i >= 0 && (t.Catalog != catalog || t.Columns[i].Native != held.Native || !t.Columns[i].Type.Equal(held.Type))
	}
	if !slices.ContainsFunc(sources, foreign) {
		return c
	}
	if held.Nominal != nil {
		c.typ = *held.Nominal
	}
	switch native := strings.ToLower(held.Native); {
	case c.typ.Kind != table.String:
	case native == "json" || native == "jsonb":
		c.normalize = appendCanonicalJSON
	case native == "uuid":
		c.normalize = appendBareUUID
	case paddedType.MatchString(native):
		c.normalize = appendUnpadded
	}
	return c
}

// describe turns a record's label into text: id = 7, region = "north".
func (p *pair) describe(label []byte) string {
	values := strings.Split(string(label), labelSeparator)
	for i, column := range p.key {
		values[i] = p.columns[column].name + " = " + values[i]
	}
	return strings.Join(values, ", ")
}
