package assert_test

import (
	"fmt"
	"testing"

	"github.com/culvert-sync/culvert/internal/connector"
	"github.com/culvert-sync/culvert/internal/connector/connectortest"
	"github.com/culvert-sync/culvert/internal/connectors/assert"
	"github.com/culvert-sync/culvert/internal/table"
)

func TestAssertPassesTheSuite(t *testing.T) {
	connectortest.Run(t, connectortest.Subject{Nanos: true, New: func(*testing.T, *table.Table) connectortest.Fixture {
		return connectortest.Fixture{Registry: connector.NewRegistry(assert.Sink()), Sink: fmt.Sprintf(`Assert { rules {
			row_rules = [{ rule_type = MIN_ROW, rule_value = %d }, { rule_type = MAX_ROW, rule_value = %[1]d }]
			field_rules = [{ field_name = id, field_type = bigint, field_value = [{ rule_type = NOT_NULL }] }]
		} }`, connectortest.Rows)}
	}})
}
