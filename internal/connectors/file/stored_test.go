package file

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/culvert-sync/culvert/internal/connector"
	"github.com/culvert-sync/culvert/internal/connector/connectortest"
	"github.com/culvert-sync/culvert/internal/connector/stored"
	"github.com/culvert-sync/culvert/internal/diag"
)

func TestStoredFormatsKeepOpening(t *testing.T) {
	connectortest.Stored(t, storedState)
	connectortest.Stored(t, storedSpec)
	connectortest.Stored(t, storedPosition)
	connectortest.Stored(t, storedToken)
}

func (r *rig) fixture(text string) []byte {
	return []byte(strings.ReplaceAll(text, "@", r.dir))
}

func TestStoredSourceStateOfVersion1Opens(t *testing.T) {
	const (
		input = `{"table":"default.default.default","path":"@/in","format":"csv"}`
		file  = `{"path":"@/in/50%25","size":16,"modified":1000000000}`
	)
	r := newRig(t)
	r.put("in/50%", "1,a\n2,b\n3,c\n4,d\n")
	must(t, os.Chtimes(r.path("in/50%"), time.Time{}, time.Unix(1, 0)))
	p := &pool{
		state: r.fixture(`{"v":1,"data":{"inputs":[` + input + `],"splits":1,"uncut":[{"input":` + input + `,"file":` + file +
			`,"from":8,"to":0,"framing":" , \" ","done":8}],"cut":8}}`),
		splits: []connector.Split{{
			ID:       "0",
			Spec:     r.fixture(`{"v":1,"data":{"input":` + input + `,"files":[` + file + `],"part":{"from":0,"to":8,"framing":" , \" "}}}`),
			Position: []byte(`{"v":1,"data":{"file":0,"within":{"size":16,"modified":1000000000,"offset":4,"framing":" , \" "}}}`),
		}},
	}
	s := r.source(csvIn + idName)
	must(t, s.Enumerate(t.Context(), p))
	chunks, err := r.chunks(s, p.splits...)
	must(t, err)
	equal(t, linesOf(chunks), []string{"2|b", "3|c", "4|d"})
}

func TestStoredTokenOfVersion1Opens(t *testing.T) {
	r := newRig(t)
	orders := r.table("orders", "id = int")
	r.put("out/.culvert-7-aaaaaaaaaa-0/s0-l0-g1-a1-1", "123456789")
	token := r.fixture(`{"v":1,"data":{"deliveries":[{"staging":"@/out/.culvert-7-aaaaaaaaaa-0","dir":"@/out","fixed":true,` +
		`"files":[{"staged":"s0-l0-g1-a1-1","name":"o_4.csv","size":9,"crc":3808858755}]}],"next":{"` + strings.ToLower(r.dir) + `/out/o.csv":5}}}`)
	s, lane := r.sink(fixedOut, orders), r.lane(0, 2)
	lane.Pending = token
	r.publish(s, token)
	r.publish(s, token, r.stage(s, lane, 2, r.batch(orders, "1")))
	must(t, s.Finish(t.Context(), r.job, true))
	equal(t, r.tree("out"), map[string]string{"o_4.csv": "123456789", "o_5.csv": "1\n"})
}

func TestNewerOrDamagedStateIsRefused(t *testing.T) {
	r := newRig(t)
	r.put("in/a", "a")
	source, sink := r.source(textIn), r.sink(fixedOut, r.table("t", "id = int"))
	for raw, code := range map[string]*diag.Code{`{"v":2,"data":[1]}`: diag.StateTooNew, `{"v":1,"data":3}`: diag.StateDamaged} {
		refused(t, source.Enumerate(t.Context(), &pool{state: []byte(raw)}), code, "the stored")
		refused(t, sink.Publish(t.Context(), r.job, []connector.Token{[]byte(raw)}), code, "the stored")
		_, err := r.chunks(source, connector.Split{Spec: []byte(raw)})
		refused(t, err, code, "the stored")
		_, err = r.chunks(source, connector.Split{Spec: r.splits(source)[0].Spec, Position: []byte(raw)})
		refused(t, err, code, "the stored")
	}
}

func FuzzTextSurvivesPathsAndStorage(f *testing.F) {
	for _, seed := range []string{"", "..", "a/b\\c", "50%", "%2F", "a=b", nullPartition, "x:y. ", "\xff\x00"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		for _, windows := range []bool{false, true} {
			escaped := escapeFor(text, windows)
			if hidden(escaped) || escaped == nullPartition || strings.ContainsAny(escaped, "/\\=\x00\n") || windows && strings.Contains(escaped, ":") {
				t.Fatalf("%q became %q", text, escaped)
			}
			equal(t, unescape(escaped), text)
		}
		paths := stored.Format[rawPath]{Name: "path", Version: 1}
		path, err := paths.Decode(paths.Encode(rawPath(text)))
		must(t, err)
		equal(t, string(path), text)
	})
}
