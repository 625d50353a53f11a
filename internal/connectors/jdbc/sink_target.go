package jdbc

import (
	"cmp"
	"slices"
	"strings"

	"github.com/culvert-sync/culvert/internal/connector"
	"github.com/culvert-sync/culvert/internal/connectors/jdbc/dialect"
	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/table"
)

// method is how a table's rows are written.
type method uint8

const (
	appending method = iota // every row is an INSERT
	upserting               // by a key on which the table has a unique constraint
	replacing               // by a key on which it has none: a delete and an insert
	updating                // INSERT for inserts, UPDATE for updates
	inserting               // INSERT for inserts and updates; only deletes use the key
	executing               // the user's statement
)

// repeatable reports whether writing a row twice does no harm.
func (m method) repeatable() bool { return m == upserting || m == replacing }

// mirrors reports whether updates and deletes reach the row that has their key.
func (m method) mirrors() bool { return m.repeatable() || m == updating }

// target is where the rows of one arriving table go, and how.
type target struct {
	from   *table.Table
	config *sinkConfig
	// shape is the table as it would be created. Its ID is the resolved name, and
	// its columns are from's, place by place.
	shape     *table.Table
	key       []int // columns; nil if the method has no key
	method    method
	statement *statement
	// distinct is set if no two rows can break a key, so that the keys of a table
	// that we create can be built after the load.
	distinct bool
	// found is the full name of the table, if it was there when the job was planned.
	found table.ID
	// shared is set if other tables of the sink go to the same place.
	shared bool
	// evolves is set if from is only the newest version of the table.
	evolves bool
	// changes says whether updates and deletes of such a table can arrive.
	changes connector.Changes
}

func (t *target) name() table.ID { return t.shape.ID }

// loadName is the table that the job's lanes write.
func (t *target) loadName(job connector.Job) table.ID {
	name := t.name()
	if t.config.loadAside {
		// Within every database's limit, and distinct however long the names are.
		name.Name = strings.ToValidUTF8(name.Name[:min(len(name.Name), 30)], "") + dialect.AsideInfix + job.Origin().Incarnation + digestOf(name)[:8]
	}
	return name
}

// newTarget reports what is wrong with the options, and then returns nil.
func newTarget(from *table.Table, c *sinkConfig, server dialect.Server, evolves bool) *target {
	t := &target{from: from, config: c, evolves: evolves, shape: &table.Table{Catalog: from.Catalog, Comment: from.Comment, Columns: slices.Clone(from.Columns)}}
	if c.query != "" {
		t.method, t.shape.ID = executing, server.Resolve(table.ID{Name: from.ID.Name})
		t.shape.ID.Database = cmp.Or(t.shape.ID.Database, c.database)
		var err error
		if t.statement, err = parseStatement(c.query, from.Names(), server); err != nil {
			c.options.Report("query", diag.From(err, diag.BadOption))
			return nil
		}
		return t
	}

	var ok bool
	if t.shape.ID, ok = c.targetName(from.ID, server); !ok || !t.chooseKey() {
		return nil
	}
	t.finishShape()
	switch {
	case t.key == nil || c.copyOnly:
		t.method, t.key = appending, nil
	case c.insertOnly:
		t.method = inserting
	case !c.upsert:
		t.method = updating
	default:
		t.method = upserting
	}
	return t
}

// expect notes which change rows can arrive, and objects if they would pass for new rows.
// A table that never had a key may well get only inserts, so it is stopped at the first other.
func (t *target) expect(changes connector.Changes) {
	if t.changes = changes; !t.needsKey() {
		return
	}
	problem := diag.ChangesNeedKey.Errorf("%s reaches the sink without its key, so its updates and deletes cannot be applied to %s", t.from.ID, t.name()).
		Fix("keep the key's columns in the transforms, or %s", keyRemedies)
	if changes == connector.KeylessChanges {
		problem = diag.ChangesNeedKey.Warnf("%s has no key, so its first update or delete will stop the job", t.from.ID).Fix("%s", keyRemedies)
	}
	t.config.options.Report("primary_keys", problem)
}

const keyRemedies = "name a key in primary_keys; to append every change as a row, add a RowKindExtractor transform or set primary_keys = []"

// keepsLog reports whether the job means every change to become a row of the target.
func (t *target) keepsLog() bool {
	c := t.config
	asked := t.changes == connector.LabelledChanges || c.copyOnly || c.options.Has("primary_keys") && len(c.keys) == 0
	return t.method == appending && t.changes != connector.OnlyInserts && asked
}

// needsKey reports whether changes can arrive that the target has no way to take.
func (t *target) needsKey() bool {
	return t.method == appending && t.changes != connector.OnlyInserts && !t.keepsLog()
}

// finishShape gives the shape its names and keys, once the key is chosen.
func (t *target) finishShape() {
	for i := range t.shape.Columns {
		column := &t.shape.Columns[i]
		column.Name = t.config.nameCase.apply(column.Name)
		column.NotNull = column.NotNull || slices.Contains(t.key, i)
	}
	if t.config.createIndex {
		t.copyKeys()
	}
}

// version returns the target for another version of the arriving table. A key that
// is the table's own follows the table, and any other keeps its names.
func (t *target) version(from *table.Table, syntax dialect.Syntax) (*target, error) {
	v := *t
	v.from, v.key, v.shape = from, nil, &table.Table{ID: t.name(), Catalog: from.Catalog, Columns: slices.Clone(from.Columns)}
	if t.method == executing {
		var err error
		v.statement, err = parseStatement(t.config.query, from.Names(), syntax)
		return &v, err
	}
	names := t.keyNames()
	if own := ownKey(from); own != nil && sameNames(names, ownKey(t.from)) {
		names = own
	}
	for _, name := range names {
		i := matchName(name, from.Names())
		if i < 0 {
			return nil, diag.SchemaChangeRefused.Errorf("%s has no column %q at this point of its log, and %s is written by it", from.ID, name, t.name()).
				Fix("name the key in primary_keys as it is now, and resume the job")
		}
		v.key = append(v.key, i)
	}
	v.finishShape()
	return &v, nil
}

func (c *sinkConfig) targetName(from table.ID, server dialect.Server) (table.ID, bool) {
	// A dot in the arriving table's own name does not separate anything.
	const dot = "\x00"
	written := strings.ReplaceAll(cmp.Or(c.table, from.Name), from.Name, strings.ReplaceAll(from.Name, ".", dot))
	parts := strings.Split(written, ".")
	name := table.ID{Database: c.database, Name: parts[len(parts)-1]}
	switch {
	case len(parts) > 3 || name.Name == "":
		c.options.Report("table", diag.BadOption.Errorf("table: %q is not a table's name", c.table).Fix("write table or schema.table"))
		return name, false
	case len(parts) == 3:
		name.Database, name.Schema = cmp.Or(c.database, parts[0]), parts[1]
	case len(parts) == 2:
		name.Schema = parts[0]
		if path, err := server.ParsePath(written); err == nil && c.database == "" {
			name = path
		}
	}
	n := c.naming
	if c.catalog != nil {
		n = naming{cmp.Or(n.schema, c.catalog.schema), cmp.Or(n.prefix, c.catalog.prefix), cmp.Or(n.suffix, c.catalog.suffix)}
	}
	name.Schema = c.nameCase.apply(cmp.Or(n.schema, name.Schema))
	name.Name = c.nameCase.apply(n.prefix + strings.ReplaceAll(name.Name, dot, ".") + n.suffix)
	return server.Resolve(name), true
}
