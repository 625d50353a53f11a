package job

import (
	"strings"

	"github.com/culvert-sync/culvert/internal/connector"
	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/table"
)

// Resnapshot asks that this run read a captured table afresh. The name may leave
// out the database and schema, if it then still means one table.
func (p *Plan) Resnapshot(name string) error {
	type match struct {
		source connector.Resnapshotter
		id     table.ID
	}
	var names, matched []string
	var matches []match
	for _, source := range p.Sources {
		impl, ok := source.Impl.(connector.Resnapshotter)
		if !ok {
			continue
		}
		for _, t := range source.Out.Tables {
			id := t.ID.String()
			if names = append(names, id); strings.HasSuffix("."+id, "."+name) {
				matches, matched = append(matches, match{impl, t.ID}), append(matched, id)
			}
		}
	}
	switch {
	case names == nil:
		return diag.BadUsage.Errorf("the job has no change data capture source, so there is no snapshot to take again").Fix("leave out --resnapshot")
	case matches == nil:
		return diag.BadUsage.Errorf("the job captures no table %q", name).Fix("it captures %.300s", strings.Join(names, ", ")).Suggest(name, names)
	case len(matches) > 1:
		return diag.BadUsage.Errorf("%q could be any of %.300s", name, strings.Join(matched, ", ")).Fix("give the whole name")
	}
	return matches[0].source.Resnapshot(matches[0].id)
}
