package option

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/hocon"
	"github.com/culvert-sync/culvert/internal/table"
)

type entry struct{ name string }

func (e *entry) Declare(s *Set) { s.String(&e.name, "name", "Its name.").Required() }

// sample stores whichever option is given as text.
type sample struct{ got func() string }

func (c *sample) Declare(s *Set) {
	var v struct {
		n       int
		long    int64
		f       float64
		b       bool
		text    string
		mode    string
		list    []string
		pairs   []Entry
		wait    time.Duration
		entries []*entry
	}
	s.Int(&v.n, "a.b.c", "").Alias("old").Min(-5)
	s.Int64(&v.long, "long", "")
	s.Float(&v.f, "float", "").Max(2)
	s.Bool(&v.b, "bool", "")
	s.String(&v.text, "text", "").Placeholders(func(name string) bool { return name == "now" }).Escape(strings.ToUpper)
	Enum(s, &v.mode, "mode", "", "csv", "json").Later("orc")
	s.Strings(&v.list, "list", "")
	s.Map(&v.pairs, "map", "")
	s.Duration(&v.wait, time.Millisecond, "wait", "")
	Objects(s, &v.entries, "entries", "")
	s.Unsupported("archive", "none")
	s.Harmless("heap", "")
	c.got = func() string {
		var given []string
		for _, value := range []any{v.n, v.long, v.f, v.b, v.text, v.mode, v.list, v.pairs, v.wait, len(v.entries)} {
			if text := fmt.Sprint(value); !among(text, []string{"0", "false", "", "[]", "0s"}) {
				given = append(given, text)
			}
		}
		return strings.Join(given, " ")
	}
}

func TestValuesAreReadAsPeopleWriteThem(t *testing.T) {
	for text, want := range map[string]string{
		`a.b.c = "50"`:                   "50",
		`a { b { c = 1e3 } }`:            "1000",
		`old = 1, a.b.c = 2`:             "2",
		`old = 1, a.b.c = null`:          "1",
		`long = 9223372036854775807`:     "9223372036854775807",
		`float = "1.5"`:                  "1.5",
		`bool = "TRUE"`:                  "true",
		`text = { z = 1, a = [x] }`:      `{"z":1,"a":["x"]}`,
		`text = "${now}/${table_name}"`:  "${now}/ORDERS",
		`mode = Json`:                    "json",
		`list = "a, b"`:                  "[a b]",
		`list = "[\"a, b\", 2]"`:         "[a, b 2]",
		`map = "{\"x.y\": 1}"`:           "[{x.y 1}]",
		`wait = 9223372036854775807`:     "876000h0m0s",
		`entries = [{ name = x }]`:       "1",
		`archive = NONE, heap = "${gb}"`: "",

		`a.b.c = 2147483648`:          "BAD_OPTION a.b.c: \"2147483648\" is out of range",
		`a.b.c = -6`:                  "BAD_OPTION a.b.c: -6 is too small",
		`a { b.c = 1 }`:               `UNKNOWN_OPTION "a.b.c" is ignored, because it mixes braces and dots`,
		`map.k = 1`:                   `UNKNOWN_OPTION "map.k" is ignored, because a dot in a key does not nest`,
		`long = 1.5`:                  `BAD_OPTION long: "1.5" is not a whole number`,
		`long = 1e999999`:             `BAD_OPTION long: "1e999999" is out of range`,
		`float = [1]`:                 "BAD_OPTION float: a list is not a number",
		`bool = yes`:                  `BAD_OPTION bool: "yes" is not a boolean`,
		`wait = 5s`:                   `BAD_OPTION wait: "5s" is not a whole number`,
		`text = "${later}"`:           `UNSET_VARIABLE the variable "later" is not set`,
		`map { k = ["${x}"] }`:        `UNSET_VARIABLE the variable "x" is not set`,
		`mode = orc`:                  `NOT_SUPPORTED mode: "orc" is not supported yet`,
		`archive = zip`:               "NOT_SUPPORTED archive: this option is not supported yet",
		`entries = [{}]`:              `MISSING_OPTION "entries" needs the option "name"`,
		`entries = [3, { name = x }]`: "BAD_OPTION entries: expected an object, not a number",
	} {
		var problems diag.List
		var config sample
		root := hocon.Parse("job.conf", []byte(text), hocon.Options{Reserved: TablePlaceholders}, &problems).Root
		Decode(root, Scope{Problems: &problems, Table: &table.Table{ID: table.ID{Name: "orders"}}}, &config)
		got := config.got()
		for i, p := range problems.All() {
			got = got[:len(got)*min(i, 1)] + p.Code.ID + " " + p.Message()
		}
		if got != want {
			t.Errorf("%s: got %s, want %s", text, got, want)
		}
	}
}
