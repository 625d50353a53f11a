package redis

import (
	"cmp"
	"regexp"
	"strings"

	"github.com/culvert-sync/culvert/internal/connector"
	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/format/message"
	"github.com/culvert-sync/culvert/internal/option"
	"github.com/culvert-sync/culvert/internal/schema"
	"github.com/culvert-sync/culvert/internal/table"
)

type hashMode string

const (
	allMode     hashMode = "all"
	kvMode      hashMode = "kv"
	entriesMode hashMode = "entries"
)

type sourceConfig struct {
	server
	single  tableConfig
	entries []*tableConfig
}

func (c *sourceConfig) Declare(s *option.Set) {
	c.declare(s)
	c.single.Declare(s)
	option.Objects(s, &c.entries, "tables_configs",
		"Several tables, each with its own `keys`, `data_type` and so on. An entry inherits nothing from the outer block.").Alias("table_list")
}

// tableConfig is the options of one pattern.
type tableConfig struct {
	set          *option.Set
	pattern      string
	kind         dataType
	pageSize     int
	schema       *schema.Config
	message      message.Options
	hashMode     hashMode
	readKey      bool
	keyName      string
	singleColumn string
}

func (c *tableConfig) Declare(s *option.Set) {
	c.set = s
	s.String(&c.pattern, "keys", "The keys to read, as a glob such as `user:*`. It is required unless `tables_configs` is given.")
	declareType(s, &c.kind, "Only keys of this type are read. It is required with `keys`.")
	s.Int(&c.pageSize, "batch_size", "The keys that one SCAN looks at, up to 10,000.").Default("1000").Min(1)
	option.Object(s, &c.schema, "schema", "The columns in each value. Without it, a value is the one string column `content`.")
	c.message.DeclareSource(s, message.JSON, message.Text)
	option.Enum(s, &c.hashMode, "hash_key_parse_mode", "How a hash becomes rows; see above.", allMode, kvMode, entriesMode).Default(string(allMode))
	s.Bool(&c.readKey, "read_key_enabled", "Puts each row's key into a column of the schema.").Default("false")
	s.String(&c.keyName, "key_field_name", "That column. By default it is `key`, and for hashes `hash_key`.")
	s.String(&c.singleColumn, "single_field_name", "With `read_key_enabled` or `entries`: the column for a value that is not a JSON object.")
}

// reading is one planned table.
type reading struct {
	*tableConfig
	table *table.Table
	// keyColumn and valueColumn are -1 if there is none.
	keyColumn, valueColumn int
	// asJSON is set if a whole hash is the JSON text in the one column.
	asJSON bool
}

// plan returns nil if it has reported an error.
func (c *tableConfig) plan(id table.ID) *reading {
	if c.pattern == "" || c.kind == "" {
		c.set.Report("keys", diag.MissingOption.Errorf("%s needs both keys and data_type", name).Fix(`add them, as in keys = "user:*", data_type = string`))
		return nil
	}
	r := &reading{tableConfig: c, table: c.schema.Table(id, name), keyColumn: -1, valueColumn: -1}
	if len(r.table.Columns) == 0 {
		r.table.Columns, c.schema = message.ContentTable(id).Columns, nil
	}
	hash := c.kind == hashType
	if !hash {
		c.hashMode = allMode
	}
	lone := len(r.table.Columns) == 1 && r.table.Columns[0].Type.Kind == table.String
	r.asJSON = hash && (c.schema == nil || c.hashMode == allMode && lone)
	if c.hashMode == entriesMode && (c.schema == nil || len(r.table.Columns) < 2) {
		c.set.Report("hash_key_parse_mode", diag.BadOption.Errorf("entries needs a schema of two columns or more").
			Fix("declare one for the field's name, and then those of its value"))
		return nil
	}
	if !r.findColumns() {
		return nil
	}
	if _, err := newRows(r, connector.ReaderEnv{}); err != nil {
		c.set.Report("format", diag.From(err, diag.BadOption))
		return nil
	}
	return r
}

func (r *reading) findColumns() bool {
	t, hash := r.table, r.kind == hashType
	switch {
	case r.asJSON:
		if r.readKey {
			r.keyName = cmp.Or(r.keyName, "hash_key")
		}
		return true
	case hash && (!r.readKey || t.Index("hash_key") >= 0):
		r.keyName = cmp.Or(r.keyName, "hash_key")
	case r.readKey:
		r.keyName = cmp.Or(r.keyName, "key")
	default:
		return true
	}
	if r.keyColumn = t.Index(r.keyName); r.keyColumn < 0 && r.readKey {
		r.set.Report("read_key_enabled", diag.BadOption.Errorf("the schema has no column %q for the key", r.keyName).Fix("add one, or name another in key_field_name"))
		return false
	}
	switch r.valueColumn = t.Index(r.singleColumn); {
	case r.valueColumn < 0 && r.singleColumn != "" && (!hash || r.hashMode == entriesMode):
		r.set.Report("single_field_name", diag.BadOption.Errorf("the schema has no column %q", r.singleColumn).Suggest(r.singleColumn, t.Names()))
	case r.valueColumn < 0 && r.message.Format == message.Text && (!hash || r.hashMode == entriesMode):
		r.set.Report("format", diag.MissingOption.Errorf("text that is read with its key or field needs single_field_name").Fix("name the column for the text"))
	default:
		return true
	}
	return false
}

// patternID names a table after its pattern: "user:*" gives user.
func patternID(pattern string) table.ID {
	words := regexp.MustCompile(`[\p{L}\p{N}]+`).FindAllString(pattern, -1)
	return table.ID{Name: cmp.Or(strings.Join(words, "_"), "keys")}
}
