package jdbc

import (
	"strings"

	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/option"
)

type (
	schemaMode string
	dataMode   string
	nameCase   string
)

const (
	createIfAbsent schemaMode = "CREATE_SCHEMA_WHEN_NOT_EXIST"
	recreate       schemaMode = "RECREATE_SCHEMA"
	failIfAbsent   schemaMode = "ERROR_WHEN_SCHEMA_NOT_EXIST"
	ignoreSchema   schemaMode = "IGNORE"

	appendData dataMode = "APPEND_DATA"
	dropData   dataMode = "DROP_DATA"
	failIfData dataMode = "ERROR_WHEN_DATA_EXISTS"
	customData dataMode = "CUSTOM_PROCESSING"

	originalCase nameCase = "ORIGINAL"
	upperCase    nameCase = "UPPERCASE"
	lowerCase    nameCase = "LOWERCASE"
)

func (c nameCase) apply(name string) string {
	switch c {
	case upperCase:
		return strings.ToUpper(name)
	case lowerCase:
		return strings.ToLower(name)
	}
	return name
}

// sinkConfig is the sink's options, with one table's placeholders filled.
type sinkConfig struct {
	connection
	naming
	catalog *naming

	query, customSQL string
	database, table  string
	keys             []string
	nameCase         nameCase
	schemaMode       schemaMode
	dataMode         dataMode

	upsert, insertOnly, copyOnly bool
	exactlyOnce                  bool
	createIndex, loadAside       bool
}

// naming holds the options that older jobs put in a `catalog` block.
type naming struct{ schema, prefix, suffix string }

func (n *naming) Declare(s *option.Set) {
	s.String(&n.schema, "schema", "The target schema. It outranks one in `table`.")
	s.String(&n.prefix, "tablePrefix", "Put before the table's name.")
	s.String(&n.suffix, "tableSuffix", "Put after the table's name.")
	s.Silent("factory.")
}

func (c *sinkConfig) Declare(s *option.Set) {
	c.connection.Declare(s)
	s.String(&c.database, "database", "The target database; by default the URL's.")
	s.String(&c.table, "table", "`table` or `schema.table`; by default the name of the table that arrives.")
	c.naming.Declare(s)
	option.Object(s, &c.catalog, "catalog", "An older place for `schema`, `tablePrefix` and `tableSuffix`.")
	option.Enum(s, &c.nameCase, "field_ide", "The case of column and table names in the target.", originalCase, upperCase, lowerCase).Default("ORIGINAL")
	s.String(&c.query, "query", "A statement of your own, run once for each row, with `?` or `:column` for the values. Save modes are then skipped.").
		Escape(c.plainInSQL("query"))
	s.Harmless("generate_sink_sql", "Statements are generated unless there is a `query`.")

	s.Strings(&c.keys, "primary_keys", "The key for upserts and deletes, and of a created table; by default that of the table that arrives. `[]` appends.")
	s.Bool(&c.upsert, "enable_upsert", "If false, inserts are INSERTs and updates are UPDATEs.").Default("true")
	s.Bool(&c.insertOnly, "support_upsert_by_insert_only", "Write inserts and updates alike as INSERTs.").Default("false")
	s.Bool(&c.copyOnly, "use_copy_statement", "Only append, whatever the keys and the `query`. The bulk path is used in any case.").Default("false")
	s.Bool(&c.exactlyOnce, "is_exactly_once", "Commit upserts too only with their checkpoint, and refuse to run without that guarantee.").Default("false")

	option.Enum(s, &c.schemaMode, "schema_save_mode", "What to do about the table at the job's first start.",
		createIfAbsent, recreate, failIfAbsent, ignoreSchema).Default(string(createIfAbsent))
	option.Enum(s, &c.dataMode, "data_save_mode", "What to do about the rows that it then holds.",
		appendData, dropData, failIfData, customData).Default(string(appendData))
	s.String(&c.customSQL, "custom_sql", "What `CUSTOM_PROCESSING` runs.").Escape(c.plainInSQL("custom_sql"))
	s.Bool(&c.createIndex, "create_index", "If false, a created table gets no index and no key.").Default("true")
	s.Bool(&c.loadAside, "load_aside", "Load a table aside, and replace the target's rows with its rows only when the job finishes.").Default("false")

	s.Harmless("batch_size", "Rows are written about a megabyte at a time.")
	s.Harmless("batch_interval_ms", "`sink.flush.interval` in `env` bounds how long rows wait.")
	s.Harmless("max_retries", "`job.retry.times` in `env` counts the retries.")
	s.Harmless("auto_commit", "Appends commit with their checkpoint, and upserts as they are written.")
	s.Harmless("is_primary_key_updated", "An update that changes the key is a delete and an insert.")
	s.Harmless("support_upsert_by_query_primary_key_exist", "It has no effect in SeaTunnel either.")
	for _, name := range []string{"xa_data_source_class_name", "max_commit_attempts", "transaction_timeout_sec"} {
		s.Harmless(name, "Exactly once needs no XA.")
	}
	s.Unsupported("table_options")
	s.Unsupported("multi_table_config.primary_keys")
	s.Check(c.check)
}

// plainInSQL refuses a name that could end a quote or a statement in the user's
// SQL. It cannot be escaped, since only the user knows how it is quoted there.
func (c *sinkConfig) plainInSQL(name string) func(string) string {
	return func(text string) string {
		if strings.ContainsAny(text, "'\"`;\\?:#$()") || strings.Contains(text, "--") || strings.Contains(text, "/*") {
			c.options.Report(name, diag.BadOption.Errorf("%s: the name %q cannot be put into SQL safely", name, text).
				Fix("write the name out, quoted, instead of its placeholder"))
		}
		return text
	}
}

func (c *sinkConfig) check() {
	s := c.options
	if c.copyOnly {
		c.query = ""
	}
	if c.query != "" {
		if c.dataMode != appendData || c.schemaMode == recreate {
			s.Report("query", diag.IgnoredOption.Warnf("with a query of its own, the sink runs no save mode").Fix("remove one or the other"))
		}
		c.schemaMode, c.dataMode = ignoreSchema, appendData
	}
	switch {
	case c.dataMode == customData && strings.TrimSpace(c.customSQL) == "":
		s.Report("data_save_mode", diag.MissingOption.Errorf("CUSTOM_PROCESSING needs custom_sql").Fix("add the statement to run"))
	case c.loadAside && c.query != "":
		s.Report("load_aside", diag.BadOption.Errorf("load_aside cannot redirect a query of your own").Fix("remove query"))
	case c.loadAside && s.Has("data_save_mode") && c.dataMode != dropData:
		s.Report("load_aside", diag.BadOption.Errorf("load_aside replaces all rows, which contradicts %s", c.dataMode).Fix("remove one of the two"))
	}
}
