package sqljob

import (
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/hocon"
)

// writer writes HOCON, and notes where in the SQL each line comes from.
type writer struct {
	file    string
	text    strings.Builder
	origins []origin
}

// origin is where a line's head comes from, and the body that follows it.
type origin struct {
	head, body diag.Pos
	headWidth  int
}

// line writes a head and a body. A body of several lines keeps its shape.
func (w *writer) line(head string, headAt diag.Pos, body string, bodyAt diag.Pos) {
	w.text.WriteString(head + body + "\n")
	w.origins = append(w.origins, origin{headAt, bodyAt, utf8.RuneCountInString(head)})
	for range strings.Count(body, "\n") {
		bodyAt.Line, bodyAt.Column = bodyAt.Line+1, 1
		w.origins = append(w.origins, origin{body: bodyAt})
	}
}

func wire(key string, value token) setting {
	return setting{token{written: key, pos: value.pos}, value}
}

func (w *writer) query(s *statement, output token) {
	w.plugin("transform", token{written: "Sql", pos: s.query.pos}, nil, wire("query", s.query), wire("plugin_input", s.from), wire("plugin_output", output))
}

func (w *writer) plugin(section string, connector token, options []setting, wiring ...setting) {
	w.line(section+" += {", connector.pos, "", connector.pos)
	for _, o := range slices.Concat(options, wiring, []setting{wire("plugin_name", connector)}) {
		value, at := o.value.value(), o.value.pos
		if trimmed := strings.TrimSpace(value); o.value.kind == text && (encloses(trimmed, "{", "}") || encloses(trimmed, "[", "]")) {
			value, at.Column = strings.TrimRight(value, " \t\n"), at.Column+1
		} else {
			value = quote(value)
		}
		w.line(quote(o.key.value())+" = ", o.key.pos, value, at)
	}
	w.line("}", connector.pos, "", connector.pos)
}

func encloses(text, open, closer string) bool {
	return strings.HasPrefix(text, open) && strings.HasSuffix(text, closer)
}

func quote(text string) string { return (&hocon.Value{Kind: hocon.String, Text: text}).JSON() }

// trace returns the place in the SQL of a place in the HOCON.
func (w *writer) trace(pos diag.Pos) diag.Pos {
	if pos.File != w.file || pos.Line == 0 {
		return pos
	}
	o := w.origins[min(pos.Line, len(w.origins))-1]
	if pos.Column <= o.headWidth && o.headWidth > 0 {
		return o.head
	}
	o.body.Column += pos.Column - o.headWidth - 1
	return o.body
}

// traced returns a copy of v with places in the SQL.
func (w *writer) traced(v *hocon.Value) *hocon.Value {
	if v == nil {
		return nil
	}
	out := &hocon.Value{Kind: v.Kind, Text: v.Text, Pos: w.trace(v.Pos)}
	for _, item := range v.Items {
		out.Items = append(out.Items, w.traced(item))
	}
	for _, f := range v.Fields {
		out.Fields = append(out.Fields, hocon.Field{Key: f.Key, Pos: w.trace(f.Pos), Value: w.traced(f.Value)})
	}
	for _, ref := range v.Unset {
		out.Unset = append(out.Unset, hocon.Reference{Name: ref.Name, Pos: w.trace(ref.Pos)})
	}
	return out
}
