package jdbc

import (
	"math/big"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/culvert-sync/culvert/internal/connectors/jdbc/split"
	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/table"
)

// chooseKey decides whether and how an input is split.
func (p *sourcePlanner) chooseKey(e *sourceEntry, in *sourceInput) {
	keys := split.Keys(p.source.server, in.out)
	in.goal.Rows = int64(p.splitSize)
	unstable := sourceUnstable(in.query + "\n" + in.filter)
	if unstable != "" && (in.cursor != nil || e.partitionColumn != "" && p.concurrent) {
		e.set.Report(e.subject(), diag.UnstableQuery.Warnf("%s is read with %s and is run more than once, so rows may be missed or repeated", in.label(), unstable).
			Fix("make sure that it gives the same rows each time"))
	}
	if e.partitionColumn != "" {
		c, ok := e.column(in, "partition_column", e.partitionColumn)
		if !ok {
			return
		}
		in.bounds = e.bounds(c)
		if p.source.server.Orderable(c) {
			p.cutBy(e, in, c, keys)
			return
		}
		e.set.Report("partition_column", diag.IgnoredOption.Warnf("%s cannot be split by %q, whose values have no exact order", in.label(), c.Name).
			Fix("name another column"))
	}
	if !p.concurrent || unstable != "" || in.query != "" && !sourcePlain(in.query) {
		return
	}
	if len(keys) > 0 {
		in.key = keys[0]
	}
	in.slice = in.query == "" && !in.key.Identifies() && (in.out.PrimaryKey == nil || !in.key.Unique)
}

// cutBy splits an input by the column that the job names. Without an index each
// split is a whole scan, so there are few.
func (p *sourcePlanner) cutBy(e *sourceEntry, in *sourceInput, c table.Column, keys []split.Key) {
	if !p.concurrent {
		return
	}
	indexed := slices.IndexFunc(keys, func(k split.Key) bool { return k.Columns[0].Name == c.Name })
	if in.key.Columns = []table.Column{c}; indexed >= 0 {
		in.key = keys[indexed]
	}
	if e == &p.top && e.query != "" || p.splitSize == 0 && (indexed < 0 || in.query != "" || e.set.Has("partition_num")) {
		in.goal.Parts, in.key = e.partitions, split.Key{Columns: []table.Column{c}}
	}
}

// bounds returns the partition bounds, or nil if they do not apply.
func (e *sourceEntry) bounds(c table.Column) *sourceBounds {
	switch {
	case e.lower == "":
		return nil
	case !split.KindOf(c).Numeric():
		e.ignoreBounds("on a column that is not a number")
		return nil
	}
	lower, upper := sourceParseNumber(e.lower), sourceParseNumber(e.upper)
	if lower == nil || upper == nil || lower.Cmp(upper) > 0 {
		e.set.Report("partition_lower_bound", diag.BadOption.Errorf("the partition bounds %.40q and %.40q are not two numbers in order", e.lower, e.upper).
			Fix("correct them, or remove both"))
		return nil
	}
	e.set.Report("partition_lower_bound", diag.RowsLeftOut.Warnf("rows whose %q is below %s or above %s are not read", c.Name, e.lower, e.upper).
		Fix("remove both bounds to read every row"))
	return &sourceBounds{c, sourceSpellNumber(lower), sourceSpellNumber(upper)}
}

var sourceNumber = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^[-+]?\d{1,100}(\.\d{1,100})?([eE][-+]?\d{1,2})?$`)
})

// sourceParseNumber returns nil for text that is not a decimal number.
func sourceParseNumber(text string) *big.Rat {
	if !sourceNumber().MatchString(text) {
		return nil
	}
	n, _ := new(big.Rat).SetString(text)
	return n
}

// sourceSpellNumber gives a literal. Unlike a parameter, that compares rightly with a
// column whose type could not hold it.
func sourceSpellNumber(n *big.Rat) string {
	digits, _ := n.FloatPrec()
	return n.FloatString(digits)
}

// column finds the column that an option names, in any case if there is no exact match.
func (e *sourceEntry) column(in *sourceInput, option, name string) (table.Column, bool) {
	at := in.out.Index(name)
	if at < 0 {
		bare := strings.Trim(name, "`\"")
		at = slices.IndexFunc(in.columns, func(c table.Column) bool { return strings.EqualFold(c.Name, bare) })
	}
	if at < 0 {
		e.set.Report(option, diag.BadOption.Errorf("%s: %s has no column %q", option, in.label(), name).
			Fix("its columns are %.300s", strings.Join(in.out.Names(), ", ")).Suggest(name, in.out.Names()))
		return table.Column{}, false
	}
	return in.columns[at], true
}
