package agent

import (
	"fmt"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/culvert-sync/culvert/internal/diag"
)

// columns prints aligned text.
type columns struct{ out *tabwriter.Writer }

func (a *app) table() columns { return columns{tabwriter.NewWriter(a.stdout, 0, 0, 2, ' ', 0)} }

func (c columns) row(cells ...any) {
	texts := make([]string, len(cells))
	for i, cell := range cells {
		texts[i] = diag.Printable(fmt.Sprint(cell), "")
	}
	fmt.Fprintln(c.out, strings.Join(texts, "\t"))
}

func (c columns) flush() { _ = c.out.Flush() }

func size(bytes int64) string {
	value, unit := float64(bytes), "B"
	for _, larger := range []string{"KiB", "MiB", "GiB", "TiB"} {
		if value >= 1024 {
			value, unit = value/1024, larger
		}
	}
	return strings.TrimSuffix(fmt.Sprintf("%.1f", value), ".0") + " " + unit
}

func moment(t time.Time) string {
	if t.IsZero() {
		return "-"
	}
	return t.Format(time.RFC3339)
}
