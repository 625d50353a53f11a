package postgres

import (
	"context"
	"slices"
	"strings"
	"testing"

	"github.com/culvert-sync/culvert/internal/connectors/cdc"
	jdbc "github.com/culvert-sync/culvert/internal/connectors/jdbc/postgres"
	"github.com/culvert-sync/culvert/internal/format/scalar"
	"github.com/culvert-sync/culvert/internal/table"
)

func TestColumnsKeepTheirNumbersThroughChanges(t *testing.T) {
	// The table had a, b and c, and is seen in transaction 10. In the catalog, "<" is a
	// column that was dropped before that, and ">" one that was dropped after.
	for _, c := range []struct {
		what, seen, catalog string
		want                []int
	}{
		{"added", "a b c d", "a b c d", []int{1, 2, 3, 4}},
		{"dropped in the middle", "a c", "a < c", []int{1, 3}},
		{"last renamed", "a b x", "a b x", []int{1, 2, 3}},
		{"renamed twice", "a x c", "a y c", []int{1, 2, 3}},
		{"names swapped", "b a c", "b a c", []int{1, 2, 3}},
		{"last dropped and another added", "a b x", "a b < x", []int{1, 2, 4}},
		{"dropped and added again", "a c b", "a < c b", []int{1, 3, 4}},
		{"dropped later", "a b c d", "a > c d", []int{1, 2, 3, 4}},
		{"renamed and dropped later", "a x c", "a > c", []int{1, 2, 3}},
		{"added and dropped later", "a b c d", "a b c > e", []int{1, 2, 3, 4}},
		{"added and renamed later", "a b c d", "a b c e d", []int{1, 2, 3, 4}},
		{"added after one that came and went", "a b c e", "a b c < e", []int{1, 2, 3, 5}},
	} {
		var catalog []catalogColumn
		for i, name := range strings.Fields(c.catalog) {
			by, dropped := map[string]uint32{"<": 5, ">": 15}[name]
			catalog = append(catalog, catalogColumn{attribute: attribute{Number: i + 1}, name: name, dropped: dropped, changedBy: by})
		}
		got := numberColumns([]string{"a", "b", "c"}, []attribute{{Number: 1}, {Number: 2}, {Number: 3}}, strings.Fields(c.seen), catalog, 10)
		if !slices.Equal(got, c.want) {
			t.Errorf("%s: got %v, want %v", c.what, got, c.want)
		}
	}
}

func TestAViewHoldsTransactionsAcrossTheWrapOfTheirIDs(t *testing.T) {
	v, err := new(database).ParseView("4294967290:4294967300:4294967290,4294967299 0/100")
	if err != nil {
		t.Fatal(err)
	}
	for tx, want := range map[cdc.Tx]cdc.Verdict{
		{Number: 4294967289}: cdc.Seen, {Number: 4294967290}: cdc.Unseen, {Number: 4294967295}: cdc.Seen,
		{Number: 3}: cdc.Unseen, {Number: 4}: cdc.Unseen, {Number: 4294967289, Place: 0x100}: cdc.Past,
	} {
		if got := v.Holds(&tx); got != want {
			t.Errorf("%+v: got %d, want %d", tx, got, want)
		}
	}
}

// parsingFeed reads every cell of the rows that it is given.
type parsingFeed struct {
	cdc.Feed
	*testing.T
	kinds []table.Kind
}

func (parsingFeed) Begin(cdc.Tx)                 {}
func (parsingFeed) Reach(cdc.Position) error     { return nil }
func (parsingFeed) Wants(*cdc.Captured) bool     { return true }
func (parsingFeed) Truncate(*cdc.Captured) error { return nil }

func (f parsingFeed) Row(_ *cdc.Captured, r *cdc.Row) error {
	if (r.Op == cdc.Delete) != (r.After == nil) || r.Op == cdc.Delete && r.Before == nil {
		f.Errorf("the images do not suit the operation %c", r.Op)
	}
	for _, image := range []cdc.Image{r.Before, r.After} {
		for i, kind := range f.kinds {
			into := table.NewColumnBuilder(table.Of(kind))
			if image != nil && image.Has(i) && image.Append(i, into) == nil && into.Len() != 1 {
				f.Errorf("a %s gave %d values", kind, into.Len())
			}
		}
	}
	return nil
}

func FuzzDecode(f *testing.F) {
	const row = "\x00\x03t\x00\x00\x00\x011t\x00\x00\x00\x182001-02-03 04:05:06.7+08t\x00\x00\x00\x04\\x00"
	for _, seed := range []string{"I\x00\x00\x00\x01N" + row, "U\x00\x00\x00\x01O" + row + "N\x00\x03nuu", "D\x00\x00\x00\x01K" + row, "D\x00\x00\x00\x01N" + row, "B", "T\x00\x00\x00\x01\x00\x00\x00\x00\x01", "R\x00\x00\x00\x01a\x00b\x00d\x00\x01"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, message []byte) {
		if len(message) == 0 {
			return
		}
		feed := parsingFeed{T: t, kinds: []table.Kind{table.Int, table.TimestampTZ, table.Bytes}}
		version := &cdc.Version{Table: &table.Table{}}
		var parsers []scalar.Parser
		for _, kind := range feed.kinds {
			column := table.Column{Type: table.Of(kind)}
			version.Table.Columns, parsers = append(version.Table.Columns, column), append(parsers, jdbc.TextDecoder(column))
		}
		d := decoder{stream: &stream{database: &database{}, feed: feed}, relations: map[uint32]*relation{
			1: {table: &cdc.Captured{Version: version}, parsers: parsers, identity: []bool{true, false, false}},
		}}
		_ = d.decode(context.Background(), 0, message)
	})
}
