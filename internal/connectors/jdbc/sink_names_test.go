package jdbc

import (
	"fmt"
	"testing"

	"github.com/culvert-sync/culvert/internal/connector"
	"github.com/culvert-sync/culvert/internal/table"
)

// A later release finds an earlier one's markers, debts and tables by these names.
func TestNamesInTheTargetStayTheSame(t *testing.T) {
	job, orders := connector.Job{ID: 7, Incarnation: "00000000ab"}, table.ID{Database: "shop", Name: "orders"}
	aside := &target{config: &sinkConfig{loadAside: true}, shape: &table.Table{ID: orders}}
	for _, name := range [][2]string{
		{jobKey(job.ID, job.Incarnation, 2), "7-00000000ab/2"},
		{fmt.Sprint(heirFence(job.Incarnation)), "{9223372036854775807 171}"},
		{string(keysDebt), "keys"},
		{string(swapDebt(job)), "swap/00000000ab"},
		{digestOf(orders), "7458f44cdbf1d509ad510234ebaad178"},
		{aside.loadName(job).Name, "orders_culvert_00000000ab7458f44c"},
	} {
		if name[0] != name[1] {
			t.Errorf("%s was %s", name[0], name[1])
		}
	}
}
