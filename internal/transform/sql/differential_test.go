package sql_test

import (
	dbsql "database/sql"
	"fmt"
	"math/big"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	_ "modernc.org/sqlite"

	"github.com/culvert-sync/culvert/internal/table"
)

// twin is one expression in our dialect and in SQLite's.
type twin struct{ ours, theirs string }

// forms lists how to make an expression of each type: I an integer, D a double, S a string
// and B a condition. Each <X> is an operand. After => comes SQLite's spelling, where it
// differs; its conditions are made two-valued.
var forms = map[byte][]string{
	'I': {
		"(<I> + <I>)", "(<I> - <I>)", "(<I> % 100 * <I>)", "(<I> / nullif(<I>, 0))", "(<I> % nullif(<I>, 0))", "(- <I>)", "abs(<I>)",
		"coalesce(<I>, <I>, <I>)", "nullif(<I>, <I>)", "length(<S>)", "if(<B>, <I>, <I>) => iif(%s, %s, %s)",
		"case when <B> then <I> when <B> then <I> end", "case <I> when <I> then <I> else <I> end",
		"case when i != 0 and i is not null then <I> / i end", "cast(sign(<D>) as bigint) => ifnull(sign(%s), 0)",
		"cast(instr(<S>, 'a') as bigint) => ifnull(instr(%s, 'a'), 0)", "cast(cast(<I> as string) as bigint) => (%s)",
	},
	'D': {"(<D> + <D>)", "(<D> - <I>)", "(<D> * <D>)", "(<D> / 4)", "abs(<D>)", "round(<D>)", "ifnull(<D>, <D>)", "cast(<I> as double)", "case when <B> then <D> else <D> end"},
	'S': {
		"(<S> || <S>) => concat(%s, %s)", "concat(<S>, <I>)", "upper(<S>)", "lower(<S>)", "trim(<S>)", "ltrim(<S>, 'a')", "rtrim(<S>)",
		"replace(<S>, 'a', 'bb')", "substr(<S>, 2, 3) => nullif(substr(%s, 2, 3), '')", "left(<S>, 2) => substr(%s, 1, 2)",
		"coalesce(<S>, <S>)", "nullif(<S>, <S>)", "case <S> when <S> then <S> else <S> end", "cast(<I> as string) => cast(%s as text)",
	},
	'B': {
		"(<B> and <B>)", "(<B> or <B>)", "(not <B>)", "(<I> is null)", "(<S> is not null)",
		"(<I> = <I>) => (%s = %s is 1)", "(<I> != <I>) => (%s is not %s)", "(<I> < <D>) => (%s < %s is 1)", "(<D> >= <D>) => (%s >= %s is 1)",
		"(<S> <= <S>) => (%s <= %s is 1)", "(<S> <> <S>) => (%s is not %s)", "(<I> between <I> and <I>) => ((%s between %s and %s) is 1)",
		"(<I> in (1, <I>, 2)) => (%s in (1, %s, 2) is 1)", "(<S> not in ('a', 'b')) => (%s not in ('a', 'b') is 1)",
		"(<S> like <S>) => (%s like %s is 1)", "(<S> not like '%a_%') => (%s not like '%%a_%%' is 1)",
	},
}

var leaves = map[byte][]string{
	'I': {"i", "j", "i", "j", "cast(0 as bigint)", "cast(3 as bigint)", "cast(null as bigint)"},
	'D': {"d", "d", "0.5", "(-2.25)"},
	'S': {"s", "u", "s", "u", "''", "'a'", "'%b'", "'_%a%'"},
	'B': {"(i is null)", "true", "false"},
}

func randomTwin(r *rand.Rand, kind byte, depth int) twin {
	if depth == 0 || r.IntN(8) == 0 {
		leaf := leaves[kind][r.IntN(len(leaves[kind]))]
		return twin{leaf, leaf}
	}
	form, spelling, differs := strings.Cut(forms[kind][r.IntN(len(forms[kind]))], " => ")
	var out twin
	var operands []any
	for i := 0; i < len(form); i++ {
		next := twin{form[i : i+1], form[i : i+1]}
		if i+2 < len(form) && form[i] == '<' && form[i+2] == '>' {
			next = randomTwin(r, form[i+1], depth-1)
			operands, i = append(operands, next.theirs), i+2
		}
		out = twin{out.ours + next.ours, out.theirs + next.theirs}
	}
	if differs {
		out.theirs = fmt.Sprintf(spelling, operands...)
	}
	return out
}

func randomRows(r *rand.Rand, n int) (rows []string) {
	text := func() string {
		letters := make([]byte, r.IntN(6))
		for i := range letters {
			letters[i] = "aabB %_"[r.IntN(7)]
		}
		return `"` + string(letters) + `"`
	}
	for range n {
		cells := []string{strconv.Itoa(r.IntN(7) - 3), strconv.Itoa(r.IntN(2000) - 1000), fmt.Sprintf("%.2f", float64(r.IntN(80)-40)/4), text(), text()}
		for i := range cells {
			if r.IntN(6) == 0 {
				cells[i] = "null"
			}
		}
		rows = append(rows, strings.Join(cells, ", "))
	}
	return rows
}

// comparableText spells a value of either side alike.
func comparableText(text string) string {
	if v, err := strconv.ParseFloat(text, 64); err == nil && strings.ContainsAny(text, ".Ee") {
		return strconv.FormatFloat(v+0, 'f', -1, 64)
	}
	return strings.NewReplacer("true", "1", "false", "0", "<nil>", "null").Replace(text)
}

func sqliteColumn(db *dbsql.DB, query string) (values []string) {
	rows := must(db.Query(query))
	for rows.Next() {
		var v any
		must(0, rows.Scan(&v))
		switch typed := v.(type) {
		case string:
			v = strconv.Quote(typed)
		case float64:
			v = fmt.Sprintf("%.17e", typed)
		}
		values = append(values, comparableText(fmt.Sprint(v)))
	}
	return must(values, rows.Err())
}

func TestRandomExpressionsAgreeWithSQLiteAtAnyBatchSize(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	rows := randomRows(r, 70)
	in := batchOf(tableOf(`i = bigint, j = bigint, d = double, s = string, u = string`), rows...)
	db := must(dbsql.Open("sqlite", ":memory:"))
	t.Cleanup(func() { _ = db.Close() })
	db.SetMaxOpenConns(1)
	must(db.Exec("pragma case_sensitive_like = on; create table t (i integer, j integer, d real, s text, u text); insert into t values (" +
		strings.ReplaceAll(strings.Join(rows, "), ("), `"`, "'") + ")"))
	for n := range 1200 {
		value, where := randomTwin(r, "IDSB"[n%4], 4), randomTwin(r, 'B', n%3)
		want := sqliteColumn(db, "select "+value.theirs+" from t where "+where.theirs+" order by rowid")
		query := "select " + value.ours + " from t where " + where.ours
		transform := must(plan(query, in.Table))
		for _, size := range []int{1, 9, in.Rows} {
			var batches []*table.Batch
			for from := 0; from < in.Rows; from += size {
				batches = append(batches, in.Slice(from, min(from+size, in.Rows)))
			}
			out := pass(transform, batches...)
			got := out.rows()
			for i := range got {
				got[i] = comparableText(got[i])
			}
			if out.bad != nil || !slices.Equal(got, want) {
				t.Fatalf("%s\nin batches of %d: %v\n got %v\nwant %v", query, size, out.bad, got, want)
			}
		}
	}
}

func TestDecimalArithmeticAgreesWithFractions(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 4))
	number := func(precision, scale int) string {
		digits := make([]byte, 1+r.IntN(precision))
		for i := range digits {
			digits[i] = "01234567899950"[r.IntN(14)]
		}
		return fmt.Sprintf("%s%se-%d", []string{"", "-"}[r.IntN(2)], digits, scale)
	}
	for range 60 {
		p, q := 1+r.IntN(76), 1+r.IntN(24)
		s, u := r.IntN(p+1)/2, r.IntN(q+1)
		columns := tableOf(fmt.Sprintf(`a = "decimal(%d, %d)", b = "decimal(%d, %d)"`, p, s, q, u))
		for _, op := range "+-*/%<" {
			transform := must(plan(fmt.Sprintf("select a %c b from t", op), columns))
			result := transform.Tables()[0].Columns[0].Type
			if op != '/' && op != '<' && p+q < table.NarrowPrecision && (result.Scale < max(s, u) || op == '*' && result.Scale != s+u) {
				t.Fatalf("%c in %s gives %s, which must round", op, columns.RowType(), result)
			}
			for range 20 {
				a, b := number(p, s), number(q, u)
				got, want := "fails", exactly(op, fraction(a), fraction(b), result.Precision, result.Scale)
				if out := pass(transform, batchOf(columns, `"`+a+`", "`+b+`"`)); out.bad == nil {
					if got = out.rows()[0]; op != '<' {
						got = fraction(got).RatString()
					}
				}
				if got != want || got == "fails" && op != '/' && p+q < table.NarrowPrecision && fraction(b).Sign() != 0 {
					t.Fatalf("%s %c %s in %s: got %s, want %s", a, op, b, columns.RowType(), got, want)
				}
			}
		}
	}
}

func fraction(text string) *big.Rat {
	v, _ := new(big.Rat).SetString(text)
	return v
}

// exactly works out what an operator gives in a decimal type.
func exactly(op rune, a, b *big.Rat, precision, scale int) string {
	whole := func(v *big.Rat) *big.Rat { return new(big.Rat).SetInt(new(big.Int).Quo(v.Num(), v.Denom())) }
	v, unit := new(big.Rat), fraction(fmt.Sprint("1e-", scale))
	switch {
	case op == '<':
		return strconv.FormatBool(a.Cmp(b) < 0)
	case op == '+':
		v.Add(a, b)
	case op == '-':
		v.Sub(a, b)
	case op == '*':
		v = fraction(v.Mul(a, b).FloatString(scale)) // which rounds half away from zero
	case b.Sign() == 0:
		return "fails"
	case op == '%':
		v.Sub(a, v.Mul(b, whole(v.Quo(a, b))))
	default:
		if v.Quo(v.Quo(a, b), unit); !v.IsInt() {
			v.Add(whole(v), big.NewRat(int64(v.Sign()), 1))
		}
		v.Mul(v, unit)
	}
	if new(big.Rat).Abs(v).Cmp(fraction(fmt.Sprint("1e", precision-scale))) >= 0 {
		return "fails"
	}
	return v.RatString()
}
