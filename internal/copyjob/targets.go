package copyjob

import (
	"context"
	"regexp"
	"slices"
	"strings"

	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/table"
)

// nameTargets says of each table whether it goes to a new one, or to one that is there.
// In written, * stands for the arriving table's name.
func (p *Planner) nameTargets(ctx context.Context, j *Job, written string) error {
	place := written[:strings.LastIndexByte(written, '.')+1]
	names := make([]string, len(j.Tables))
	for i, t := range j.Tables {
		names[i] = strings.ReplaceAll(written[len(place):], "*", t.ID.Name)
	}
	there, known := p.namesakes(ctx, place, names)
	for i, name := range names {
		target := "table " + strings.ReplaceAll(place, "*", j.Tables[i].ID.Name) + name
		other := slices.IndexFunc(there, func(t *table.Table) bool { return strings.EqualFold(t.ID.Name, name) })
		switch {
		case !known:
		case other < 0:
			target = "new " + target
		case slices.ContainsFunc(there, func(t *table.Table) bool { return t.ID.Name == name }):
			target += ", which exists"
		case p.exists(ctx, place+name): // the database ignores case
			target = "table " + place + there[other].ID.Name + ", which exists"
		case p.Mode != Create:
			flag := "--table"
			if p.from.database() || p.ToTable != "" {
				flag = "--to-table"
			}
			return diag.NoSuchTable.Errorf("TO has no table %q to --%s, but it has %q", name, p.Mode, there[other].ID.Name).
				Fix("give %s %s; or, to make a second table, leave out --%s", flag, place+there[other].ID.Name, p.Mode)
		default:
			target = "new " + target
			j.Notes = append(j.Notes, diag.NoSuchTable.Warnf("TO also has the table %q, which differs only in case and is left alone", there[other].ID.Name))
		}
		j.Targets = append(j.Targets, target)
	}
	return nil
}

// namesakes returns the tables of TO that have one of the names in any case, if it can tell.
// Whatever is wrong with TO is reported when the job is planned.
func (p *Planner) namesakes(ctx context.Context, place string, names []string) (there []*table.Table, known bool) {
	if p.targetIsGone() {
		return nil, true
	} else if strings.ContainsAny(place+strings.Join(names, ""), "*\"`") { // the sink's to interpret
		return nil, false
	}
	patterns := make([]string, len(names))
	for i, name := range names {
		patterns[i] = regexp.QuoteMeta(name)
	}
	source := plugin{"Jdbc", p.to.connection()}
	source.options.text("table_path", place+"(?i:"+strings.Join(patterns, "|")+")")
	source.options.raw("use_regex", true)
	there, err := p.describe(ctx, source)
	return there, err == nil || diag.From(err, diag.Internal).Code == diag.NoSuchTable
}

func (p *Planner) exists(ctx context.Context, name string) bool {
	_, err := p.describe(ctx, p.to.reading([]string{name}))
	return err == nil
}
