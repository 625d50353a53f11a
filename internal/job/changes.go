package job

import (
	"github.com/culvert-sync/culvert/internal/connector"
	"github.com/culvert-sync/culvert/internal/table"
)

// sourceChanges says which change rows a source's tables can have.
func sourceChanges(source connector.Source) map[table.ID]connector.Changes {
	if !source.Traits().Evolves {
		return nil
	}
	changes := map[table.ID]connector.Changes{}
	for _, t := range source.Tables() {
		if changes[t.ID] = connector.KeylessChanges; t.PrimaryKey != nil {
			changes[t.ID] = connector.KeyedChanges
		}
	}
	return changes
}

// inputChanges says the same of the tables that a block receives.
func inputChanges(b *block, tables []*table.Table) map[table.ID]connector.Changes {
	changes := map[table.ID]connector.Changes{}
	for _, in := range b.in {
		for id, kind := range in.changes {
			if len(b.in) > 1 && len(tables) == 1 { // a union
				id = tables[0].ID
			}
			changes[id] = max(changes[id], kind)
		}
	}
	return changes
}
