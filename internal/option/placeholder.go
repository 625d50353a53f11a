package option

import (
	"regexp"
	"slices"
	"strings"

	"github.com/culvert-sync/culvert/internal/hocon"
	"github.com/culvert-sync/culvert/internal/table"
)

// TablePlaceholders are the names that a sink's options take from each table
// it receives. They cannot be variables.
var TablePlaceholders = []string{
	"database_name", "schema_name", "table_name", "schema_full_name", "table_full_name",
	"primary_key", "unique_key", "field_names",
}

// IsTablePlaceholder reports whether name is one of [TablePlaceholders].
func IsTablePlaceholder(name string) bool { return slices.Contains(TablePlaceholders, name) }

var tablePlaceholder = regexp.MustCompile(`\$\{(` + strings.Join(TablePlaceholders, "|") + `)(:[^}]*)?\}`)

// fillTable returns v with t's placeholders filled. A list is filled only if it
// is nothing but one placeholder that stands for columns.
func fillTable(v *hocon.Value, t *table.Table, escape func(string) string) *hocon.Value {
	if t == nil {
		return v
	}
	filled := *v
	switch {
	case v.Kind == hocon.String:
		filled.Text = tablePlaceholder.ReplaceAllStringFunc(v.Text, func(written string) string {
			return fill(written, t, escape)
		})
	case len(v.Items) == 1:
		match := tablePlaceholder.FindStringSubmatch(v.Items[0].Text)
		if match == nil || match[0] != v.Items[0].Text || columnsOf(match[1], t) == nil {
			break
		}
		filled.Items = nil
		for _, column := range columnsOf(match[1], t) {
			filled.Items = append(filled.Items, &hocon.Value{Kind: hocon.String, Text: column, Pos: v.Items[0].Pos})
		}
	}
	return &filled
}

func fill(written string, t *table.Table, escape func(string) string) string {
	match := tablePlaceholder.FindStringSubmatch(written)
	value, absent := "", written
	switch name := match[1]; name {
	case "database_name":
		value, absent = t.ID.Database, ""
	case "schema_name":
		value, absent = t.ID.Schema, ""
	case "table_name":
		value, absent = t.ID.Name, ""
	case "schema_full_name":
		value = table.ID{Database: t.ID.Database, Schema: t.ID.Schema}.String()
	case "table_full_name":
		value = t.ID.String()
	default:
		value = strings.Join(columnsOf(name, t), ",")
	}
	switch fallback := match[2]; {
	case value != "" && escape != nil:
		return escape(value)
	case value != "":
		return value
	case fallback != "":
		return strings.TrimSpace(fallback[1:])
	}
	return absent
}

func columnsOf(placeholder string, t *table.Table) []string {
	switch placeholder {
	case "primary_key":
		return t.PrimaryKey.Names()
	case "unique_key":
		return t.FirstUniqueKey().Names()
	case "field_names":
		return t.Names()
	}
	return nil
}
