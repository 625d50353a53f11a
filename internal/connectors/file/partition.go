package file

import (
	"encoding/binary"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/format"
	"github.com/culvert-sync/culvert/internal/format/scalar"
	"github.com/culvert-sync/culvert/internal/table"
)

// partitioning puts rows into directories by the values of some columns.
type partitioning struct {
	columns []int
	// layout alternates text with the places of values: "depot=", 0, "/day=", 1.
	layout []layoutPart
}

type layoutPart struct {
	text   string
	column int // whose value follows the text, or -1
}

var partitionPlaceholder = regexp.MustCompile(`^([kv])(\d{1,4})$`)

func (c *sinkConfig) partitioning(t *table.Table) partitioning {
	p := partitioning{columns: c.find("partition_by", c.partitionBy, t)}
	if len(p.columns) == 0 || len(p.columns) != len(c.partitionBy) {
		return partitioning{}
	}
	expression := c.partitionExpression
	if expression == "" {
		for i := range p.columns {
			expression += fmt.Sprintf("${k%d}=${v%d}/", i, i)
		}
	}
	text, from := "", 0
	for _, at := range placeholder.FindAllStringSubmatchIndex(expression, -1) {
		m := partitionPlaceholder.FindStringSubmatch(expression[at[2]:at[3]])
		if m == nil {
			continue
		}
		n, _ := strconv.Atoi(m[2])
		if n >= len(p.columns) {
			c.set.Report("partition_dir_expression", diag.BadOption.Errorf("partition_dir_expression uses ${%s}, but partition_by has no column number %d", m[0], n).
				Fix("the first column is ${k0} and ${v0}"))
			continue
		}
		text, from = text+expression[from:at[0]], at[1]
		if m[1] == "k" {
			text += escape(t.Columns[p.columns[n]].Name)
			continue
		}
		p.layout, text = append(p.layout, layoutPart{text, p.columns[n]}), ""
	}
	p.layout = append(p.layout, layoutPart{text + expression[from:], -1})
	for n, column := range p.columns {
		if !c.keepPartitions && !slices.ContainsFunc(p.layout, func(part layoutPart) bool { return part.column == column }) {
			c.set.Report("partition_dir_expression", diag.IgnoredOption.Warnf("the column %q is in neither the path nor the files, so its values are dropped", t.Columns[column].Name).
				Fix("add ${v%d} to partition_dir_expression, or take the column out of partition_by", n))
		}
	}
	return p
}

// appendKey appends bytes that are the same only for rows of one partition.
func (p partitioning) appendKey(key []byte, b *table.Batch, row int) []byte {
	for _, c := range p.columns {
		if table.IsNull(b.Columns[c], row) {
			key = append(key, 0)
			continue
		}
		key = scalar.AppendText(key, b.Table.Columns[c].Type, b.Columns[c], row)
		key = append(binary.BigEndian.AppendUint32(key, uint32(len(key))), 1)
	}
	return key
}

// dir returns the directory of a row, which lies below the table's.
func (p partitioning) dir(b *table.Batch, row int) (string, *format.RecordError) {
	var dir strings.Builder
	var longest, longestColumn string
	for _, part := range p.layout {
		dir.WriteString(part.text)
		switch c := part.column; {
		case c < 0:
		case table.IsNull(b.Columns[c], row):
			dir.WriteString(nullPartition)
		default:
			value := escape(string(scalar.AppendText(nil, b.Table.Columns[c].Type, b.Columns[c], row)))
			if dir.WriteString(value); len(value) > len(longest) {
				longest, longestColumn = value, b.Table.Columns[c].Name
			}
		}
	}
	if long := overlong(dir.String()); long != "" {
		return "", &format.RecordError{Column: longestColumn, Err: diag.UnwritableValue.Errorf("the partition directory %.60q... is longer than %d bytes", long, maxName).
			Fix("give partition_by a column with shorter values")}
	}
	return path.Clean("/" + dir.String())[1:], nil
}

// pattern matches the [dirOf] each file that is written below root. Its groups
// are the values of the columns that it returns.
func (p partitioning) pattern(root string, t *table.Table) (_ *regexp.Regexp, columns []int) {
	const value = "\x00" // no path holds it
	var layout strings.Builder
	for _, part := range p.layout {
		if layout.WriteString(part.text); part.column >= 0 {
			layout.WriteString(value)
			columns = append(columns, part.column)
		}
	}
	below := strings.TrimSuffix(path.Clean("/"+layout.String()), "/")
	// An empty value that is a directory's whole name leaves that directory out.
	pattern, next := "^"+quoteLoosely(strings.TrimSuffix(root, "/")), columns
	for _, name := range strings.Split(below, "/")[1:] {
		group := "(?:/" + quoteLoosely(name) + ")"
		for range strings.Count(name, value) {
			kind := t.Columns[next[0]].Type.Kind
			if name == value && kind == table.String {
				group += "?"
			}
			group, next = strings.Replace(group, value, valuePattern(kind), 1), next[1:]
		}
		pattern += group
	}
	return regexp.MustCompile(pattern + "/$"), columns
}

// valuePattern knows enough of a kind's text to part two values in one name.
func valuePattern(kind table.Kind) string {
	switch kind {
	case table.TinyInt, table.SmallInt, table.Int, table.BigInt:
		return `(-?\d+|` + nullPartition + `)`
	case table.Date:
		return `([+-]?\d+-\d\d-\d\d|-?infinity|` + nullPartition + `)`
	}
	return `([^/]*)`
}

// quoteLoosely quotes text for a pattern, which takes any byte that is not UTF-8 for U+FFFD.
func quoteLoosely(text string) string { return regexp.QuoteMeta(string([]rune(text))) }

// partitionsOf returns the keys of a path's key=value segments in order, and the
// innermost value of each, still escaped.
func partitionsOf(file string) (keys []string, values map[string]string) {
	values = map[string]string{}
	for segment := range strings.SplitSeq(file, "/") {
		if key, value, ok := strings.Cut(segment, "="); ok && key != "" {
			if key = unescape(key); !slices.Contains(keys, key) {
				keys = append(keys, key)
			}
			values[key] = value
		}
	}
	return keys, values
}
