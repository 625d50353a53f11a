package jdbc

import (
	"math/big"
	"slices"
	"strings"
	"testing"

	"github.com/culvert-sync/culvert/internal/connector/connectortest"
	"github.com/culvert-sync/culvert/internal/connectors/jdbc/split"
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

func TestStoredFormatsKeepOpening(t *testing.T) {
	if r := connectortest.Stored(t, storedSpec)[0].Range; !slices.Equal(r.After, []split.Value{"\xff\"", "é"}) {
		t.Errorf("the range is %q", r)
	}
	if s := connectortest.Stored(t, storedState)[0]; s.Tables["a"].Cutter.Steps.Highest.Uint64() != 1<<64-1 || s.Cursors["a"].Floor.Cmp(big.NewRat(3, 2)) != 0 {
		t.Errorf("the state is %+v", s)
	}
	if m := connectortest.Stored(t, storedToken)[0]; m != (mark{Generation: 2, Attempt: 3, Checkpoint: 4}) {
		t.Errorf("the token is %+v", m)
	}
	in := sourceInput{query: "select 1", filter: "where a", columns: []table.Column{{Name: "a", Type: table.Of(table.Int)}}}
	if got := in.shape(); got != "9bbe0436a94845d1" {
		t.Errorf("stored splits no longer match their table: %s", got)
	}
}

func FuzzSourceText(f *testing.F) {
	for _, seed := range []string{"select ';' ; -- x", `a\.b.c+`, "2025-03-01 10:00:00.5+0130", "1.5e3", "5 minutes", `{"v":1,"data":{"table":"t","range":{"key":["a"],"after":["\\xff"]}}}`, `{"v":1,"data":{"cursors":{"a":{"value":"9","floor":"3/2"}}}}`} {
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
		_, _ = storedSpec.Decode([]byte(text))
		_, _ = storedState.Decode([]byte(text))
	})
}
