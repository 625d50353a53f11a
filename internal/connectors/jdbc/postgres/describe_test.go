//go:build unix

package postgres

import (
	"fmt"
	"reflect"
	"testing"

	"github.com/culvert-sync/culvert/internal/connectors/jdbc/dialect"
	"github.com/culvert-sync/culvert/internal/table"
)

func TestTablesDescribedTogetherAreAsDescribedAlone(t *testing.T) {
	r := newRig(t)
	r.do(`CREATE DOMAIN short AS varchar(3) DEFAULT 'x'; CREATE DOMAIN shorter AS short;
		CREATE TABLE "a,""b\}" (id int PRIMARY KEY, s shorter); CREATE TABLE "NULL" (x int, y int, UNIQUE (y, x));
		COMMENT ON COLUMN "NULL".y IS 'why'; CREATE SCHEMA other; CREATE TABLE other."NULL" (z date); CREATE TABLE empty ()`)
	names := []table.ID{r.id(`a,"b\}`), r.id("NULL"), {Schema: "other", Name: "NULL"}, {Name: "NULL"}, r.id("empty")}
	for n := range namesPerQuery {
		names = append(names, r.id(fmt.Sprint("absent", n)))
	}
	names = append(names, names[0])
	all, err := r.DescribeAll(t.Context(), names)
	r.check(err)
	for i, name := range names {
		alone, err := r.Describe(t.Context(), name)
		if r.check(err); !reflect.DeepEqual(all[i], alone) || (alone != nil) != (i < 5 || i == len(names)-1) {
			t.Errorf("%s is %+v among others, and %+v alone", name, all[i], alone)
		}
	}
	if d := all[0]; d.Columns[1].Length != 3 || d.Columns[1].Native != "shorter" || len(d.Filled) != 1 || all[1].Columns[1].Comment != "why" {
		t.Errorf("got %+v and %+v", d.Table, all[1].Table)
	}
}

func TestManyTablesAreDefinedByAUserWhoHasOneSession(t *testing.T) {
	admin := newRig(t)
	user := admin.db.Name + "_loader"
	admin.do(fmt.Sprintf("CREATE ROLE %s LOGIN PASSWORD 'loader' CONNECTION LIMIT 1; GRANT CREATE ON SCHEMA public TO %[1]s", quote(user)))
	r := open(t, admin.db, "", dialect.Settings{User: user, Password: "loader", Writing: true})
	var tables []*table.Table
	for n := range tablesPerSession + 2 {
		tables = append(tables, &table.Table{
			ID: r.id(fmt.Sprint("t", n)), Columns: []table.Column{{Name: "id", Type: table.Of(table.Int)}},
			PrimaryKey: &table.Key{Columns: []table.KeyColumn{{Name: "id"}}},
		})
	}
	tables[1].ID.Name = "t0_pkey"
	r.check(r.Create(t.Context(), true, tables...))
	r.check(r.Complete(t.Context(), tables...))
	got := r.value("SELECT count(*), current_setting('synchronous_commit') FROM pg_indexes WHERE schemaname = 'public'")
	if want := fmt.Sprint(len(tables), "|on"); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
