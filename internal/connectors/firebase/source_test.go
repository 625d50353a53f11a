package firebase

import (
	"encoding/base64"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/culvert-sync/culvert/internal/confine"
	"github.com/culvert-sync/culvert/internal/connector"
	"github.com/culvert-sync/culvert/internal/connector/connectortest"
	"github.com/culvert-sync/culvert/internal/connectors/fake"
	"github.com/culvert-sync/culvert/internal/format/jsonl"
	"github.com/culvert-sync/culvert/internal/table"
	"github.com/culvert-sync/culvert/internal/testkit/firebasetest"
	"github.com/culvert-sync/culvert/internal/testkit/jobtest"
)

var plugins = connector.Registry{Sources: []connector.SourcePlugin{Source(), fake.Source(), jobtest.Evolving()}, Sinks: []connector.SinkPlugin{Sink()}}

func block(db *firebasetest.Server, options string) string {
	return fmt.Sprintf("Firebase { url = %q, path = /node/, retry_max = 0\n%s }", db.URL, options)
}

func read(t *testing.T, db *firebasetest.Server, options string) *jobtest.Result {
	return jobtest.New(t, plugins).Run("", block(db, options), "Rows {}")
}

const ns = "schema { fields { n = int } }\n"

func nRows(from, to int) string {
	var rows []string
	for n := from; n <= to; n++ {
		rows = append(rows, fmt.Sprintf(`{"n":%d}`, n))
	}
	return strings.Join(rows, " ")
}

func TestSuite(t *testing.T) {
	t.Parallel()
	// A map comes back in the order of its keys.
	connectortest.Run(t, connectortest.Subject{
		Keyed: true, Plain: true, Nanos: true, Without: []string{"c_map", "c_deep"},
		New: func(t *testing.T, of *table.Table) connectortest.Fixture {
			db := firebasetest.Start(t)
			return connectortest.Fixture{Registry: plugins, Sink: block(db, "batch_size = 7"), Source: block(db, "page_size = 60\n"+connectortest.Schema(of))}
		},
	})
}

func TestSuiteWithoutAKey(t *testing.T) {
	t.Parallel()
	connectortest.Run(t, connectortest.Subject{New: func(t *testing.T, _ *table.Table) connectortest.Fixture {
		db := firebasetest.Start(t)
		return connectortest.Fixture{Registry: plugins, Sink: block(db, ""), Count: func() int { return strings.Count(db.Get("node"), `"id":`) }}
	}, Plain: true})
}

func TestRecordsAreFoundInEachShapeOfTree(t *testing.T) {
	for name, c := range map[string]struct{ node, options, want, says string }{
		"children":       {node: `{"b": {"n": 2}, "a": {"n": 1, "other": true}}`, want: nRows(1, 2)},
		"an array":       {node: `[null, {"n": 1}, {"n": 2}, null, {"n": 3}]`, want: nRows(1, 3)},
		"nested":         {node: `{"2026": {"01": [{"n": 1}, {"n": 2}], "02": {"x": {"n": 3, "inner": {"n": 9}}}}}`, want: nRows(1, 3)},
		"one record":     {node: `{"n": 1, "other": "x"}`, want: nRows(1, 1)},
		"nothing":        {node: `null`, says: "holds no records"},
		"other keys":     {node: `{"a": {"N": 1}, "b": {"n": 1}}`, want: nRows(1, 1), says: `/node/a/N", were passed over`},
		"with their key": {node: `{"a b": {"n": 1, "k": "no"}, "c": {"k": "no"}}`, options: "key_column = k, schema { fields { k = string } }", want: `{"k":"a b","n":1}`},
		"arrays and maps": {
			node: `{"a": {"n": 1, "list": [null, null, null, 4], "map": {"0": "x", "1": "y"}}}`, want: `{"list":[null,null,null,4],"map":{"0":"x","1":"y"},"n":1}`,
			options: `schema { fields { list = "array<int>", map = "map<string, string>" } }`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			db := firebasetest.Start(t)
			db.Put("node", c.node)
			if result := read(t, db, ns+"page_size = 1\n"+c.options).Succeeds(c.says).Gives(c.want); c.says == "" && c.options == "" {
				result.NeverSays("WARN")
			}
		})
	}
}

func TestPagingKeepsToFirebasesOrderOfKeys(t *testing.T) {
	t.Parallel()
	keys := []string{"-2147483648", "-5", "0", "1", "01", "2", "9", "10", "2147483647", "+3", "-Nx_a", "2147483648", "9z", "A", `a &b="c"+%41?`, "é", "😀", "ｚ"}
	db := firebasetest.Start(t)
	for i, key := range keys {
		db.Put("node/"+strings.ReplaceAll(key, `"`, `\"`), fmt.Sprintf(`{"n": %d}`, i))
	}
	for _, size := range []int{1, 2, 5, 17, 18, 100} {
		read(t, db, fmt.Sprint(ns, "page_size = ", size)).Succeeds().Gives(nRows(0, len(keys)-1))
	}
}

// lopsided fills a database with records of which many lie under a few children, and one is huge.
func lopsided(db *firebasetest.Server, seed uint64) (rows int) {
	random := rand.New(rand.NewPCG(seed, 0))
	var fill func(path string, depth int)
	fill = func(path string, depth int) {
		for key := range 3 + random.IntN(12) {
			if below := fmt.Sprint(path, "/", key); depth < 2 && random.IntN(5) == 0 {
				fill(below, depth+1)
			} else {
				rows++
				db.Put(below, fmt.Sprintf(`{"n": %d, "unused": %q}`, rows, strings.Repeat("x", []int{20, 20, 150, 2000}[random.IntN(4)])))
			}
		}
	}
	fill("node", 0)
	db.MaxResponse = 400
	return rows
}

func TestNodesLargerThanAResponseAreReadWholeAndResumeAnywhere(t *testing.T) {
	for seed := range uint64(4) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			db := firebasetest.Start(t)
			rows := lopsided(db, seed)
			read(t, db, ns).Succeeds().Gives(nRows(1, rows))
			source := jobtest.New(t, plugins).Source(block(db, ns))
			whole, stops := jobtest.Read(t, source, nil)
			for _, stop := range stops {
				if rest, _ := jobtest.Read(t, source, stop.Position); !slices.Equal(rest, whole[stop.Rows:]) {
					t.Fatalf("resumed at %s: %v, want %v", stop.Position, rest, whole[stop.Rows:])
				}
			}
		})
	}
}

func TestStoredPositionsKeepTheirMeaning(t *testing.T) {
	t.Parallel()
	connectortest.Stored(t, storedPosition)
	db := firebasetest.Start(t)
	db.Put("node", `{"n": 4, "p": {"a": {"n": 1}, "b": {"n": 2}}, "q": {"n": 3}}`)
	source := jobtest.New(t, plugins).Source(block(db, ns))
	if rows, _ := jobtest.Read(t, source, []byte(`{"v":1,"data":{"after":["p","a"],"own":true}}`)); strings.Join(rows, " ") != nRows(2, 4) {
		t.Errorf("resumed with %v", rows)
	}
}

func TestQueryParametersChooseAmongTheChildren(t *testing.T) {
	t.Parallel()
	db := firebasetest.Start(t)
	db.Indexes = []string{"n", "tag"}
	for n := 1; n <= 12; n++ {
		db.Put(fmt.Sprint("node/", n), fmt.Sprintf(`{"n": %d, "tag": "%d"}`, n, n/6))
	}
	for query, want := range map[string]string{
		`orderBy = n, startAt = 10`: nRows(10, 12), `orderBy = "\"tag\"", equalTo = "0"`: nRows(1, 5), `orderBy = n, limitToLast = 2`: nRows(11, 12),
		`orderBy = "$key", startAt = 3, endAt = "10"`: nRows(3, 10), `orderBy = "$key", limitToFirst = 7`: nRows(1, 7), `orderBy = unindexed, timeout = 3s`: nRows(1, 12),
	} {
		read(t, db, ns+"page_size = 2, query_params {"+query+"}").Succeeds().Gives(want)
	}
	read(t, db, ns+"query_params { orderBy = tag, equalTo = 0 }").Succeeds("chose no records").Gives("")
	read(t, db, ns+`path = "/", query_params { orderBy = "$key", limitToFirst = 1 }`).Succeeds("further down").Gives(nRows(1, 12))
	read(t, db, ns+"query_params { limitToFirst = 1 }").Fails("without orderBy")
	read(t, db, ns+"query_params { shallow = true }").Fails("BAD_OPTION")
	jobtest.New(t, plugins).Probe(block(db, ns+"query_params { orderBy = other, startAt = 1 }"), "Rows {}").Fails(".indexOn")

	db.Put("node/5/unused", fmt.Sprintf("%q", strings.Repeat("x", 500)))
	db.MaxResponse = 300
	read(t, db, ns+`query_params { orderBy = "$key", startAt = 5, endAt = 6 }`).Succeeds().Gives(nRows(5, 6))
	read(t, db, ns+"query_params { orderBy = n, startAt = 1 }").Fails("cannot be paged")
}

func TestAServerThatOrdersKeysOtherwiseIsNoticed(t *testing.T) {
	t.Parallel()
	db := firebasetest.Start(t)
	db.Intercept = func(w http.ResponseWriter, _ *http.Request) bool {
		fmt.Fprint(w, `{"a": {"n": 1}, "b": {"n": 2}}`)
		return true
	}
	read(t, db, ns+"page_size = 1").Fails("PAGING_STUCK")
}

func TestABadValueNamesItsRecord(t *testing.T) {
	t.Parallel()
	db := firebasetest.Start(t)
	db.Put("node", `{"a": {"b": {"n": "many"}}}`)
	read(t, db, ns).Fails("/node/a/b", "BAD_VALUE")
}

func TestServiceAccountSignsInOnceAndAgainWhenItsTokenIsRevoked(t *testing.T) {
	t.Parallel()
	db := firebasetest.Start(t)
	key, file := db.Account(), filepath.Join(t.TempDir(), "key.json")
	if err := os.WriteFile(file, []byte(key), 0o600); err != nil {
		t.Fatal(err)
	}
	db.Put("node", `[{"n": 0}, {"n": 1}, {"n": 2}, {"n": 3}, {"n": 4}]`)
	var calls atomic.Int32
	db.Intercept = func(http.ResponseWriter, *http.Request) bool {
		if calls.Add(1) == 3 {
			db.Revoke()
		}
		return false
	}
	read(t, db, fmt.Sprintf("%spage_size = 1, credentials = %q, service_account_path = absent", ns, base64.StdEncoding.EncodeToString([]byte(key)))).Succeeds().Gives(nRows(0, 4))
	if n := strings.Count(strings.Join(db.Requests(), "\n"), "POST /token"); n != 2 {
		t.Errorf("signed in %d times", n)
	}
	byFile := fmt.Sprintf("%sservice_account_path = %q", ns, file)
	read(t, db, byFile).Succeeds()
	read(t, db, ns).Fails("401", "Permission denied")
	confined := jobtest.New(t, plugins)
	confined.Confine = confine.New(t.TempDir())
	confined.Run("", block(db, byFile), "Rows {}").Fails("CONFINED")

	stranger := fmt.Sprintf("credentials = %q", strings.Replace(key, "culvert@", "other@", 1))
	read(t, db, ns+stranger).Fails("sign in as other@", "invalid_grant").NeverSays("PRIVATE KEY")
	write(t, db, setsAside, ids, `[1, "a"]`, stranger).Fails("invalid_grant").Gives("")
	read(t, db, ns+`credentials = "{\"type\": \"authorized_user\", \"refresh_token\": \"hunter22\"}"`).Fails("service_account").NeverSays("hunter22")
}

func TestDatabaseSecretIsSentAndNeverShown(t *testing.T) {
	t.Parallel()
	db := firebasetest.Start(t)
	db.Secret = "s3cr&t value"
	db.Put("node", `{"a": {"n": 1}}`)
	const login = `database_secret = "s3cr&t value"`
	read(t, db, ns+login).Succeeds().Gives(nRows(1, 1))
	jobtest.New(t, plugins).Probe(block(db, ns+login), strings.Replace(block(db, "database_secret = wrong"), "node", "copy", 1)).Fails("Sink", "401")
	db.Intercept = func(w http.ResponseWriter, r *http.Request) bool {
		http.Error(w, "no route to "+r.RequestURI, http.StatusNotFound)
		return true
	}
	read(t, db, ns+login).Fails("404").NeverSays("s3cr")
}

func TestOnlyFirebasesOwnHostsShareALogin(t *testing.T) {
	from := mustURL(t, "https://shop.firebaseio.com")
	for to, want := range map[string]bool{
		"https://s-1.firebaseio.com": true, "https://s-1.europe-west1.firebasedatabase.app": true,
		"http://s-1.firebaseio.com": false, "https://notfirebaseio.com": false, "https://a.firebaseio.com.example.com": false,
	} {
		if bothFirebase(from, mustURL(t, to)) != want {
			t.Errorf("%s: want %t", to, want)
		}
	}
}

func FuzzKeysThatAreNotNumbersSortByUTF16(f *testing.F) {
	f.Add("😀", "ｚ")
	f.Fuzz(func(t *testing.T, a, b string) {
		a, b = "k"+a, "k"+b
		if utf8.ValidString(a) && utf8.ValidString(b) && compareKeys(a, b) != slices.Compare(utf16.Encode([]rune(a)), utf16.Encode([]rune(b))) {
			t.Errorf("%q and %q are out of order", a, b)
		}
	})
}

func FuzzReshapedValuesStayJSON(f *testing.F) {
	f.Add(`[{"3": {"x": [1]}}, null, {"a": 1}]`)
	shape := table.MapOf(table.Of(table.Int), table.ArrayOf(table.RowOf(table.Field{Name: "x", Type: table.ArrayOf(table.Of(table.Int))})))
	f.Fuzz(func(t *testing.T, text string) {
		if value, err := jsonl.Check([]byte(text)); err == nil {
			if _, err := jsonl.Check(appendDeclared(nil, shape, value)); err != nil {
				t.Errorf("%s: %v", text, err)
			}
		}
	})
}
