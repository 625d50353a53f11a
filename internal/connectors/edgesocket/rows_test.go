package edgesocket

import (
	"encoding/json"
	"strconv"
	"testing"
	"unicode/utf8"

	"github.com/culvert-sync/culvert/internal/connector"
	"github.com/culvert-sync/culvert/internal/edge/wire"
)

const trace = `[{"_index":0,"_file":"/a<b>","_line":7,"_offset":10,"payload":"Oops"},{"_index":1,"_line":8,"_offset":11,"payload":null},` +
	`{"_index":2,"_line":9,"_offset":30,"payload":{"at":1.10}}]`

func TestMultilineEventHasTheShapeOfAnyOther(t *testing.T) {
	r := newRig(t, "schema { fields { _file = string, _line = bigint, _offset = bigint, payload = string } }")
	r.agent("a").ship(1, trace, `{"_index":0,"_file":"/a","_line":10,"_offset":35,"payload":"fine"}`)
	r.expect(`"/a<b>" 7 30 "Oops\n\n{\"at\":1.10}"`, `"/a" 10 35 "fine"`)
}

func TestSchemaReadsEventsAsJSON(t *testing.T) {
	r := newRig(t, "schema { fields { id = int, more = string } }, host_column = host")
	c := r.client()
	for _, payload := range []string{`{"id":1,"extra":2}`, "", " null ", `{"more":{"a":[1]}}`, `[3,"x"]`} {
		c.ask("__BATCH__:1:"+payload, wire.Received)
	}
	r.expect(`1 NULL "127.0.0.1"`, `NULL "{\"a\":[1]}" "127.0.0.1"`, `3 "x" "127.0.0.1"`)
}

func TestOnlyTheFirstJSONValueIsReadAndAScalarIsARowOfNulls(t *testing.T) {
	r := newRig(t, "schema { fields { id = int } }, host_column = host")
	c := r.client()
	for _, payload := range []string{`42`, `"text"`, `200 OK`, `null and more`, `{"id":1} {"id":2}`, `[3]x`} {
		c.ask("__BATCH__:1:"+payload, wire.Received)
	}
	for _, payload := range []string{`2026-03-01 started`, `nullify`, `{"id":"x"} 1`, `{"id":1`} {
		c.ask("__BATCH__:2:"+payload, wire.DecodeFailed)
	}
	const host = ` "127.0.0.1"`
	r.expect("NULL"+host, "NULL"+host, "NULL"+host, "1"+host, "3"+host)
	equal(t, r.logged("its row is all nulls"), 1)
}

func TestNULIsReplacedOnlyIfItWouldFailTheJob(t *testing.T) {
	const schema, event = "schema { fields { payload = string } }", `{"payload":"a\u0000b\\u0000"}`
	for _, c := range []struct {
		options, event, want string
		noNUL, setsAside     bool
		warnings             int
	}{
		{schema, event, "a\ufffdb\\u0000", true, false, 1},
		{"", "a\x00b\\u0000", "a\ufffdb\\u0000", true, false, 1},
		{schema, event, "a\x00b\\u0000", false, false, 0},
		{schema, event, "a\x00b\\u0000", true, true, 0},
	} {
		r := newRig(t, c.options, func(env *connector.ReaderEnv) {
			env.Downstream.RefusesNUL, env.Downstream.SetsAside = c.noNUL, c.setsAside
		})
		r.agent("a").ship(1, c.event)
		r.expect(strconv.Quote(c.want))
		equal(t, r.logged("holds a NUL"), c.warnings)
	}
}

func TestSchemaThatMatchesNoKeyIsWarnedOfOnce(t *testing.T) {
	r := newRig(t, "schema { fields { city = string } }")
	r.client().ask(`__BATCH__:1:{"payload":{"city":"Oslo"}}`, wire.Received).ask(`__BATCH__:2:{"payload":{}}`, wire.Received)
	r.expect("NULL", "NULL")
	equal(t, r.logged("all its columns are null"), 1)
}

func FuzzJoinLines(f *testing.F) {
	f.Add([]byte(trace))
	f.Add([]byte(`[{"_index":0,"payload":1},null]`))
	f.Fuzz(func(t *testing.T, event []byte) {
		event = validText(event)
		if joined := joinLines(event); json.Valid(joined) != json.Valid(event) || !utf8.Valid(joined) {
			t.Errorf("got %q", joined)
		}
	})
}
