package firebase

import (
	"context"
	_ "embed"
	"net/http"
	"net/url"
	"slices"

	"github.com/culvert-sync/culvert/internal/connector"
	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/format/jsonl"
	"github.com/culvert-sync/culvert/internal/hocon"
	"github.com/culvert-sync/culvert/internal/option"
	"github.com/culvert-sync/culvert/internal/schema"
	"github.com/culvert-sync/culvert/internal/table"
)

//go:embed source.md
var sourceNotes string

// Source returns the Firebase source plugin.
func Source() connector.SourcePlugin {
	return connector.SourcePlugin{
		Info: connector.Info{Name: "Firebase", Summary: "Reads the records under a node of a Realtime Database, page by page.", Notes: sourceNotes},
		New:  func() connector.SourceConfig { return new(sourceConfig) },
	}
}

type sourceConfig struct {
	access
	schema    *schema.Config
	keyColumn string
	pageSize  int
	// filter chooses among the node's children, and extra goes with every request.
	filter, extra url.Values
}

func (c *sourceConfig) Declare(s *option.Set) {
	c.declareNode(s, "The node to read, such as `shop/orders`.")
	option.Object(s, &c.schema, "schema", "The columns. An object that has one of them as a key is a row.").Required()
	s.Func("query_params", "map", "Query parameters. `orderBy`, `equalTo`, `startAt`, `endAt`, `limitToFirst` and `limitToLast` choose among the node's children.", c.decodeQuery)
	s.String(&c.keyColumn, "key_column", "A column of the schema that gets each record's own key.")
	s.Int(&c.pageSize, "page_size", "The most children asked for in one request. Fewer are, while they are large.").Default("1000").Min(1).Max(1e6)
	c.declareLogin(s)
}

func (c *sourceConfig) decodeQuery(v *hocon.Value) error {
	if v.Kind == hocon.String {
		if inner, err := hocon.ParseJSON(v.Text, v.Pos); err == nil {
			v = inner
		}
	}
	if v.Kind != hocon.Object {
		return diag.BadOption.Errorf("expected an object, not %s", v.Kind).Fix("write { key = value }")
	}
	c.filter, c.extra = url.Values{}, url.Values{}
	order := v.Get("orderBy")
	keyed := order != nil && quoted(order.Text) == byKey
	for _, f := range v.Fields {
		switch text := option.Text(f.Value); f.Key {
		case "orderBy", "equalTo", "startAt", "endAt", "startAfter", "endBefore":
			if f.Value.Kind == hocon.String || keyed || f.Key == "orderBy" {
				text = quoted(text)
			} else if f.Value.Kind == hocon.Null {
				text = "null"
			}
			c.filter.Set(f.Key, text)
		case "limitToFirst", "limitToLast":
			c.filter.Set(f.Key, text)
		default:
			if f.Key == "callback" || slices.Contains([]string{"shallow=true", "print=silent", "format=export"}, f.Key+"="+text) {
				return diag.BadOption.Errorf("%s = %s would keep the records from being read as they are", f.Key, text).Fix("remove it")
			} else if f.Key != "shallow" {
				c.extra.Set(f.Key, text)
			}
		}
	}
	if len(c.filter) > 0 && order == nil {
		return diag.BadOption.Errorf("Firebase takes no filter without orderBy").Fix(`add orderBy = "$key", or the child to filter by`)
	} else if len(c.filter) == 1 {
		clear(c.filter) // an order alone chooses nothing
	}
	return nil
}

const byKey = `"$key"`

// quoted returns text as a JSON string, unless it is one.
func quoted(text string) string {
	if _, err := jsonl.Check([]byte(text)); err == nil && text[0] == '"' {
		return text
	}
	return jsonString(text)
}

func jsonString(text string) string { return string(jsonl.AppendString(nil, []byte(text))) }

type source struct {
	*sourceConfig
	db      *database
	table   *table.Table
	columns map[string]table.Type // that records hold, which the key field is not
	reshape bool                  // some column has an array or a map in it
}

func (c *sourceConfig) Plan(_ context.Context, env connector.SourceEnv) (connector.Source, error) {
	s := &source{sourceConfig: c, db: c.open(env.Env), table: c.schema.Table(env.DefaultID, "Firebase"), columns: map[string]table.Type{}}
	for _, column := range s.table.Columns {
		if column.Name != c.keyColumn {
			s.columns[column.Name], s.reshape = column.Type, s.reshape || column.Type.Kind.Nested()
		}
	}
	if len(s.columns) == 0 {
		c.set.Report("schema", diag.BadSchema.Errorf("the schema has no column by which to know a record").Fix("list the records' keys in fields"))
	}
	if c.keyColumn != "" && s.table.Index(c.keyColumn) < 0 {
		c.set.Report("key_column", diag.BadOption.Errorf("key_column: the schema has no column %q", c.keyColumn).Suggest(c.keyColumn, s.table.Names()))
	}
	for name := range c.extra {
		s.db.client.ConcealNamed(name, c.extra.Get(name))
	}
	return s, nil
}

// pages reports whether the filter leaves room for paging, which takes the order and the limit.
func (s *source) pages() bool {
	for name := range s.filter {
		if name != "orderBy" && name != "startAt" && name != "endAt" || s.filter.Get("orderBy") != byKey {
			return false
		}
	}
	return true
}

func (s *source) Tables() []*table.Table { return []*table.Table{s.table} }

func (s *source) Traits() connector.SourceTraits {
	return connector.SourceTraits{Single: true, Guarantee: connector.ExactlyOnce}
}

// Places implements [connector.Locator].
func (s *source) Places() []connector.Place {
	return []connector.Place{{Table: s.table.ID, Path: s.db.place(s.path)}}
}

func (s *source) Enumerate(ctx context.Context, pool connector.Pool) error {
	return pool.Add(ctx, nil, connector.Split{ID: "pages"})
}

func (s *source) Open(_ context.Context, env connector.ReaderEnv) (connector.Reader, error) {
	return &reader{source: s, env: env}, nil
}

// Probe implements [connector.Prober]. It runs the job's query for one child, and so finds a missing index too.
func (s *source) Probe(ctx context.Context) error {
	defer s.db.rest()
	query := merged(url.Values{"orderBy": {byKey}}, s.extra, s.filter, url.Values{"limitToFirst": {"1"}})
	query.Del("limitToLast")
	if _, err := s.db.try(ctx, s.db.request(http.MethodGet, s.path, query)); !tooLarge(err) {
		return err
	}
	return nil
}
