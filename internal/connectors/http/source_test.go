package http

import (
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/culvert-sync/culvert/internal/connector"
	"github.com/culvert-sync/culvert/internal/connector/connectortest"
	"github.com/culvert-sync/culvert/internal/connectors/fake"
	"github.com/culvert-sync/culvert/internal/format/jsonl"
	"github.com/culvert-sync/culvert/internal/jsonpath"
	"github.com/culvert-sync/culvert/internal/option"
	"github.com/culvert-sync/culvert/internal/table"
	"github.com/culvert-sync/culvert/internal/testkit/jobtest"
)

var plugins = connector.Registry{Sources: []connector.SourcePlugin{Source(), fake.Source(), jobtest.Evolving()}, Sinks: []connector.SinkPlugin{Sink()}}

// api is a server that notes its requests, and answers one at a time.
type api struct {
	url      string
	mu       sync.Mutex
	requests []string
}

// serve starts an api. Answer also gets the request's body, and its number from 1.
func serve(t *testing.T, answer func(w http.ResponseWriter, r *http.Request, body string, n int)) *api {
	a := new(api)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err != nil {
			return
		}
		a.mu.Lock()
		defer a.mu.Unlock()
		a.requests = append(a.requests, strings.Join(strings.Fields(r.RequestURI+" "+r.Header.Get("P")+" "+string(body)), " "))
		answer(w, r, string(body), len(a.requests))
	}))
	t.Cleanup(server.Close)
	a.url = server.URL
	return a
}

// answers starts an api that gives these answers in turn, and the last for ever.
func answers(t *testing.T, bodies ...string) *api {
	return serve(t, func(w http.ResponseWriter, _ *http.Request, _ string, n int) {
		fmt.Fprint(w, bodies[min(n, len(bodies))-1])
	})
}

func (a *api) got(t *testing.T, want ...string) {
	t.Helper()
	a.mu.Lock()
	defer a.mu.Unlock()
	if !slices.Equal(a.requests, want) {
		t.Errorf("the requests were\n%q\nwant\n%q", a.requests, want)
	}
}

// block returns a plugin's block. In the options, URL stands for the api's.
func (a *api) block(options string) string {
	return strings.ReplaceAll("Http { url = \"URL\"\n"+options+"\n}", "URL", a.url)
}

func (a *api) read(t *testing.T, options string) *jobtest.Result {
	return jobtest.New(t, plugins).Run("", a.block(options), "Rows {}")
}

const ns = "format = json, schema { fields { n = int } }\n"

func TestSuite(t *testing.T) {
	t.Parallel()
	for name, paging := range map[string]string{
		"by number": "pageing { page_field = at, start_page_number = 0, batch_size = 40 }",
		"by cursor": "pageing { page_type = Cursor, cursor_field = at, cursor_response_field = next }",
	} {
		t.Run(name, func(t *testing.T) {
			connectortest.Run(t, connectortest.Subject{Nanos: true, New: func(t *testing.T, of *table.Table) connectortest.Fixture {
				var rows []string
				a := serve(t, func(w http.ResponseWriter, r *http.Request, body string, _ int) {
					for _, row := range jsonl.Members([]byte(body)) {
						rows = append(rows, string(row))
					}
					page, _ := strconv.Atoi(r.URL.Query().Get("at"))
					from := min(page*40, len(rows))
					to := min(from+40, len(rows))
					fmt.Fprintf(w, `{"rows": [%s], "next": %d}`, strings.Join(rows[from:to], ","), min(page+1, len(rows)/40))
				})
				return connectortest.Fixture{
					Registry: plugins, Sink: a.block("array_mode = true, batch_size = 7"),
					Source: a.block("format = json, content_field = \"$.rows[*]\"\n" + paging + "\n" + connectortest.Schema(of)),
				}
			}})
		})
	}
}

func TestRowsAreFoundInEachShapeOfAnswer(t *testing.T) {
	const two, colours = `{"n":1} {"n":2}`, "format = json, schema { fields { id = int, colour = string } }\n"
	const items = `{"items": [{"id": 1, "look": {"colour": "red"}}, {"id": 2}, {"id": 3, "look": {"colour": "blue"}}], "one": ["x"]}`
	for name, c := range map[string]struct{ answer, options, want, fails, warns string }{
		"text":              {answer: "a\nb", want: `{"content":"a\nb"}`},
		"lines of text":     {answer: "a\r\n\nb\n", options: "enable_multi_lines = true", want: `{"content":"a"} {"content":"b"}`},
		"nothing":           {answer: " \n", options: ns},
		"an object":         {answer: "\ufeff{\n\"n\": 1}", options: ns, want: `{"n":1}`},
		"an array":          {answer: `[{"n": 1}, null, {"n": "2"}]`, options: ns, want: two},
		"arrays as rows":    {answer: `[[1, "red"]]`, options: colours, want: `{"id":1,"colour":"red"}`},
		"JSON lines":        {answer: "{\"n\": 1}\n[{\"n\": 2}]", options: ns + "enable_multi_lines = true", want: two},
		"a path to a list":  {answer: `{"d": [{"n": 1}, {"n": 2}]}`, options: ns + `content_field = "$.d"`, want: two},
		"a path to members": {answer: `{"d": {"a": {"n": 1}, "b": {"n": 2}}}`, options: ns + `content_field = "$.d.*"`, want: two},
		"a path to lists":   {answer: `[{"d": [{"n": 1}]}, {}, {"d": []}, {"d": [{"n": 2}]}]`, options: ns + `content_field = "$[*].d"`, want: two},
		"a path to values":  {answer: `{"d": [0, 1, 2]}`, options: ns + `content_field = "$.d[?(@ > 0)]"`, want: two},
		"a path to nowhere": {answer: `{"error": "quota"}`, options: ns + `content_field = "$.d[*]"`, warns: "nothing at $.d[*]"},
		"a missing field is null in its own row": {
			answer: items, options: colours + `json_field { id = "$.items[*].id", colour = "$.items[*].look.colour" }`,
			want: `{"id":1,"colour":"red"} {"id":2,"colour":null} {"id":3,"colour":"blue"}`,
		},
		"unequal lists": {answer: items, options: colours + `json_field { id = "$.items[*].id", colour = "$.one[*]" }`, fails: "finds 1 values"},
		"unequal lists, padded": {
			answer: items, options: colours + `json_filed_missed_return_null = true, json_field { id = "$.items[:2].id", colour = "$.one[*]" }`,
			want: `{"id":1,"colour":"x"} {"id":2,"colour":null}`,
		},
		"padding never lets values slide": {
			answer: items, options: colours + `json_filed_missed_return_null = true, json_field { id = "$..id", colour = "$..colour" }`, fails: "over the same items",
		},
		"a login page":     {answer: "<html>\nSign in", options: ns, fails: "not one JSON document: <html> Sign in"},
		"a cut answer":     {answer: `[{"n": 1}, {"n`, options: ns, fails: "BAD_RESPONSE"},
		"a bad value":      {answer: `[{"n": 1}, {"n": "x"}]`, options: ns, fails: "row 2"},
		"a broken line":    {answer: "{\"n\": 1}\n{\"n", options: ns + "enable_multi_lines = true", fails: "row 2"},
		"a huge answer":    {answer: strings.Repeat("x", 1<<20+1), options: "max_response_bytes = 1048576", fails: "RESPONSE_TOO_LARGE"},
		"a schema alone":   {answer: `{"n": 1}`, options: "schema { fields { n = int } }", want: `{"n":1}`},
		"a schema as text": {options: "format = text, schema { fields { n = int } }", fails: "format = json"},
		"binary":           {options: "format = binary", fails: "not supported yet"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			result := answers(t, c.answer).read(t, c.options).Gives(c.want)
			if c.fails != "" {
				result.Fails(c.fails)
			} else if result.Succeeds(c.warns); c.warns == "" {
				result.NeverSays("WARN")
			}
		})
	}
}

func TestAnAnswerIsReadInTheCharsetThatItNames(t *testing.T) {
	t.Parallel()
	serve(t, func(w http.ResponseWriter, _ *http.Request, _ string, _ int) {
		w.Header().Set("Content-Type", "text/plain; charset=ISO-8859-1")
		fmt.Fprint(w, "caf\xe9")
	}).read(t, "").Gives(`{"content":"café"}`)
}

func TestThePageNumberAdvancesWhereverItIsSent(t *testing.T) {
	const post = "method = POST\n"
	for name, c := range map[string]struct{ options, paging, want string }{
		"nowhere, as in old jobs": {options: "params { q = \"a b\" }", want: "/?q=a%20b&p=#"},
		"a parameter":             {options: "params { p = 1, size = 9 }", want: "/?p=#&size=9"},
		"the URL's query":         {options: `url = "URL/x?a=%2f b&p=1"`, want: "/x?a=%2f%20b&p=#"},
		"the URL's path":          {options: `url = "URL/pages/${p}"`, want: "/pages/#"},
		"a header":                {options: "headers { P = 1 }", want: "/ #"},
		"the body":                {options: post + `params { a = 1 }, body = """{"z": 1.10, "q": [{"p": 1}]}"""`, want: `/?a=1 {"z":1.10,"q":[{"p":#}]}`},
		"a body written as a map": {options: post + `body { p { p = 1, size = 5 } }`, want: `/ {"p":{"p":#,"size":5}}`},
		"the body and the query":  {options: post + `keep_page_param_as_http_param = true, body { p = 1 }`, want: `/?p=# {"p":#}`},
		"the form of old jobs":    {options: post + `keep_params_as_form = true, params { a = "x&y" }`, want: "/ a=x%26y&p=#"},
		"a form made of the body": {options: post + `headers { content-type = "application/x-www-form-urlencoded" }, body { p = 1, a = "é" }`, want: "/ p=#&a=%C3%A9"},
		"a form as text":          {options: post + `headers { Content-Type = "application/x-www-form-urlencoded; charset=UTF-8" }, body = "a=b&p=1"`, want: "/ a=b&p=#"},
		"placeholders": {
			options: post + `params { p = kept, at = "0${p}" }, body = """{"a":${p},"b":"\"${p}"}"""`, paging: "use_placeholder_replacement = true",
			want: `/?p=kept&at=0# {"a":#,"b":"\"#"}`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			a := answers(t, `[{"n": 1}]`, `[{"n": 2}]`, "")
			a.read(t, ns+c.options+"\npageing { page_field = p, start_page_number = 7, batch_size = 1\n"+c.paging+" }").Succeeds().Gives(`{"n":1} {"n":2}`)
			a.got(t, strings.ReplaceAll(c.want, "#", "7"), strings.ReplaceAll(c.want, "#", "8"), strings.ReplaceAll(c.want, "#", "9"))
		})
	}
}

func TestPagingEnds(t *testing.T) {
	const cursor = `content_field = "$.d[*]", pageing { page_type = Cursor, cursor_field = c, cursor_response_field = "$.next" }`
	const unheard = "seems not to read"
	page := func(n int, next string) string { return fmt.Sprintf(`{"d": [{"n": %d}], "next": %s}`, n, next) }
	for name, c := range map[string]struct {
		options  string
		answers  []string
		rows     int
		says     string
		requests []string
	}{
		"at the last page":    {"pageing { total_page_size = 3 }", []string{`{"n": 1}`, "[]", `{"n": 1}`}, 2, "", []string{"/?page=1", "/?page=2", "/?page=3"}},
		"at a short page":     {"pageing { batch_size = 2 }", []string{"[1, 2]", "[3]"}, 3, "", []string{"/?page=1", "/?page=2"}},
		"not at a null item":  {"pageing { batch_size = 2 }", []string{"[1, null]", "[3]"}, 2, "", []string{"/?page=1", "/?page=2"}},
		"at once, by default": {"pageing {}", []string{"[1, 2]"}, 2, "default batch_size", []string{"/?page=1"}},
		"at a repeated page":  {"pageing { batch_size = 1 }", []string{"[1]", "[2]"}, 2, "PAGING_STUCK", []string{"/?page=1", "/?page=2", "/?page=3", "/?page=1003"}},
		"not at equal rows": {
			"pageing { batch_size = 1 }", []string{"[1]", "[1]", "[]", "[2]", "[]"}, 3, "", []string{"/?page=1", "/?page=2", "/?page=1002", "/?page=3", "/?page=4"},
		},
		"if it never began": {"pageing { batch_size = 1 }", []string{"[1]"}, 1, unheard, []string{"/?page=1", "/?page=2", "/?page=1002"}},
		"whatever surrounds the rows": {
			`json_field { n = "$.d[*].n" }, pageing { batch_size = 1 }`, []string{page(1, "1"), page(1, "2"), page(1, "3")}, 1, unheard, []string{"/?page=1", "/?page=2", "/?page=1002"},
		},
		"at a null cursor":            {cursor, []string{page(1, "9007199254740993"), page(2, "null")}, 2, "", []string{"/", "/?c=9007199254740993"}},
		"at an empty cursor":          {cursor + "\nparams { c = start }", []string{`{"d": [], "next": "a+/="}`, page(1, `""`)}, 1, "", []string{"/?c=start", "/?c=a%2B%2F%3D"}},
		"if the cursor is not heard":  {cursor, []string{page(1, `"a"`)}, 1, unheard, []string{"/", "/?c=a"}},
		"at a page that names itself": {cursor, []string{page(1, `"a"`), page(2, `"a"`)}, 2, "PAGING_STUCK", []string{"/", "/?c=a", "/?c=a"}},
		"at the end of a scroll": {
			cursor, []string{page(1, `"a"`), page(2, `"a"`), page(3, `"a"`), `{"d": [], "next": "a"}`}, 3, "", []string{"/", "/?c=a", "/?c=a", "/?c=a"},
		},
		"at a ring of cursors": {
			cursor, []string{page(1, `"a"`), page(2, `"b"`), page(3, `"a"`), page(2, `"b"`)}, 3, "PAGING_STUCK", []string{"/", "/?c=a", "/?c=b", "/?c=a"},
		},
		"when the last row's key finds no more": {
			`params { after = "${c}" }, pageing { page_type = Cursor, cursor_field = c, cursor_response_field = "$[*].n" }`,
			[]string{`[{"n": 1}, {"n": 2}]`, "[]"}, 2, "", []string{"/", "/?after=2"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			a := answers(t, c.answers...)
			result := a.read(t, ns+c.options)
			if a.got(t, c.requests...); c.says == unheard {
				result.Fails(c.says)
			} else if result.Succeeds(c.says); len(result.Rows) != c.rows {
				t.Errorf("read %v", result.Rows)
			} else if c.says == "" {
				result.NeverSays("WARN")
			}
		})
	}
}

func TestAPageTakesNoMemoryForEachOfItsRows(t *testing.T) {
	path, _ := jsonpath.Compile("$[*]")
	one := &table.Table{Columns: []table.Column{{Name: "n"}}}
	body := []byte("[" + strings.Repeat("1,", 9999) + "1]")
	for _, l := range []layout{{table: one}, {table: one, content: path}, {table: one, fields: []field{{[]byte(`"n"`), path}}}} {
		rows := 0
		allocations := testing.AllocsPerRun(1, func() {
			p := &page{layout: &l, body: body}
			if err := errors.Join(p.survey(nil), p.walk(func([]byte, error) error { rows++; return nil })); err != nil {
				t.Error(err)
			}
		})
		if rows != 20000 || allocations > 1000 {
			t.Errorf("%d rows took %v allocations", rows, allocations)
		}
	}
}

func TestStoredPositionsKeepTheirMeaning(t *testing.T) {
	t.Parallel()
	connectortest.Stored(t, storedPosition)
	for paging, stored := range map[string]string{
		"pageing { page_field = at }": `{"v":1,"data":{"by":"PageNumber","page":7,"before":1}}`,
		"pageing { page_type = Cursor, cursor_field = at, cursor_response_field = next }": `{"v":1,"data":{"by":"Cursor","page":2,"cursor":"Ijci"}}`,
	} {
		a := answers(t, "")
		jobtest.Read(t, jobtest.New(t, plugins).Source(a.block(paging)), []byte(stored))
		a.got(t, "/?at=7")

		reader, _ := jobtest.New(t, plugins).Source(a.block("")).Open(t.Context(), connector.ReaderEnv{Log: slog.Default()})
		if err := reader.Read(t.Context(), connector.Split{Position: []byte(stored)}, nil); err == nil || !strings.Contains(err.Error(), "page_type") {
			t.Errorf("without paging, a page's position gave %v", err)
		}
	}
}

func TestACursorThatIsNotStrictJSONIsStored(t *testing.T) {
	t.Parallel()
	a := answers(t, "{\"next\": \"a\tb\"}", `{"next": null}`)
	source := jobtest.New(t, plugins).Source(a.block("pageing { page_type = Cursor, cursor_field = at, cursor_response_field = next }"))
	_, stops := jobtest.Read(t, source, nil)
	if at, err := storedPosition.Decode(stops[0].Position); err != nil || at.sent() != "\"a\tb\"" {
		t.Errorf("the cursor is %q (%v)", at.sent(), err)
	}
}

func TestAStreamingJobReadsAllPagesAtEachPoll(t *testing.T) {
	t.Parallel()
	a := serve(t, func(w http.ResponseWriter, _ *http.Request, _ string, n int) {
		if n == 5 {
			w.WriteHeader(http.StatusGone)
		}
		fmt.Fprintf(w, `{"n": %d}`, n)
	})
	jobtest.New(t, plugins).Run("job.mode = STREAMING", a.block(ns+"poll_interval_millis = 1, pageing { total_page_size = 2 }"), "Rows {}").Fails("410")
	a.got(t, "/?page=1", "/?page=2", "/?page=1", "/?page=2", "/?page=1")
}

func TestLoginsAreSentAndNeverShown(t *testing.T) {
	for options, want := range map[string]string{
		"username = ann, password = hunter22":                 "Basic YW5uOmh1bnRlcjIy",
		`bearer_token = "hunter22\n"`:                         "Bearer hunter22",
		`headers { authorization = "Token hunter22" }`:        "Token hunter22",
		`params { api_key = hunter22 }`:                       "",
		`url = "URL/hook/hunter22Xb9Qk4Zr7Tm2Lp0s"`:           "",
		`url = "URL/?access_token=hunter22"`:                  "",
		`method = POST, body { login { secret = hunter22 } }`: "",
	} {
		t.Run(options, func(t *testing.T) {
			t.Parallel()
			a := serve(t, func(w http.ResponseWriter, r *http.Request, body string, _ int) {
				if got := r.Header.Get("Authorization"); got != want {
					t.Errorf("sent %q", got)
				}
				http.Error(w, fmt.Sprint(r.RequestURI, r.Header, body), http.StatusForbidden)
			})
			jobtest.New(t, plugins).Probe(a.block(options), "Rows {}").Fails("403", "******").NeverSays("hunter22", "YW5uOmh1")
		})
	}
}

func TestBadOptionsAreRefusedBeforeAnyRequest(t *testing.T) {
	t.Parallel()
	a := answers(t, "")
	for options, says := range map[string]string{
		`url = "ftp://ann:hunter22@127.0.0.1"`:          "not a URL",
		`url = "http://${page}/", pageing {}`:           "not a URL",
		`headers { X = "a\r\nY: b" }`:                   "cannot be sent",
		`params { p = "${page}" }`:                      "UNSET_VARIABLE",
		`username = a, bearer_token = b`:                "exclude each other",
		`tls_skip_verify = true`:                        "https",
		`pageing { page_type = Cursor }`:                "cursor_response_field",
		`method = POST, body = "{page: 1}", pageing {}`: "body is not JSON",
		ns + `content_field = "$.a["`:                   "not a JSON path",
	} {
		a.read(t, options).Fails(says).NeverSays("hunter22")
	}
	a.got(t)
}

func FuzzACursorStaysOneValueInARequest(f *testing.F) {
	f.Add(`a"b\ &c=../#${c}`)
	c := &sourceConfig{
		endpoint: endpoint{address: "http://127.0.0.1/at/${c}?q=${c}"}, method: http.MethodPost, body: `{"a": "${c}", "b": ${c}, "c": 0}`,
		params: []option.Entry{{Key: "c"}}, paging: &paging{by: byCursor, cursorField: "c"},
	}
	f.Fuzz(func(t *testing.T, cursor string) {
		cursor = strings.ToValidUTF8(cursor, "")
		page := string(jsonl.AppendString(nil, []byte(cursor)))
		r, err := c.request(page)
		if err != nil {
			t.Fatal(err)
		}
		query := r.URL.Query()
		if r.URL.Path != "/at/"+cursor || strings.Count(r.URL.EscapedPath(), "/") != 2 || len(query) != 2 || query.Get("q") != cursor || query.Get("c") != cursor ||
			string(r.Body) != fmt.Sprintf(`{"a":%s,"b":%[1]s,"c":%[1]s}`, page) {
			t.Errorf("%q gave %s with %s", cursor, r.URL, r.Body)
		}
	})
}

func FuzzEveryRowFoundIsJSON(f *testing.F) {
	f.Add("$.a[*].b", `{"a": [{"b": [1]}, {}, 3]}`)
	f.Add("$..b.length()", `[{"b": {"b": []}}]`)
	f.Fuzz(func(t *testing.T, source, answer string) {
		path, err := jsonpath.Compile(source)
		if err != nil {
			return
		}
		one := &table.Table{Columns: []table.Column{{Name: "n"}}}
		for _, l := range []layout{{table: one, content: path, nextCursor: path}, {table: one, pad: true, fields: []field{{[]byte(`"n"`), path}}}} {
			p := &page{layout: &l, body: []byte(answer)}
			if p.survey(func([]byte) string { return "" }) != nil {
				continue
			}
			_ = p.walk(func(row []byte, _ error) error {
				if _, err := jsonl.Check(row); err != nil && row != nil {
					t.Errorf("%s in %s gave %s", source, answer, row)
				}
				return nil
			})
		}
	})
}
