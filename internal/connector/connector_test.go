package connector_test

import (
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"testing"

	"github.com/culvert-sync/culvert/internal/connector"
	"github.com/culvert-sync/culvert/internal/format/message"
	"github.com/culvert-sync/culvert/internal/table"
)

func numbers(id string) *table.Table {
	return &table.Table{ID: table.ID{Name: id}, Columns: []table.Column{{Name: "n", Type: table.Of(table.Int)}}}
}

func TestABatchEndsAtItsRowsOrItsBytesAndCountsBadRows(t *testing.T) {
	of := numbers("t")
	env := connector.ReaderEnv{BatchRows: 3, BatchBytes: 30, Log: slog.New(slog.DiscardHandler)}
	b := connector.NewBatcher(env, of, message.NewJSONDecoder(of))
	var got []string
	for i, record := range []string{`{"n":1}`, `{"n":"x"}`, `{"n":3}`, `{"n":4,"unused":"long enough by itself"}`, `{"n":5}`} {
		if b.Add([]byte(record), func() string { return fmt.Sprint("record ", i) }); b.Full() {
			chunk := b.Chunk(fmt.Append(nil, i))
			got = append(got, fmt.Sprint(chunk.Events[0].(*table.Batch).Rows, " good to ", string(chunk.Position)))
			for _, bad := range chunk.Bad {
				got = append(got, bad.Where+" "+bad.Column+" "+bad.Row)
			}
		}
	}
	if want := []string{"2 good to 2", `record 1 n {"n":"x"}`, "1 good to 3"}; !slices.Equal(got, want) || b.Len() != 1 {
		t.Errorf("got %q, with %d rows left", got, b.Len())
	}
}

func TestEachVersionOfATableIsBoundOnce(t *testing.T) {
	var bound connector.PerTable[int]
	var got []int
	calls := 0
	a, b, changed, refused := numbers("a"), numbers("b"), numbers("a"), numbers("b")
	for _, version := range []*table.Table{a, b, a, changed, refused, refused, changed} {
		n, err := bound.Get(version, func(t *table.Table) (int, error) {
			if calls++; t == refused {
				return 0, errors.New("refused")
			}
			return calls, nil
		})
		if (err != nil) != (version == refused) {
			t.Errorf("step %d gave %v", len(got), err)
		}
		got = append(got, n)
	}
	if !slices.Equal(got, []int{1, 2, 1, 3, 0, 0, 3}) {
		t.Errorf("got %v", got)
	}
}

func TestABatchOfWideRowsEndsThoughItsRecordsAreShort(t *testing.T) {
	of := numbers("t")
	for i := range 300 {
		of.Columns = append(of.Columns, table.Column{Name: fmt.Sprint("absent", i), Type: table.Of(table.Double)})
	}
	env := connector.ReaderEnv{BatchRows: 1000, BatchBytes: 24_000, Log: slog.New(slog.DiscardHandler)}
	b := connector.NewBatcher(env, of, message.NewJSONDecoder(of))
	for !b.Full() {
		b.Add([]byte(`{"n":1}`), func() string { return "" })
	}
	if b.Len() != 10 {
		t.Errorf("the batch ended after %d rows of 2,400 bytes", b.Len())
	}
}
