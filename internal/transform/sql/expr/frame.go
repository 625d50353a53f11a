package expr

import (
	"fmt"
	"math/big"
	"strings"
	"unsafe"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/format/jsonl"
	"github.com/culvert-sync/culvert/internal/format/scalar"
	"github.com/culvert-sync/culvert/internal/table"
	"github.com/culvert-sync/culvert/internal/transform/sql/syntax"
)

const (
	maxText    = 16 << 20 // the longest text that a function may blow a value up to
	textBudget = 32 << 20 // the text that one frame of several rows may make
	textChunk  = 32 << 10
)

var errTooLong = fmt.Errorf("the result is longer than the limit of %d MiB", maxText>>20)

// Frame is the evaluation of expressions on one batch. Each expression may be
// evaluated in it once.
type Frame struct {
	batch    *table.Batch // nil while a constant is computed
	failures map[int32]Failure
	memory   map[*byte]any // a *remembered[T] for each node that is computed once
	free     []byte        // empty; its capacity is where the next text goes
	spent    int
	slab     slab
	big      [4]big.Int // scratch for decimals
}

// overspent is the panic that abandons a frame.
type overspent struct{}

// Evaluate calls fn with a frame for b. It reports false, having cut fn short, if the
// rows together make too much text; they must then be taken in smaller batches.
func Evaluate(b *table.Batch, fn func(*Frame)) (done bool) {
	defer func() {
		if caught := recover(); caught != nil && caught != (overspent{}) {
			panic(caught)
		}
	}()
	fn(&Frame{batch: b})
	return true
}

// Filter returns those of the rows for which a condition holds.
func (f *Frame) Filter(condition *Expr, rows []int32) []int32 {
	holds := as[bool](condition)(f, rows)
	kept := make([]int32, 0, len(rows))
	for i, row := range rows {
		if isTrue(&holds, i) {
			kept = append(kept, row)
		}
	}
	return kept
}

// Column returns the value of e for each of the rows. It is null where a row fails.
func (f *Frame) Column(e *Expr, rows []int32) arrow.Array {
	return layoutOf(e.Type).store(e, f, rows)
}

// Failures returns the first failure of each row that has had one.
func (f *Frame) Failures() map[int32]Failure { return f.failures }

func (f *Frame) fail(s *site, row int32, err error) {
	if err == errNull || s.forgiving { //nolint:errorlint // never wrapped, and this is a hot path
		return
	}
	if f.failures == nil {
		f.failures = map[int32]Failure{}
	}
	if _, failed := f.failures[row]; !failed {
		f.failures[row] = Failure{site: s, batch: f.batch, row: int(row), reason: err}
	}
}

func (f *Frame) remember(key *byte, value any) {
	if f.memory == nil {
		f.memory = map[*byte]any{}
	}
	f.memory[key] = value
}

// room returns an empty buffer in which to build text, to be passed to keep.
func (f *Frame) room() []byte {
	if cap(f.free) == 0 && f.batch != nil {
		f.free = make([]byte, 0, min(textChunk, 64*f.batch.Rows))
	}
	return f.free
}

// keep turns text that was built in room into a string, without copying it.
func (f *Frame) keep(text []byte) string {
	used := min(len(text), cap(f.free))
	f.free = f.free[used:used]
	f.spend(len(text))
	return unsafe.String(unsafe.SliceData(text), len(text))
}

func (f *Frame) spend(bytes int) {
	if f.spent += bytes; f.spent > textBudget && f.batch != nil && f.batch.Rows > 1 {
		panic(overspent{})
	}
}

// bytesOf lends the bytes of a string to a function that only reads them.
func bytesOf(s string) []byte { return unsafe.Slice(unsafe.StringData(s), len(s)) }

// Failure is why one row has no result.
type Failure struct {
	site   *site
	batch  *table.Batch
	row    int
	reason error
}

// Column names the column at fault, if the expression that failed reads only one.
func (e Failure) Column() string {
	if len(e.site.inputs) != 1 {
		return ""
	}
	return e.batch.Table.Columns[e.site.inputs[0]].Name
}

// Err names the expression, the values that it read and what went wrong.
func (e Failure) Err() error {
	const shownColumns = 4
	var values []string
	for _, i := range e.site.inputs[:min(len(e.site.inputs), shownColumns)] {
		c := e.batch.Table.Columns[i]
		values = append(values, c.Name+" = "+shorten(string(jsonl.AppendValue(nil, c.Type, e.batch.Columns[i], e.row))))
	}
	text, where := e.site.node.String(), ""
	if values != nil && !e.site.secret {
		where = " for " + strings.Join(values, ", ")
	}
	return diag.SQLValue.Errorf("%s fails%s: %w", shorten(syntax.Masked(text)), where, e.reason).Fix("%s", fixOf(e.reason))
}

func shorten(text string) string {
	const longest = 120
	if runes := []rune(text); len(runes) > longest {
		return string(runes[:longest]) + "..."
	}
	return text
}

// advice is a reason for a failure that comes with a fix.
type advice struct{ reason, fix string }

func (a *advice) Error() string { return a.reason }

func quote(text string) string { return scalar.Quote(bytesOf(text)) }
