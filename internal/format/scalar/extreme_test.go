package scalar_test

import (
	"testing"

	"github.com/culvert-sync/culvert/internal/format/scalar"
	"github.com/culvert-sync/culvert/internal/table"
)

func TestValuesBeyondTheCalendarHaveOneSpellingUnderAnyPattern(t *testing.T) {
	compile := func(text string) *scalar.Pattern {
		p, err := scalar.CompilePattern(text)
		if err != nil {
			t.Fatal(err)
		}
		return p
	}
	patterns := scalar.Formats{Date: compile("dd/MM/yy"), Time: compile("hh.mm a"), DateTime: compile("dd/MM/yyyy HH:mmXXX")}
	for kind, texts := range map[table.Kind][]string{
		table.Date:        {"infinity", "-infinity", "+10000-01-01", "+0000-02-29", "-4712-11-24", "+5874897-12-31"},
		table.Time:        {"24:00:00", "-00:00:00.000001", "838:59:59.5", "-838:59:59"},
		table.Timestamp:   {"infinity", "-infinity", "+294276-12-31 23:59:59.999999", "-0043-03-15 12:00:00"},
		table.TimestampTZ: {"-infinity", "+10000-01-01T00:30:00+02:00"},
	} {
		for _, formats := range []scalar.Formats{{}, patterns} {
			for _, text := range texts {
				typ := table.Of(kind)
				b := table.NewColumnBuilder(typ)
				if err := scalar.NewParser(typ, formats)(b, []byte(text)); err != nil {
					t.Fatalf("%s: %v", kind, err)
				}
				if got := scalar.NewFormatter(typ, scalar.Style{Formats: formats})(nil, b.Finish(), 0); string(got) != text {
					t.Errorf("%s %s is written as %s", kind, text, got)
				}
			}
		}
	}
}

func TestSlipsAreNotTakenForValuesBeyondTheCalendar(t *testing.T) {
	for kind, texts := range map[table.Kind][]string{
		table.Date: {"20250-03-01", "0000-01-01", "+10001-02-29", "+10000-13-01", "+999999999-01-01", "inf"},
		table.Time: {"25:00", "25:61:00", "9999999:00:00", "infinity"},
	} {
		for _, text := range texts {
			if typ := table.Of(kind); scalar.NewParser(typ, scalar.Formats{})(table.NewColumnBuilder(typ), []byte(text)) == nil {
				t.Errorf("%s %s was read", kind, text)
			}
		}
	}
}
