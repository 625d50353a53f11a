package jdbc

import (
	"slices"
	"testing"

	"github.com/culvert-sync/culvert/internal/connector"
)

func TestOnlyTheUsedColumnsOfATableAreSelected(t *testing.T) {
	eachSourceRig(t, func(r *sourceRig) {
		r.db.Exec("CREATE TABLE wide (id INT PRIMARY KEY, a INT, b INT, c INT); INSERT INTO wide VALUES (1, 10, 11, 12), (2, 20, 21, 22), (3, 30, 31, 32)")
		read := func(options string, used ...string) []string {
			s, uses := r.plan(options), connector.Uses{}
			for _, column := range used {
				uses.Add(s.Tables()[0].ID, column, connector.Read)
			}
			r.check(s.(connector.Narrower).Narrow(uses))
			return slices.Sorted(slices.Values(r.read(r.open(s), r.enumerate(s, sourcePool{}).splits...)))
		}
		// The rows are cut and filtered by columns that are not selected.
		got := read(r.table("wide")+`split.size = 1, where_condition = "where a > 10"`, "b")
		if want := read(`query = "select nullif(id, id) AS id, nullif(a, a) AS a, b, nullif(c, c) AS c from wide where a > 10"`); !slices.Equal(got, want) {
			r.Errorf("got %q, want %q", got, want)
		}
		r.expectDistinct(read(r.table("wide")), 3)
	})
}
