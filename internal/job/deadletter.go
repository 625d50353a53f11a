package job

import (
	"strconv"
	"strings"
	"time"

	"github.com/culvert-sync/culvert/internal/connector"
	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/table"
)

// The columns of [BadRows] that a replay reads.
const (
	jobColumn    = "job_id"
	pluginColumn = "plugin"
	tableColumn  = "table_id"
	kindColumn   = "row_kind"
	placeColumn  = "place"
	rowColumn    = "row_data"
)

// BadRows is the table that a dead-letter sink receives. Replays read what
// earlier releases wrote, so a column is never renamed or removed.
var BadRows = func() *table.Table {
	t := &table.Table{ID: table.ID{Name: "bad_rows"}}
	for _, name := range []string{jobColumn, pluginColumn, tableColumn, kindColumn, placeColumn, "column_name", "code", "reason", rowColumn} {
		t.Columns = append(t.Columns, table.Column{Name: name, Type: table.Of(table.String)})
	}
	t.Columns = append(t.Columns, table.Column{Name: "rejected_at", Type: table.Of(table.TimestampTZ)})
	return t
}()

// DeadLetter is one row of [BadRows].
type DeadLetter struct {
	Job    int64
	Plugin Vertex
	Row    connector.BadRow
	Code   string
	Reason string
	At     time.Time
}

// AppendTo adds the letter to a builder of [BadRows].
func (d DeadLetter) AppendTo(b *table.Builder) {
	texts := []string{
		strconv.FormatInt(d.Job, 10), d.Plugin.String(), d.Row.Table.ID.String(), d.Row.Kind.String(),
		d.Row.Where, d.Row.Column, d.Code, d.Reason, d.Row.Row,
	}
	for i, text := range texts {
		if text == "" {
			b.Columns[i].AppendNull()
			continue
		}
		// The very byte that made a row bad must not make its letter bad too.
		b.Columns[i].AppendString(strings.ReplaceAll(strings.ToValidUTF8(text, "\uFFFD"), "\x00", `\u0000`))
	}
	b.Columns[len(texts)].AppendDateTime(table.DateTimeOf(d.At.Truncate(time.Microsecond)))
	b.EndRow()
}

// pickDeadLetter returns the sink block that takes bad rows, if there is a sound one.
func (p *planner) pickDeadLetter(sinks []*block) *block {
	var chosen *block
	for _, b := range sinks {
		switch {
		case !b.deadLetter:
		case chosen != nil:
			p.report(b, deadLetterKey, diag.BadWiring.Errorf("the sink on line %d already takes the bad rows", chosen.Pos.Line).Fix("keep one"))
		case len(b.inputs) > 0:
			chosen = b
			p.report(b, inputKey, diag.BadWiring.Errorf("a dead-letter sink reads no stream").Fix("remove plugin_input"))
		default:
			chosen = b
		}
	}
	switch env := &p.plan.Env; {
	case chosen == nil && env.BadRowLimit != 0:
		env.options.Report(badRowLimitKey, diag.BadWiring.Errorf("bad rows have nowhere to go").
			Fix(`add a sink such as LocalFile { dead_letter = true, path = "bad", file_format_type = json }`))
	case chosen == nil:
	case len(sinks) == 1:
		p.report(chosen, deadLetterKey, diag.MissingSection.Errorf("the job has no sink for its good rows").Fix("add one"))
	case env.BadRowLimit == 0:
		p.report(chosen, deadLetterKey, diag.IgnoredOption.Warnf("the first bad row fails the job, so this sink gets none").Fix("set bad_rows.limit in env"))
	}
	return chosen
}
