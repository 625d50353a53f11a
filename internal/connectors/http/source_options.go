package http

import (
	"fmt"
	"net/http"
	"time"

	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/jsonpath"
	"github.com/culvert-sync/culvert/internal/option"
	"github.com/culvert-sync/culvert/internal/schema"
)

type sourceConfig struct {
	endpoint
	set                       *option.Set
	method, body, format      string
	params                    []option.Entry
	paramsAsForm, pageAsParam bool
	paging                    *paging
	schema                    *schema.Config
	contentField              string
	jsonFields                []option.Entry
	padFields, multiLines     bool
	pollInterval              time.Duration
	maxResponse               int
}

func (c *sourceConfig) Declare(s *option.Set) {
	c.set = s
	// It comes first, because it names the placeholder that the next options may hold.
	option.Object(s, &c.paging, "pageing", "How to ask for one page after another.").Alias("paging")
	own := func(name string) bool { return c.paging != nil && name == c.paging.field() }
	c.declareTarget(s, "The address to read.", own)
	option.Enum(s, &c.method, "method", "The request's method.", http.MethodGet, http.MethodPost).Default(http.MethodGet)
	s.Map(&c.params, "params", "Query parameters.").Placeholders(own)
	s.String(&c.body, "body", "The body of a POST. It is sent as JSON, unless a `Content-Type` header says otherwise. For a form, a JSON object gives the fields.").Placeholders(own)
	s.Bool(&c.paramsAsForm, "keep_params_as_form", "Sends the `params` of a POST as a form, together with the fields of `body`.").Default("false")
	s.Bool(&c.pageAsParam, "keep_page_param_as_http_param", "Adds the page to `params` even if it has another place.").Default("false")
	option.Enum(s, &c.format, "format", "With a schema it is `json`. Without one, each answer is a row with one string column, `content`.", "text", "json").
		Later("binary")
	option.Object(s, &c.schema, "schema", "The columns, and optionally the table's name and keys.")
	s.String(&c.contentField, "content_field", "A JSON path to the rows, such as `$.data[*]`.")
	s.Map(&c.jsonFields, "json_field", "A JSON path for each column, such as `id = \"$.data[*].id\"`. The n-th values make the n-th row.")
	s.Bool(&c.padFields, "json_filed_missed_return_null", "Where the paths of `json_field` run over lists of different lengths, ends the shorter with nulls.").Default("false")
	s.Bool(&c.multiLines, "enable_multi_lines", "Reads each line of an answer as an answer, as for JSON lines.").Default("false")
	s.Duration(&c.pollInterval, time.Millisecond, "poll_interval_millis", "In a streaming job, the pause before all is read again.").Alias("poll_interval_ms").Default("0").Min(0)
	s.Int(&c.maxResponse, "max_response_bytes", "The largest answer that is read, once decompressed.").Default("268435456").Min(1).Max(2000 << 20)
	c.declareAccess(s)
	s.Check(c.check)
}

func (c *sourceConfig) check() {
	ignore := func(name, why string) {
		c.set.Report(name, diag.IgnoredOption.Warnf("%s is ignored, because %s", name, why))
	}
	if c.body != "" && c.method == http.MethodGet {
		ignore("body", "the method is GET")
		c.body = ""
	}
	switch {
	case c.schema != nil && c.format == "text":
		c.set.Report("schema", diag.BadOption.Errorf("a schema needs format = json").Fix("set format = json, or remove the schema"))
	case c.schema == nil && c.contentField != "":
		ignore("content_field", "there is no schema")
		c.contentField, c.jsonFields = "", nil
	case c.schema == nil && c.jsonFields != nil:
		ignore("json_field", "there is no schema")
		c.jsonFields = nil
	case c.contentField != "" && c.jsonFields != nil:
		ignore("json_field", "content_field is set")
		c.jsonFields = nil
	}
}

// compile returns the path that an option gives, or reports it.
func compile(s *option.Set, name, text string) *jsonpath.Path {
	path, err := jsonpath.Compile(text)
	if err != nil {
		s.Report(name, diag.From(fmt.Errorf("%s: %w", name, err), diag.BadOption))
	}
	return path
}

type pageType string

const (
	byNumber pageType = "PageNumber"
	byCursor pageType = "Cursor"
)

type paging struct {
	by                     pageType
	pageField, cursorField string
	first, last            int64
	fullRows               int
	sized                  bool // the job gives fullRows
	nextCursor             *jsonpath.Path
	onlyPlaceholders       bool
}

func (p *paging) Declare(s *option.Set) {
	var next string
	option.Enum(s, &p.by, "page_type", "Whether pages are counted, or each names the next.", byNumber, byCursor).Default(string(byNumber))
	s.String(&p.pageField, "page_field", "The name under which the page's number is sent.").Default("page")
	s.Int64(&p.first, "start_page_number", "The number of the first page.").Default("1")
	s.Int64(&p.last, "total_page_size", "The number of the last page, or 0 if it is not known.").Default("0").Min(0)
	s.Int(&p.fullRows, "batch_size", "If the last page is not known, one with fewer rows than this is the last. It is not sent.").Default("100").Min(1)
	s.String(&p.cursorField, "cursor_field", "The name under which the cursor is sent.")
	s.String(&next, "cursor_response_field", "A JSON path to the next cursor in an answer.")
	s.Bool(&p.onlyPlaceholders, "use_placeholder_replacement", "Puts the page only where `${name}` stands, and leaves alone other keys of that name.").Default("false")
	s.Check(func() {
		switch p.sized = s.Has("batch_size"); {
		case p.by == byCursor && (p.cursorField == "" || next == ""):
			s.Report("page_type", diag.MissingOption.Errorf("paging by cursor needs cursor_field and cursor_response_field"))
		case p.by == byCursor:
			p.nextCursor = compile(s, "cursor_response_field", next)
		case p.pageField == "":
			s.Report("page_field", diag.BadOption.Errorf("page_field is empty"))
		case next != "":
			s.Report("cursor_response_field", diag.IgnoredOption.Warnf("cursor_response_field is ignored, because pages are counted").Fix("add page_type = Cursor"))
		}
	})
}

// field is the name under which the page is sent.
func (p *paging) field() string {
	if p.by == byCursor {
		return p.cursorField
	}
	return p.pageField
}
