package http

import (
	"cmp"
	"html"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/format/jsonl"
	"github.com/culvert-sync/culvert/internal/httpclient"
	"github.com/culvert-sync/culvert/internal/option"
)

// request returns the request for a page, whose number or cursor is given as JSON. That
// is empty without paging, and before the first cursor.
func (c *sourceConfig) request(page string) (r httpclient.Request, err error) {
	f := c.filler(page)
	r = httpclient.Request{Method: c.method, Limit: c.maxResponse}
	if r.URL, err = httpclient.ParseURL(f.text(c.address, httpclient.Escape)); err != nil {
		return r, err
	}
	r.URL.RawQuery = f.query(r.URL.RawQuery)
	headers, params := f.entries(c.headers, strings.EqualFold), f.entries(c.params, same)
	if slices.ContainsFunc(headers, func(h option.Entry) bool { return !httpguts.ValidHeaderFieldValue(h.Value) }) {
		return r, diag.BadResponse.Errorf("the cursor %.80s cannot be sent in a header", page)
	}
	contentType := c.contentType()
	body := f.body(c.body, contentType)
	// Older SeaTunnel always sent the page as a parameter, so its jobs give it no place.
	listed := slices.ContainsFunc(params, func(p option.Entry) bool { return p.Key == f.field }) || r.URL.Query().Has(f.field)
	if page != "" && (!f.placed || c.pageAsParam && !listed) {
		params = append(params, option.Entry{Key: f.field, Value: textOf(page)})
	}
	if contentType == formType && c.paramsAsForm {
		body = joinQuery(body, params)
	} else {
		r.URL.RawQuery = joinQuery(r.URL.RawQuery, params)
	}
	r.Header, r.Body = c.requestHeader(headers, contentType), []byte(body)
	return r, nil
}

// contentType returns the media type of the body, without its parameters.
func (c *sourceConfig) contentType() string {
	given, _, _ := strings.Cut(strings.ToLower(c.header("Content-Type")), ";")
	switch {
	case c.method == http.MethodGet:
		return ""
	case given == "" && c.paramsAsForm:
		return formType
	}
	return cmp.Or(strings.TrimSpace(given), jsonType)
}

func joinQuery(query string, params []option.Entry) string {
	for _, p := range params {
		if query != "" {
			query += "&"
		}
		query += httpclient.Escape(p.Key) + "=" + httpclient.Escape(p.Value)
	}
	return query
}

func same(a, b string) bool { return a == b }

// textOf returns the text of a JSON string, or any other value as it is.
func textOf(json string) string {
	if strings.HasPrefix(json, `"`) {
		return string(jsonl.Unquote([]byte(json)))
	}
	return json
}

// filler puts a page's number or cursor into the parts of one request.
type filler struct {
	field, placeholder string // empty without paging
	page               string // JSON
	byKey              bool   // it replaces the value of each key that is named as the field
	placed             bool   // the request has had a place for it
}

func (c *sourceConfig) filler(page string) *filler {
	if c.paging == nil {
		return &filler{}
	}
	f := &filler{field: c.paging.field(), placeholder: "${" + c.paging.field() + "}", page: page}
	holds := func(e option.Entry) bool { return f.holds(e.Value) }
	written := f.holds(c.address) || f.holds(c.body) || slices.ContainsFunc(c.headers, holds) || slices.ContainsFunc(c.params, holds)
	f.byKey = page != "" && (!c.paging.onlyPlaceholders || !written)
	return f
}

func (f *filler) holds(text string) bool {
	return f.field != "" && strings.Contains(text, f.placeholder)
}

func (f *filler) text(text string, escape func(string) string) string {
	if !f.holds(text) {
		return text
	}
	f.placed = true
	return strings.ReplaceAll(text, f.placeholder, escape(textOf(f.page)))
}

func verbatim(text string) string { return text }

func (f *filler) entries(entries []option.Entry, match func(a, b string) bool) (filled []option.Entry) {
	for _, e := range entries {
		switch {
		case f.byKey && match(e.Key, f.field):
			e.Value, f.placed = textOf(f.page), true
		case f.page == "" && f.field != "" && e.Value == f.placeholder:
			continue
		default:
			e.Value = f.text(e.Value, verbatim)
		}
		filled = append(filled, e)
	}
	return filled
}

// query replaces by key in an encoded query or form, and leaves the rest as it is written.
func (f *filler) query(query string) string {
	pairs := strings.Split(query, "&")
	for i, pair := range pairs {
		written, _, _ := strings.Cut(pair, "=")
		if key, _ := url.QueryUnescape(written); f.byKey && key == f.field {
			pairs[i], f.placed = written+"="+httpclient.Escape(textOf(f.page)), true
		}
	}
	return strings.Join(pairs, "&")
}

func (f *filler) body(body, contentType string) string {
	isJSON := strings.IndexAny(strings.TrimSpace(body), "{[") == 0
	switch {
	case isJSON && contentType == formType:
		return joinQuery("", fieldsOf(f.json(body)))
	case isJSON:
		return f.json(body)
	case contentType == formType:
		return f.query(f.text(body, httpclient.Escape))
	case strings.HasSuffix(contentType, "xml"):
		return f.text(body, html.EscapeString)
	}
	return f.text(body, verbatim)
}

// fieldsOf returns the members of a JSON object.
func fieldsOf(json string) (fields []option.Entry) {
	object, _ := jsonl.Check([]byte(json))
	for key, value := range jsonl.Members(object) {
		if key != nil && string(value) != "null" {
			fields = append(fields, option.Entry{Key: textOf(string(key)), Value: textOf(string(value))})
		}
	}
	return fields
}

// json fills a JSON body. A placeholder becomes part of a string inside one, and a value elsewhere.
func (f *filler) json(body string) string {
	var filled []byte
	inString, escaped := false, false
	for i := 0; i < len(body); i++ {
		if c := body[i]; f.field == "" || !strings.HasPrefix(body[i:], f.placeholder) {
			inString = inString != (c == '"' && !escaped)
			escaped = c == '\\' && !escaped
			filled = append(filled, c)
			continue
		}
		if quoted := f.quoted(); inString {
			filled = append(filled, quoted[1:len(quoted)-1]...)
		} else {
			filled = append(filled, cmp.Or(f.page, "null")...)
		}
		i, f.placed = i+len(f.placeholder)-1, true
	}
	if value, err := jsonl.Check(filled); err == nil && f.byKey {
		return string(f.replace(nil, value))
	}
	return string(filled)
}

func (f *filler) quoted() []byte { return jsonl.AppendString(nil, []byte(textOf(f.page))) }

// replace appends a JSON value, with the page under each key of its name at any depth.
func (f *filler) replace(dst, value []byte) []byte {
	if value[0] != '{' && value[0] != '[' {
		return append(dst, value...)
	}
	dst = append(dst, value[0])
	start := len(dst)
	for key, member := range jsonl.Members(value) {
		if len(dst) > start {
			dst = append(dst, ',')
		}
		if key != nil {
			dst = append(append(dst, key...), ':')
		}
		// An object of that name, as in {"page": {"page": 1, "size": 50}}, only holds the place.
		if key != nil && member[0] != '{' && textOf(string(key)) == f.field {
			dst, f.placed = append(dst, f.page...), true
		} else {
			dst = f.replace(dst, member)
		}
	}
	return append(dst, value[len(value)-1])
}
