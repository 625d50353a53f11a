package postgres

import (
	"encoding/json"
	"slices"
	"testing"
	"unicode/utf8"

	"github.com/culvert-sync/culvert/internal/table"
)

func FuzzArrayText(f *testing.F) {
	f.Add(`{a,"b \"c\"",NULL,"NULL",""}`, `[1, {"a": "}"}, "\u00e9\n", [null]]`)
	f.Fuzz(func(t *testing.T, a, b string) {
		if isFlat([]byte(a)) {
			appendJSON(nil, []byte(a), table.Double)
		}
		appendArray(nil, []byte(b), true)
		appendNumeric(nil, []byte(a))
		for _, native := range []string{"numeric(5,2)", "interval day to minute", "time(2) with time zone"} {
			allFit([]byte(a), fitsType(native))
		}
		if !utf8.ValidString(a) || !utf8.ValidString(b) {
			return
		}
		want, _ := json.Marshal([]string{a, b})
		var got []string
		if err := json.Unmarshal(appendJSON(nil, appendArray(nil, want, false), table.String), &got); err != nil || !slices.Equal(got, []string{a, b}) {
			t.Errorf("%s came back as %q, %v", want, got, err)
		}
	})
}

func TestGuardRefusesWhatTheServerWouldAlterInSilence(t *testing.T) {
	for _, c := range []struct{ native, fits, altered string }{
		{"text", "ab", "a\x00b"},
		{"text[]", `["ab"]`, `["a\u0000b"]`},
		{"name", "short", "a123456789b123456789c123456789d123456789e123456789f123456789g123"},
		{`"char"`, "a", "ab"},
		{"numeric(100,2)", "1.2500", "1.255"},
		{"numeric(100,2)", "125e-2", "125e-3"},
		{"numeric(90,-2)", "1200.0", "1210"},
		{"numeric(5,1)[]", "{{1.5,NULL},{2,3}}", "[1.5, 2.25]"},
		{"character varying(4)[]", `{"a\"cd",NULL}`, `["abcd "]`},
		{"date[]", "{2025-01-02}", `["2025-01-02T00:30:00"]`},
		{"timestamp(0) without time zone[]", `{"2025-01-02 03:04:05"}`, `{"2025-01-02 03:04:05.5"}`},
		{"time(1) with time zone", "01:02:03.50+02", "01:02:03.55+02"},
		{"interval", "00:00:00.123456", "00:00:00.1234567"},
		{"interval year", "2 years", "2 years 3 mons"},
		{"interval year to month", "2 years 3 mons", "P1Y2M3D"},
		{"interval day", "10 days 00:00:00", "10 days 10:00:00"},
		{"interval day to hour", "1 day 10:00:00", "1 day 10:05:00"},
		{"interval hour to minute", "10:05:00", "10:05:00.5"},
	} {
		column := table.Column{Type: table.Of(table.String), Native: c.native}
		values := table.NewColumnBuilder(column.Type)
		values.AppendString(c.fits)
		values.AppendString(c.altered)
		guard, a := new(conn).Guard(column), values.Finish()
		if first, second := guard(a, 0), guard(a, 1); first != nil || second == nil {
			t.Errorf("%s: %q gave %v, and %q gave %v", c.native, c.fits, first, c.altered, second)
		}
	}
}
