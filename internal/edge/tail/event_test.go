package tail

import (
	"bytes"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/culvert-sync/culvert/internal/charset"
)

func TestTheShapeOfEvents(t *testing.T) {
	r := newRig(t, Config{FromBeginning: true, JSON: true, Multiline: Multiline{Pattern: `^\S`}}, "app.log")
	r.write("app.log", "é <&> /\t\x1f\r\n{\"a\": 1}\n two\n\nnext\n")
	r.start()
	file, _ := json.Marshal(r.path("app.log"))
	line := func(index, line, offset int, payload string) string {
		return fmt.Sprintf(`{"_index":%d,"_file":%s,"_line":%d,"_offset":%d,"_ts":%d,"payload":%s}`, index, file, line, offset, r.now.UnixMilli(), payload)
	}
	want := line(0, 1, 12, `"é <&> /\t\u001F"`) + "\n[" + line(0, 2, 21, `{"a":1}`) + "," + line(1, 3, 26, `" two"`) + "," + line(2, 4, 27, "null") + "]\n"
	if got := string(r.read(1 << 20).Events); got != want {
		t.Errorf("got\n%swant\n%s", got, want)
	}
}

var jsonLines = map[string]string{
	`200 OK`: `"200 OK"`, `200`: `200`, ` `: `null`, `true`: `true`, `nullable`: `"nullable"`, `01`: `"01"`, `-`: `"-"`, `1.`: `"1."`,
	`0.12345678901234567890123e+400`: `0.12345678901234567890123e+400`,
	` { "a b" : [ 1 , {} , [ ] ] } `: `{"a b":[1,{},[]]}`,
	`"\u00e9\/\ud83d\ude00\u000a\""`: `"é/😀\n\""`,
	`"\ud83d\u0041"`:                 "\"\ufffdA\"",
	`{"a":1}{"b":2}`:                 `"{\"a\":1}{\"b\":2}"`,
	`[1,]`:                           `"[1,]"`,
	`"\u+123"`:                       `"\"\\u+123\""`,
	"{\"a\":\r1}":                    `{"a":1}`,
	strings.Repeat("[", 10*maxDepth): `"` + strings.Repeat("[", 10*maxDepth) + `"`,
}

func TestOnlyAWhollyValidLineIsJSON(t *testing.T) {
	for line, want := range jsonLines {
		if got := string(appendValue([]byte("x"), []byte(line))); got != "x"+want {
			t.Errorf("%.50s became %.50s", line, got)
		}
	}
}

func FuzzJSONKeepsItsValue(f *testing.F) {
	for line := range jsonLines {
		f.Add([]byte(line))
	}
	parse := func(text []byte) (value any) {
		d := json.NewDecoder(bytes.NewReader(text))
		d.UseNumber()
		_ = d.Decode(&value)
		return value
	}
	f.Fuzz(func(t *testing.T, line []byte) {
		if !utf8.Valid(line) || len(line) > maxDepth || len(bytes.TrimSpace(line)) == 0 {
			t.Skip()
		}
		var want any = string(line)
		if json.Valid(line) {
			want = parse(line)
		}
		if got := appendValue(nil, line); !json.Valid(got) || bytes.ContainsAny(got, "\r\n") || !reflect.DeepEqual(parse(got), want) {
			t.Errorf("%q became %q", line, got)
		}
	})
}

// However a file's bytes are divided between reads, its lines are the same.
func FuzzLinesDoNotDependOnReads(f *testing.F) {
	f.Add([]byte("a\r\n b\n\n\x00\x00c\xff\n"+strings.Repeat("long é", 9)+"\nlast"), uint8(3), uint8(0))
	f.Add([]byte("a\x00\n\x00\x00\n\n\x00\r\x00\n\x00"), uint8(1), uint8(1))
	f.Add([]byte("\x82\xa0\n \x82\n"), uint8(1), uint8(6))
	f.Fuzz(func(t *testing.T, data []byte, step, mode uint8) {
		set, _ := charset.Lookup([]string{"UTF-8", "UTF-16LE", "Shift_JIS", "UTF-32"}[mode%4])
		tailer, err := newTailer(Config{Paths: []string{"x"}, MaxLineBytes: 24, JSON: mode&8 != 0, Multiline: Multiline{Pattern: []string{"", `^\S`}[mode/4%2]}})
		if err != nil {
			t.Fatal(err)
		}
		read := func(step int) (lines []string) {
			var b Batch
			var at cursor
			tailer.encoder.begin("x", time.Unix(0, 0))
			for end := 0; end < len(data); {
				how := flushNothing
				if end = min(end+step, len(data)); end == len(data) {
					how = flushAll
				}
				at, _ = tailer.encoder.encode(&b, 1<<30, newCodec(set), data[at.Offset:end], at, how)
			}
			if !utf8.Valid(b.Events) {
				t.Fatalf("%q is not text", b.Events)
			}
			for _, l := range slices.Concat((&rig{t: t}).parse(b)...) {
				lines = append(lines, fmt.Sprint(l.Line, l.Offset, l.text()))
			}
			return lines
		}
		if whole, pieces := read(len(data)), read(int(step)+1); !slices.Equal(whole, pieces) {
			t.Errorf("read whole: %q\nin pieces: %q", whole, pieces)
		}
	})
}

func TestMultilineRules(t *testing.T) {
	for _, c := range []struct {
		rule       Multiline
		text, want string
	}{
		{Multiline{Pattern: `\d`}, "x 1 a b 2 3 c", "x 1|a|b 2 3|c"},
		{Multiline{Pattern: `\p{Alpha}`, Negate: true}, "x 1 a b 2 3 c", "x 1|a|b 2 3|c"},
		{Multiline{Pattern: `\d`, Before: true}, "x 1 a b 2 3 c", "x|1 a|b|2 3 c"},
		{Multiline{Pattern: `\d`, MaxLines: 2}, "1 a b c d 2", "1|a b|c d 2"},
		{Multiline{Pattern: `\d`, MaxLines: 2, Before: true}, "a b 1 c d e 2", "a|b|1 c|d e|2"},
		{Multiline{Pattern: `\d`}, "1 aaaaaaaaaa bbbbbbbbbb c", "1|aaaaaaaaaa bbbbbbbbbb|c"},
	} {
		r := newRig(t, Config{FromBeginning: true, Multiline: c.rule, MaxLineBytes: 20}, "app.log")
		r.write("app.log", strings.ReplaceAll(c.text, " ", "\n")+"\n")
		r.start()
		r.expect(strings.Fields(c.want)...)
	}
}

func TestAMultilineEventIsTimedFromItsLastLineAndSurvivesARestart(t *testing.T) {
	r := newRig(t, Config{FromBeginning: true, Multiline: Multiline{Pattern: `^\S`, FlushTimeout: 20 * time.Second}}, "app.log")
	r.write("app.log", "first\n 1\nsecond\n")
	r.start()
	r.expect("first| 1")
	for range 5 {
		r.write("app.log", " more\n")
		r.expect()
	}
	r.start()
	r.expectIn(18 * time.Second)
	r.expect("second" + strings.Repeat("| more", 5))
	r.start()
	r.write("app.log", "third\n")
	if events := r.pass(time.Minute, 1); len(events) != 1 || events[0][0].Line != 9 {
		t.Errorf("got %v", events)
	}
}

func TestAnUnfinishedEventIsSentAtRotation(t *testing.T) {
	for _, rotate := range []func(*rig, string){(*rig).rotate, (*rig).copyTruncate, (*rig).truncate, (*rig).remove} {
		r := newRig(t, Config{FromBeginning: true, Multiline: Multiline{Pattern: `^\S`, FlushTimeout: time.Hour}}, "app.log")
		r.write("app.log", "old\n 1\n 2")
		r.start()
		r.expect()
		rotate(r, "app.log")
		r.write("app.log", " new\nnext\n")
		r.expect("old| 1| 2", " new")
	}
}

func TestAHalfWrittenLineArrivesWhole(t *testing.T) {
	r := newRig(t, Config{FromBeginning: true, JSON: true}, "app.log")
	r.write("app.log", "{\"n\":1}\n{\"n\":")
	r.start()
	r.expectIn(time.Minute, `{"n":1}`)
	r.start()
	r.expect()
	r.write("app.log", "2}\n")
	r.expect(`{"n":2}`)
}

func TestALastLineWithoutANewlineIsSentAfterASilence(t *testing.T) {
	for _, pattern := range []string{"", `^\S`} {
		r := newRig(t, Config{FromBeginning: true, Multiline: Multiline{Pattern: pattern}}, "app.log")
		r.write("app.log", "last")
		r.start()
		r.expect()
		r.expect("last")
		r.start()
		r.write("app.log", "\r")
		r.expect()
		r.write("app.log", "\nnext\n")
		r.expectIn(2*aScan, "next")
		r.expectNoMore()
	}
}

func TestALineCutByAFullBufferIsWaitedFor(t *testing.T) {
	r := newRig(t, fromBeginning, "app.log")
	line := strings.Repeat("x", pageSize)
	r.write("app.log", line)
	r.start()
	r.expectIn(time.Minute)
	r.expectIn(5*time.Minute, line)
}

func TestLongLines(t *testing.T) {
	long, endless := strings.Repeat("l", 100_000), "x"+strings.Repeat("é", 2_500_000)
	for _, skip := range []bool{false, true} {
		r := newRig(t, Config{FromBeginning: true, SkipLongLines: skip}, "app.log")
		r.write("app.log", "one\n"+long+"\n"+endless[:3_000_000])
		r.start()
		if skip {
			r.expect("one", long)
		} else {
			r.expect("one", long, endless[:1<<20-1])
		}
		if s := r.tailer.Stats(); s.CutLines+s.SkippedLines != 1 || skip != (s.SkippedLines == 1) || s.InvalidLines != 0 || cap(r.tailer.buf) > 3<<20 {
			t.Errorf("got %+v in a buffer of %d", s, cap(r.tailer.buf))
		}
		r.expectLog("RECORD_TOO_LARGE")
		r.start()
		r.write("app.log", endless[3_000_000:]+"\ntwo\n")
		r.expect("two")
		r.expectNoMore()
	}
}

func TestEncodings(t *testing.T) {
	// In UTF-16, 上 holds the byte of LF, and ਊĀ or Āਊ holds both of its bytes.
	const unicode = "plain é上ਊĀਊ😀"
	for _, c := range []struct{ saved, configured, mark, text string }{
		{"UTF-8", "", "\ufeff", unicode}, {"UTF-16LE", "", "\ufeff", unicode}, {"UTF-16LE", "", "", unicode},
		{"UTF-16LE", "UTF-16", "\ufeff", unicode}, {"UTF-16BE", "UTF-16", "", unicode}, {"UTF-32LE", "latin1", "\ufeff", unicode},
		{"GBK", "gbk", "", "日志"}, {"Shift_JIS", "MS932", "", "表示"}, {"windows-1252", "Cp1252", "", "€é"}, {"Cp037", "IBM037", "", "café"},
	} {
		t.Run(c.saved+" as "+c.configured, func(t *testing.T) {
			r := newRig(t, Config{FromBeginning: true, Encoding: c.configured}, "app.log")
			set, err := charset.Lookup(c.saved)
			r.must(err)
			data, err := set.Append(nil, []byte(c.mark+c.text+"\r\n\n"+c.text+"\n"))
			r.must(err)
			r.write("app.log", string(data[:len(data)-3]))
			r.start()
			r.expect(c.text, "")
			r.start()
			r.write("app.log", string(data[len(data)-3:]))
			if events := r.pass(aScan, 1); len(events) != 1 || events[0][0].text() != c.text || events[0][0].Offset != int64(len(data)) {
				t.Errorf("got %v", events)
			}
		})
	}
}

func TestInvalidBytesAreReplacedAndCounted(t *testing.T) {
	r := newRig(t, fromBeginning, "app.log")
	r.write("app.log", "caf\xe9 ouvert\ntrue \ufffd\n")
	r.start()
	r.expect("caf\ufffd ouvert", "true \ufffd")
	if s := r.tailer.Stats(); s.InvalidLines != 1 {
		t.Errorf("got %+v", s)
	}
	r.expectLog("input.encoding")
}
