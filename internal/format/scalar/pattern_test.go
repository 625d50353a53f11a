package scalar_test

import (
	"strings"
	"testing"
	"time"

	"github.com/culvert-sync/culvert/internal/format/formattest"
	"github.com/culvert-sync/culvert/internal/format/scalar"
	"github.com/culvert-sync/culvert/internal/table"
)

func compile(t *testing.T, pattern string) *scalar.Pattern {
	t.Helper()
	p, err := scalar.CompilePattern(pattern)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func everywhere(p *scalar.Pattern) scalar.Formats {
	return scalar.Formats{Date: p, Time: p, DateTime: p}
}

var moment = time.Date(2025, 3, 1, 15, 4, 5, 120456789, time.FixedZone("", 5*3600+1800))

func TestPatternsFormatAsInJava(t *testing.T) {
	for pattern, want := range map[string]string{
		"yyyy.MM.dd":                   "2025.03.01",
		"yy/M/d H:m:s":                 "25/3/1 15:4:5",
		"uuuu-MM-dd'T'HH:mm:ss.SSSSSS": "2025-03-01T15:04:05.120456",
		"EEE EEEE MMM MMMM":            "Sat Saturday Mar March",
		"hh:mm a, S":                   "03:04 PM, 1",
		"D DDD":                        "60 060",
		"X XX XXX x Z":                 "+0530 +0530 +05:30 +0530 +0530",
		"h 'o''clock' ''":              "3 o'clock '",
		"yyyy年MM月dd日 HH:mm[:ss]":       "2025年03月01日 15:04:05",
	} {
		if got := string(compile(t, pattern).Append(nil, moment)); got != want {
			t.Errorf("%s: got %q, want %q", pattern, got, want)
		}
	}
	if got := string(compile(t, "hh a X xxx Z").Append(nil, time.Unix(0, 0).UTC())); got != "12 AM Z +00:00 +0000" {
		t.Errorf("at midnight in UTC: got %q", got)
	}
}

func TestBadPatternsAreRefusedByName(t *testing.T) {
	for pattern, want := range map[string]string{
		"YYYY-MM-dd": "write yyyy", "yyyy-ww": "has ww", "yyyy-MM-ddTHH": "has T", "ddd": "longest form is dd",
		"'open": "never closed", "HH]": "brackets", "": "empty",
	} {
		if _, err := scalar.CompilePattern(pattern); !strings.Contains(formattest.Describe(err), want) {
			t.Errorf("%q: got %s, want %q in it", pattern, formattest.Describe(err), want)
		}
	}
	for _, formats := range []scalar.Formats{{Date: compile(t, "yyyy-mm-dd")}, {Time: compile(t, "HH:MM")}} {
		if err := formats.Check(); formattest.Code(err) != "BAD_OPTION" {
			t.Errorf("%v: got %v", formats, err)
		}
	}
}

func TestAStatedPatternIsUsedToRead(t *testing.T) {
	for _, c := range []struct {
		kind                table.Kind
		pattern, text, want string
	}{
		{table.Date, "dd/MM/yyyy", "01/03/2025", "2025-03-01"},
		{table.Date, "MM/dd/yyyy", "1/3/2025", "2025-01-03"},
		{table.Date, "dd/MM/yyyy", "31/02/2025", "!exists"},
		{table.Date, "dd/MM/yyyy", "01/03/25", "!does not match date_format"},
		{table.Date, "yyyy-dd-MM", "2025-01-03", "2025-03-01"},
		{table.Date, "yyyy-dd-MM", "2025-01-13", "!exists"},
		{table.Date, "ddMMyyyy", "20121301", "1301-12-20"},
		{table.Date, "EEE, d MMM yy", "sat, 1 MAR 25", "2025-03-01"},
		{table.Date, "EEE, d MMM yy", "Sun, 1 Mar 25", "!does not match"},
		{table.Date, "yyyyDDD", "2024366", "2024-12-31"},
		{table.Date, "yyyyDDD", "2025366", "!does not match"},
		{table.Date, "yyyy.MM.dd", "2025-03-01", "2025-03-01"},
		{table.Time, "h:mm a", "12:05 AM", "00:05"},
		{table.Time, "HHmmssSSS", "083001120", "08:30:01.120"},
		{table.Timestamp, "yyyy-MM-dd hh:mm a", "2025-03-01 01:30 PM", "2025-03-01T13:30"},
		{table.Timestamp, "yyyy-MM-dd HH:mm:ss", "2025-03-01T08:30:00.25", "2025-03-01T08:30:00.250"},
		{table.Timestamp, "d.M.yyyy HH:mm[:ss]", "1.3.2025 08:30", "2025-03-01T08:30"},
		{table.Timestamp, "yyyy-MM-dd'T'HH:mm:ss'Z'", "2025-03-01T08:30:00Z", "2025-03-01T08:30"},
		{table.TimestampTZ, "dd/MMM/yyyy:HH:mm:ss Z", "01/Mar/2025:08:30:00 -0700", "2025-03-01T08:30-07:00"},
		{table.TimestampTZ, "dd/MM/yyyy HH:mm", "2025-03-01T08:30:00Z", "2025-03-01T08:30Z"},
	} {
		check(t, of(c.kind), everywhere(compile(t, c.pattern)), c.text, c.want)
	}
}

func TestOnlyAStatedPatternDropsAFraction(t *testing.T) {
	for _, c := range []struct {
		kind                table.Kind
		pattern, text, want string
	}{
		{table.Time, "", "08:30:00.120", "08:30:00.12"},
		{table.Time, "HH:mm:ss", "08:30:00.120", "08:30:00"},
		{table.Timestamp, "", "2025-03-01T08:30", "2025-03-01 08:30:00"},
		{table.Timestamp, "", "2025-03-01T08:30:00.000000001", "2025-03-01 08:30:00.000000001"},
		{table.Timestamp, "yyyyMMddHHmmss", "2025-03-01T08:30:00.9", "20250301083000"},
		{table.TimestampTZ, "yyyyMMddHHmmss", "2025-03-01T08:30:00.9+02", "2025-03-01T08:30:00.9+02:00"},
		{table.TimestampTZ, "yyyyMMddHHmmX", "2025-03-01T08:30:00.9+02", "202503010830+02"},
	} {
		var style scalar.Style
		if c.pattern != "" {
			style.Formats = everywhere(compile(t, c.pattern))
		}
		a, _ := parse(of(c.kind), scalar.Formats{}, c.text)
		if got := string(scalar.NewFormatter(of(c.kind), style)(nil, a, 0)); got != c.want {
			t.Errorf("%s with %q: got %s, want %s", c.text, c.pattern, got, c.want)
		}
	}
}

func FuzzPattern(f *testing.F) {
	f.Add("dd/MMM/yyyy:hh:mm[:ss.SSS] a XXX 'it''s' E D", "01/Mar/2025:08:30 PM Z it's Sat 60")
	f.Fuzz(func(t *testing.T, pattern, text string) {
		p, err := scalar.CompilePattern(pattern)
		if err != nil {
			return
		}
		for _, text := range []string{text, string(p.Append(nil, moment))} {
			for kind := table.Date; kind <= table.TimestampTZ; kind++ {
				if a, err := parse(of(kind), everywhere(p), text); (err == nil) != (a.Len() == 1) {
					t.Fatalf("%s %q: %d values and error %v", kind, text, a.Len(), err)
				}
			}
		}
	})
}
