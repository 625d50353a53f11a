package split_test

import (
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"math"
	"math/big"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/culvert-sync/culvert/internal/connectors/jdbc/dialect"
	"github.com/culvert-sync/culvert/internal/connectors/jdbc/split"
	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/table"
	"github.com/culvert-sync/culvert/internal/testkit/dbtest"
)

// base is the least of a dialect, over SQLite, and counts its statements.
type base struct {
	*dbtest.DB
	t          *testing.T
	statements int
}

func (*base) Table(name table.ID) string     { return name.Name }
func (*base) Param(int) string               { return "?" }
func (*base) Bound(int, table.Column) string { return "?" }
func (*base) Orderable(c table.Column) bool  { return c.Type.Kind != table.Float }

func (b *base) Values(ctx context.Context, q dialect.Query, columns []table.Column) (values [][]*string, err error) {
	b.statements++
	var args []any
	for _, p := range q.Params {
		args = append(args, p.Text)
	}
	var rows *sql.Rows
	if rows, err = b.SQL.QueryContext(ctx, q.SQL, args...); err != nil {
		return nil, fmt.Errorf("%w: %s", err, q.SQL)
	}
	defer rows.Close() //nolint:errcheck // Err says it
	for rows.Next() {
		row, into := make([]*string, len(columns)), make([]any, len(columns))
		for i := range row {
			into[i] = &row[i]
		}
		if err := rows.Scan(into...); err != nil {
			return nil, err
		}
		values = append(values, row)
	}
	return values, rows.Err()
}

func (b *base) check(err error) {
	b.t.Helper()
	if err != nil {
		b.t.Fatal(err)
	}
}

var (
	number = table.Column{Name: "n", Type: table.Of(table.BigInt)}
	word   = table.Column{Name: "w", Type: table.Of(table.String)}
	third  = table.Column{Name: "x", Type: table.Of(table.BigInt)}
	serial = table.Column{Name: "serial", Type: table.Of(table.BigInt), NotNull: true}
)

func newBase(t *testing.T) (*base, split.Relation) {
	b := &base{DB: dbtest.SQLite(t), t: t}
	b.Exec("CREATE TABLE t (serial INTEGER PRIMARY KEY, n BIGINT, w TEXT COLLATE NOCASE, x BIGINT)")
	return b, split.Relation{Syntax: b, From: "t", Columns: []table.Column{serial, number, word, third}}
}

// fill replaces the rows with count of them, whose n is an expression of i.
func (b *base) fill(count int, n string) {
	b.Exec(fmt.Sprintf(`DELETE FROM t; WITH RECURSIVE s(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM s WHERE i < %d)
		INSERT INTO t (n) SELECT %s FROM s`, count, n))
}

func stored[T any](b *base, v T) (back T) {
	raw, err := json.Marshal(v)
	b.check(err)
	b.check(json.Unmarshal(raw, &back))
	return back
}

// cut returns all ranges. The cutter is stored and loaded between any two.
func (b *base) cut(r split.Relation, key split.Key, goal split.Goal, estimate int64) (ranges []split.Range) {
	extent, err := split.Measure(b.t.Context(), b, r, goal, estimate)
	b.check(err)
	cutter, err := split.NewCutter(b.t.Context(), b, r, key, extent)
	b.check(err)
	for {
		cutter = stored(b, cutter)
		part, err := cutter.Next(b.t.Context(), b, r)
		b.check(err)
		if ranges = append(ranges, stored(b, part)); part.UpTo == nil {
			return ranges
		}
	}
}

// sizes checks that the ranges hold each row once, and returns how many each has.
func (b *base) sizes(r split.Relation, ranges []split.Range) (sizes []int) {
	b.t.Helper()
	serials := func(r split.Relation) (all []string) {
		rows, err := b.Values(b.t.Context(), r.Select(), r.Columns)
		b.check(err)
		for _, row := range rows {
			all = append(all, *row[0])
		}
		return slices.Sorted(slices.Values(all))
	}
	var got []string
	for _, part := range ranges {
		in, err := r.In(part)
		b.check(err)
		rows := serials(in)
		got, sizes = append(got, rows...), append(sizes, len(rows))
	}
	if diff := cmp.Diff(serials(r), slices.Sorted(slices.Values(got))); diff != "" {
		b.t.Fatalf("the ranges %v do not hold each row once:\n%s", ranges, diff)
	}
	return sizes
}

func TestRangesHoldEachRowOnce(t *testing.T) {
	b, all := newBase(t)
	numbers := []string{"NULL", "0", "1", "2", "3", "-1", "70", "9223372036854775807", "-9223372036854775807", "2.5", "'text'"}
	words := []string{"NULL", "''", "'a'", "'A'", "'b'", "'B'", "'o''neil'", "'é'", "'07x'", `'\"'`, "CAST(x'ff41' AS TEXT)"}
	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 0))
		pick := func(from []string) func() string {
			from = from[random.IntN(2) : 2+random.IntN(len(from)-1)]
			return func() string { return from[random.IntN(len(from))] }
		}
		n, w, x := pick(numbers), pick(words), pick(numbers)
		script := "BEGIN; DELETE FROM t;"
		for range random.IntN(40) {
			script += fmt.Sprintf("INSERT INTO t (n, w, x) VALUES (%s, %s, %s);", n(), w(), x())
		}
		b.Exec(script + "COMMIT")
		columns := slices.Clone(all.Columns)
		random.Shuffle(len(columns), func(i, j int) { columns[i], columns[j] = columns[j], columns[i] })
		key := split.Key{Columns: columns[:1+random.IntN(3)], Unique: random.IntN(2) == 0}
		goal := []split.Goal{{Parts: 1 + random.IntN(9)}, {Rows: 1 + random.Int64N(6)}}[random.IntN(2)]
		r := all.And([]split.Condition{nil, split.Literal("serial % 3 = 0 OR x = 1")}[random.IntN(2)])
		b.sizes(r, b.cut(r, key, goal, random.Int64N(60)-1))
	}
}

func TestRangesAreOfSimilarSize(t *testing.T) {
	b, r := newBase(t)
	byNumber := split.Key{Columns: []table.Column{number}, Unique: true}
	for _, c := range []struct {
		name, n    string
		key        split.Key
		goal       split.Goal
		estimate   int64
		want       []int
		statements int
	}{
		{"dense keys need no walk", "i", byNumber, split.Goal{Rows: 2}, 12, []int{2, 2, 2, 2, 2, 2}, 2},
		{"a high estimate makes no empty ranges", "i", byNumber, split.Goal{Rows: 4}, 5000, []int{4, 4, 4}, 2},
		{"a low estimate is checked", "i", byNumber, split.Goal{Rows: 4}, 0, []int{4, 4, 4}, 4},
		{"sparse keys are walked", "i * i * i * 1000", byNumber, split.Goal{Rows: 5}, 12, []int{5, 5, 2}, 5},
		{"a number of equal ranges", "i", byNumber, split.Goal{Parts: 3}, -1, []int{4, 4, 4}, 3},
		{"no more ranges than values", "i % 2", byNumber, split.Goal{Parts: 8}, -1, []int{6, 6}, 3},
		{"only nulls", "NULL", byNumber, split.Goal{Parts: 8}, -1, []int{12}, 4},
		{"one leading value", "7", split.Key{Columns: []table.Column{number, serial}}, split.Goal{Rows: 5}, 12, []int{5, 5, 2}, 4},
	} {
		b.fill(12, c.n)
		b.statements = 0
		ranges := b.cut(r, c.key, c.goal, c.estimate)
		statements := b.statements
		if got := b.sizes(r, ranges); !slices.Equal(got, c.want) || statements != c.statements {
			t.Errorf("%s: got %v in %d statements, want %v in %d", c.name, got, statements, c.want, c.statements)
		}
	}
}

func TestRowsThatArriveOutsideTheKnownKeysAreInARange(t *testing.T) {
	b, r := newBase(t)
	b.fill(9, "i")
	ranges := b.cut(r, split.Key{Columns: []table.Column{number}, Unique: true}, split.Goal{Rows: 3}, 9)
	b.Exec("INSERT INTO t (n) VALUES (-5), (NULL), (500)")
	if got := b.sizes(r, ranges); !slices.Equal(got, []int{5, 3, 4}) {
		t.Errorf("got %v", got)
	}
}

func TestDefaultSizeUsesAllLanesButMakesNoCrumbs(t *testing.T) {
	b, r := newBase(t)
	b.fill(8000, "i")
	for _, c := range []struct{ lanes, estimate, size int64 }{{1, -1, 8000}, {4, 10, 2000}, {64, -1, 1000}, {4, 1e9, 100_000}} {
		extent, err := split.Measure(t.Context(), b, r, split.Goal{Lanes: int(c.lanes)}, c.estimate)
		if err != nil || extent.Size != c.size {
			t.Errorf("%+v: got %+v, %v", c, extent, err)
		}
	}
}

func TestComputedBoundsRiseAndStayInsideAnySpan(t *testing.T) {
	b, r := newBase(t)
	random := rand.New(rand.NewPCG(1, 0))
	for range 500 {
		lowest := big.NewInt([]int64{math.MinInt64, -3, 0, math.MaxInt64}[random.IntN(4)])
		parts := 1 + random.Int64N(20)
		highest := new(big.Int).Lsh(big.NewInt(parts+random.Int64N(50)), uint(random.IntN(3)*64))
		highest.Add(highest, lowest).Sub(highest, big.NewInt(1))
		cutter := &split.Cutter{Key: []string{"n"}, Size: 1, Steps: &split.Steps{Lowest: lowest, Highest: highest, Parts: parts}}
		last := new(big.Int).Sub(lowest, big.NewInt(1))
		for given := int64(1); ; given++ {
			part, err := cutter.Next(t.Context(), nil, r)
			b.check(err)
			if part.UpTo == nil {
				if given != parts {
					t.Fatalf("%v to %v gave %d ranges, want %d", lowest, highest, given, parts)
				}
				break
			}
			end, _ := new(big.Int).SetString(string(part.UpTo[0]), 10)
			if end.Cmp(last) <= 0 || end.Cmp(highest) >= 0 {
				t.Fatalf("%v to %v in %d: %v follows %v", lowest, highest, parts, end, last)
			}
			last = end
		}
	}
}

func TestKeysComeBestFirstAndEndWhereOrderDoes(t *testing.T) {
	b, r := newBase(t)
	index := func(kind table.ConstraintKind, names string) table.Key {
		key := table.Key{Kind: kind}
		for name := range strings.FieldsSeq(names) {
			key.Columns = append(key.Columns, table.KeyColumn{Name: strings.TrimPrefix(name, "-"), Descending: name[0] == '-'})
		}
		return key
	}
	var got []string
	for _, key := range split.Keys(b, &table.Table{
		Columns:    append(r.Columns, table.Column{Name: "f", Type: table.Of(table.Float)}),
		PrimaryKey: new(index("", "x f n")),
		Constraints: []table.Key{
			index(table.IndexKey, "w -n"), index(table.UniqueKey, "n w"), index(table.UniqueKey, "f"),
			index(table.ForeignKey, "n"), index(table.UniqueKey, "serial"),
		},
	}) {
		got = append(got, fmt.Sprint((&table.Table{Columns: key.Columns}).Names(), key.Unique))
	}
	if want := []string{"[x] false", "[serial] true", "[n w] true", "[w] false"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestDamagedCuttersAreRefused(t *testing.T) {
	b, r := newBase(t)
	for _, text := range []string{
		`{}`, `{"key":["gone"],"size":1}`, `{"key":["n"]}`, `{"key":["n"],"size":1,"after":[]}`,
		`{"key":["n"],"size":1,"after":["1","2"]}`, `{"key":["n"],"size":1,"steps":{"parts":3}}`,
	} {
		var cutter split.Cutter
		b.check(json.Unmarshal([]byte(text), &cutter))
		if _, err := cutter.Next(t.Context(), b, r); err == nil || diag.From(err, nil).Code != diag.StateDamaged {
			t.Errorf("%s: got %v", text, err)
		}
	}
}
