package jdbc

import (
	"math/big"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/culvert-sync/culvert/internal/connectors/jdbc/split"
	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/table"
)

func TestOnlyAFinalSemicolonIsTrimmed(t *testing.T) {
	for sql, want := range map[string]string{
		" select 1 ;;\r\n":                   "select 1",
		"select 1; -- it's done\n/* ; */":    "select 1",
		"select 1; # it's done":              "select 1",
		"select 1 -- one; two":               "select 1 -- one; two",
		"select ';--' as \"a;--\", `;--` x":  "select ';--' as \"a;--\", `;--` x",
		`select 'a\'; -- the end`:            `select 'a\'`,
		`select 'it\'s'; -- the end`:         `select 'it\'s'`,
		"select $$;--$$":                     "select $$;--$$",
		"select 1; select 2":                 "select 1; select 2",
		"select 1 # it's not closed\n, 2;\n": "select 1 # it's not closed\n, 2",
		";":                                  "",
	} {
		if got := sourceTrim(sql); got != want {
			t.Errorf("%q gave %q, want %q", sql, got, want)
		}
	}
}

func TestOnlyQueriesThatPickRowsAndColumnsArePlain(t *testing.T) {
	for sql, want := range map[string]bool{
		"select id, credit_limit from t where a in (1, 2) and (b or c)": true,
		"select cast(id as text) from t":                                true,
		"select * from t LIMIT 5":                                       false,
		"select * from t fetch first 5 rows only":                       false,
		"select * from t where random () < 0.5":                         false,
		`select "My_Function"(id) from t`:                               false,
		"select current_timestamp, id from t":                           false,
		"select @n := @n + 1 from t":                                    false,
		"select * from t order by name":                                 false,
	} {
		if sourcePlain(sql) != want {
			t.Errorf("%s: want %v", sql, want)
		}
	}
}

func TestADotInAPatternEndsAPlaceOrMatchesAnything(t *testing.T) {
	for path, want := range map[string][]string{
		`shop.orders_\d+`: {`shop.|orders_\d+`, `|shop.orders_\d+`},
		`db.public.t.*`:   {`db.public.|t.*`, `db.|public.t.*`, `|db.public.t.*`},
		`shop..*`:         {`shop.|.*`, `|shop..*`},
		`shop\.a|b`:       {`shop.|a|b`, `|shop\.a|b`},
		`(a|b).c`:         {`|(a|b).c`},
		`shop.(`:          nil,
	} {
		patterns, err := sourcePatterns(path)
		var got []string
		for _, p := range patterns {
			got = append(got, p.place+"|"+strings.TrimSuffix(strings.TrimPrefix(p.names.String(), "^(?:"), ")$"))
		}
		if !slices.Equal(got, want) || (err != nil) != (want == nil) {
			t.Errorf("%s gave %q, %v", path, got, err)
		}
	}
}

func TestLookbackKeepsEveryDigitOfTheCursor(t *testing.T) {
	for _, c := range []struct {
		kind                   table.Kind
		cursor, lookback, want string
	}{
		{table.Timestamp, "2025-03-01 00:00:10.123456", "1m", "2025-02-28 23:59:10.123456"},
		{table.Timestamp, "1969-12-31T23:59:59.5", "250 ms", "1969-12-31T23:59:59.25"},
		{table.TimestampTZ, "2025-03-01 10:00:00-03:30", "2 Hours", "2025-03-01 11:30:00+00:00"},
		{table.Timestamp, "0001-01-01 00:00:30", "60", ""},
		{table.Date, "2025-03-01", "1m", "2025-03-01"},
		{table.Date, "2025-03-01", "1d", "2025-02-28"},
		{table.Decimal, "18446744073709551615", "1", "18446744073709551614"},
		{table.Decimal, "0.000000000000000000001", "0.5", "-0.499999999999999999999"},
	} {
		cursor := &sourceCursor{kind: c.kind}
		amount, _ := sourceParseLookback(c.lookback)
		got := ""
		if from := cursor.spell(new(big.Rat).Sub(cursor.parse(c.cursor), amount), split.Value(c.cursor)); from != nil {
			got = string(*from)
		}
		if got != c.want {
			t.Errorf("%s less %s gave %q, want %q", c.cursor, c.lookback, got, c.want)
		}
	}
}

const (
	sourceSpecFixture = `{"v":1,"data":{"table":"shop.t","shape":"00ff","window":{"from":"1","upTo":"9","nulls":true},` +
		`"range":{"key":["a","b"],"after":["\\xff\\\"","é"],"upTo":["x",""]},"slice":{"condition":"rowid = 1","layout":"7","view":"3-1"}}}`
	sourceStateFixture = `{"v":1,"data":{"tables":{"a":{"shape":"00ff","window":{"after":"4","upTo":"9"},"splits":2,` +
		`"cutter":{"key":["id"],"size":5,"after":["10"],"steps":{"lowest":1,"highest":18446744073709551615,"parts":4,"given":2}}},"b":{"shape":"01","done":true}},` +
		`"cursors":{"a":{"server":"s","query":"q","filter":"f","column":"id","value":"9","floor":"3/2"}}}}`
)

func sourceRoundTrip[T any](t *testing.T, fixture string, want T) {
	t.Helper()
	got, err := sourceDecode[T]("value", []byte(fixture))
	numbers := cmp.Options{
		cmp.Comparer(func(a, b *big.Int) bool { return a.Cmp(b) == 0 }), cmp.Comparer(func(a, b *big.Rat) bool { return a.Cmp(b) == 0 }),
	}
	if diff := cmp.Diff(want, got, numbers); err != nil || diff != "" {
		t.Errorf("%v\n%s", err, diff)
	}
	if now := string(sourceEncode(want)); now != fixture {
		t.Errorf("it is now stored as %s", now)
	}
}

func TestStoredSplitsAndCursorsKeepOpening(t *testing.T) {
	value := func(text string) *split.Value { return new(split.Value(text)) }
	sourceRoundTrip(t, sourceSpecFixture, sourceSpec{
		Table: "shop.t", Shape: "00ff", Window: &sourceWindow{From: value("1"), UpTo: value("9"), Nulls: true},
		Range: split.Range{Key: []string{"a", "b"}, After: []split.Value{"\xff\"", "é"}, UpTo: []split.Value{"x", ""}},
		Slice: sourceSlice{Condition: "rowid = 1", Layout: "7", View: "3-1"},
	})
	steps := &split.Steps{Lowest: big.NewInt(1), Highest: new(big.Int).SetUint64(1<<64 - 1), Parts: 4, Given: 2}
	sourceRoundTrip(t, sourceStateFixture, sourceState{
		Tables: map[string]*sourceProgress{
			"a": {
				Shape: "00ff", Window: &sourceWindow{After: value("4"), UpTo: value("9")}, Splits: 2,
				Cutter: &split.Cutter{Key: []string{"id"}, Size: 5, After: []split.Value{"10"}, Steps: steps},
			},
			"b": {Shape: "01", Done: true},
		},
		Cursors: map[string]sourceMemory{"a": {Server: "s", Query: "q", Filter: "f", Column: "id", Value: value("9"), Floor: big.NewRat(3, 2)}},
	})
	in := sourceInput{query: "select 1", filter: "where a", columns: []table.Column{{Name: "a", Type: table.Of(table.Int)}}}
	if got := in.shape(); got != "9bbe0436a94845d1" {
		t.Errorf("stored splits no longer match their table: %s", got)
	}
}

func TestNewerOrDamagedSourceStateIsRefused(t *testing.T) {
	for raw, want := range map[string]string{`{"v":2,"data":[]}`: "version 2", `{"data":{}}`: "damaged", `{"v":1,"data":{"tables":3}}`: "damaged"} {
		_, err := sourceDecode[sourceState]("state", []byte(raw))
		if err == nil || diag.From(err, nil).Code != diag.SourceStateUnreadable || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %v", raw, err)
		}
	}
}

func FuzzSourceText(f *testing.F) {
	for _, seed := range []string{"select ';' ; -- x", `a\.b.c+`, "2025-03-01 10:00:00.5+0130", "1.5e3", "5 minutes", sourceSpecFixture, sourceStateFixture} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if !strings.Contains(text, sourceTrim(text)) {
			t.Errorf("trimming changed %q", text)
		}
		if patterns, err := sourcePatterns(text); (patterns == nil) == (err == nil) {
			t.Errorf("%q gave %v and %v", text, patterns, err)
		}
		if amount, _ := sourceParseLookback(text); amount != nil && amount.Sign() < 0 {
			t.Errorf("%q looks ahead", text)
		}
		for _, kind := range []table.Kind{table.Decimal, table.Timestamp} {
			c := &sourceCursor{kind: kind}
			if n := c.parse(text); n != nil {
				if spelled := c.spell(n, split.Value(text)); spelled != nil {
					if back := c.parse(string(*spelled)); back != nil && back.Cmp(n) > 0 {
						t.Errorf("%q became the later %q", text, *spelled)
					}
				}
			}
		}
		_, _ = sourceDecode[sourceSpec]("split", []byte(text))
		_, _ = sourceDecode[sourceState]("state", []byte(text))
	})
}
