package postgres

import (
	"context"
	"encoding/json"
	"slices"
	"strconv"

	"github.com/culvert-sync/culvert/internal/connectors/cdc"
	"github.com/culvert-sync/culvert/internal/connectors/jdbc/dialect"
	jdbc "github.com/culvert-sync/culvert/internal/connectors/jdbc/postgres"
	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/table"
)

// layout is the Detail of a version. It is stored.
type layout struct {
	OID         uint32 `json:"oid"`
	Partitioned bool   `json:"partitioned,omitempty"`
	// Columns has an entry for each of the version's.
	Columns []attribute `json:"columns"`
}

// attribute is a column as the catalog knows it.
type attribute struct {
	Number   int    `json:"n"`
	Type     uint32 `json:"type"`
	Modifier int32  `json:"mod"`
}

func (l layout) String() string {
	text, _ := json.Marshal(l) // it holds only numbers
	return string(text)
}

func layoutOf(v *cdc.Version) (l layout, err error) {
	if json.Unmarshal([]byte(v.Detail), &l) != nil || len(l.Columns) != len(v.Table.Columns) {
		err = diag.StateDamaged.Errorf("the stored columns of %s are damaged, or belong to another plugin", v.Table.ID)
	}
	return l, err
}

func query(ctx context.Context, conn dialect.Conn, sql string, params ...string) ([][]string, error) {
	return conn.(jdbc.Conn).Query(ctx, sql, params...)
}

func exec(ctx context.Context, conn dialect.Conn, sql string) error {
	_, err := conn.Exec(ctx, dialect.Query{SQL: sql})
	return err
}

// number reads what the server gave as one.
func number(text string) int64 {
	n, _ := strconv.ParseInt(text, 10, 64)
	return n
}

func oidText(oid uint32) string { return strconv.FormatUint(uint64(oid), 10) }

func (d *database) Tables(ctx context.Context, conn dialect.Conn) ([]table.ID, error) {
	rows, err := query(ctx, conn, `SELECT n.nspname, c.relname, pn.nspname, p.relname FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
		LEFT JOIN pg_inherits i ON c.relispartition AND i.inhrelid = c.oid LEFT JOIN pg_class p ON p.oid = i.inhparent LEFT JOIN pg_namespace pn ON pn.oid = p.relnamespace
		WHERE c.relkind IN ('r', 'p') AND c.relpersistence = 'p' AND n.nspname !~ '^pg_' AND n.nspname <> 'information_schema' ORDER BY 1, 2`)
	var ids []table.ID
	for _, row := range rows {
		// A partition's rows come under the name of its parent, if the job has that.
		if row[3] == "" || !d.Matches(table.ID{Database: d.name, Schema: row[2], Name: row[3]}) {
			ids = append(ids, table.ID{Database: d.name, Schema: row[0], Name: row[1]})
		}
	}
	return ids, err
}

// catalogColumn is a row of pg_attribute.
type catalogColumn struct {
	attribute
	name    string
	dropped bool
	// changedBy is the transaction that last altered it.
	changedBy uint32
	// large is set if its values can be stored out of line.
	large bool
	// inIdentity is set if it is part of the replica identity.
	inIdentity bool
	generated  bool
	// missing is what the rows hold that are older than the column, if that is known.
	missing    *string
	hasDefault bool
}

// columnsOf lists a table's columns in order, with the dropped ones. It reads some
// through JSON, since old servers lack them.
func columnsOf(ctx context.Context, conn dialect.Conn, oid uint32) ([]catalogColumn, error) {
	rows, err := query(ctx, conn, `SELECT attnum, atttypid, atttypmod, attname, attisdropped, a.xmin,
			attlen = -1 AND NOT (atttypid = 'numeric'::regtype AND atttypmod >= 0) AND (c.reltoastrelid <> 0 OR c.relkind = 'p') AND attstorage <> 'p'
				AND NOT (atttypid IN ('varchar'::regtype, 'bpchar'::regtype) AND atttypmod BETWEEN 0 AND 9),
			c.relreplident = 'f' OR EXISTS (SELECT FROM pg_index WHERE indrelid = c.oid AND indimmediate AND indisvalid
				AND attnum = ANY ((indkey::int2[])[0:array_length(indoption::int2[], 1) - 1])
				AND (c.relreplident = 'd' AND indisprimary OR c.relreplident = 'i' AND indisreplident)),
			to_jsonb(a) ->> 'attgenerated' <> '', to_jsonb(a) -> 'attmissingval' ->> 0 IS NOT NULL, to_jsonb(a) -> 'attmissingval' ->> 0, atthasdef OR attidentity <> ''
		FROM pg_attribute a JOIN pg_class c ON c.oid = attrelid WHERE attrelid = $1 AND attnum > 0 ORDER BY attnum`, oidText(oid))
	columns := make([]catalogColumn, len(rows))
	for i, row := range rows {
		columns[i] = catalogColumn{
			attribute: attribute{int(number(row[0])), uint32(number(row[1])), int32(number(row[2]))}, name: row[3], dropped: row[4] == "t",
			changedBy: uint32(number(row[5])), large: row[6] == "t", inIdentity: row[7] == "t", generated: row[8] == "t", hasDefault: row[11] == "t",
		}
		if row[9] == "t" {
			columns[i].missing = &row[10]
		}
	}
	return columns, err
}

// leaves is the table $1 and all its partitions, as family.
const leaves = `WITH RECURSIVE family(id) AS (SELECT $1::oid UNION SELECT inhrelid FROM pg_inherits, family WHERE inhparent = id) `

func (d *database) Describe(ctx context.Context, conn dialect.Conn, id table.ID, warn func(*diag.Error)) (*cdc.Version, error) {
	if id.Database != d.name {
		return nil, diag.BadOption.Errorf("%s is not in %q, and a slot follows one database", id, d.name).Fix("name that database first in database-names, or give it a job of its own")
	}
	described, err := conn.Describe(ctx, id)
	if err != nil || described == nil {
		return nil, err
	}
	if d.Startup == cdc.SnapshotOnly {
		return &cdc.Version{Table: described.Table, Rows: described.Rows}, nil
	}
	id = described.ID
	rows, err := query(ctx, conn, `SELECT oid, relkind IN ('r', 'p') AND relpersistence = 'p', relkind = 'r' AND EXISTS (SELECT FROM pg_inherits WHERE inhparent = c.oid),
			relreplident = 'f', relkind = 'p' FROM pg_class c WHERE oid = to_regclass($1)`, qualified(id))
	switch {
	case err != nil || len(rows) == 0:
		return nil, err
	case rows[0][1] != "t":
		return nil, diag.CaptureNotReady.Errorf("%s is a view, or a foreign or unlogged table, so its changes are not logged", id).Fix("follow the tables behind it, or run ALTER TABLE %s SET LOGGED", shown(id))
	case rows[0][2] == "t":
		return nil, diag.NotSupported.Errorf("other tables inherit from %s, and following such a table is not supported yet", id).Fix("follow the tables that inherit from it")
	}
	l := layout{OID: uint32(number(rows[0][0])), Partitioned: rows[0][4] == "t"}
	full, err := logsWholeRows(ctx, conn, l, rows[0][3] == "t")
	if err != nil {
		return nil, err
	}
	columns, err := columnsOf(ctx, conn, l.OID)
	if err != nil {
		return nil, err
	}
	v := &cdc.Version{Rows: described.Rows}
	var kept []int
	identity, omitted := []string{}, []string(nil)
	for _, c := range columns {
		switch at := described.Index(c.name); {
		case c.dropped || at < 0:
		case c.generated:
			warn(diag.ChangeSkipped.Warnf("%s: the generated column %q is left out, because PostgreSQL does not log its values", id, c.name).Fix("compute it in the target, or with a transform"))
		default:
			kept, l.Columns = append(kept, at), append(l.Columns, c.attribute)
			if c.inIdentity {
				identity = append(identity, c.name)
			} else if c.large {
				omitted = append(omitted, c.name)
			}
		}
	}
	v.Table, v.Detail = described.Select(kept), l.String()
	if !full {
		if rows[0][3] == "t" {
			identity = append([]string{}, v.Table.PrimaryKey.Names()...) // some partition logs no more than that
		}
		v.Identity, v.Omitted = identity, omitted
		keyByIdentity(v)
	}
	return v, nil
}

// logsWholeRows reports whether a table, whose own replica identity may be full, has no
// partition with another.
func logsWholeRows(ctx context.Context, conn dialect.Conn, l layout, full bool) (bool, error) {
	if !full || !l.Partitioned {
		return full, nil
	}
	rows, err := query(ctx, conn, leaves+"SELECT 1 FROM family JOIN pg_class c ON c.oid = id WHERE relkind = 'r' AND relreplident <> 'f'", oidText(l.OID))
	return len(rows) == 0, err
}

// keyByIdentity makes the index that is the replica identity of a table its key, if it has no other.
func keyByIdentity(v *cdc.Version) {
	at := slices.IndexFunc(v.Table.Constraints, func(k table.Key) bool {
		return k.Kind == table.UniqueKey && slices.Equal(slices.Sorted(slices.Values(k.Names())), slices.Sorted(slices.Values(v.Identity)))
	})
	if v.Table.PrimaryKey == nil && at >= 0 {
		key := v.Table.Constraints[at]
		key.Kind = ""
		v.Table.PrimaryKey, v.Table.Constraints = &key, slices.Delete(v.Table.Constraints, at, at+1)
	}
}
