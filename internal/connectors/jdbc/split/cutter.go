package split

import (
	"context"
	"fmt"
	"math/big"
	"slices"

	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/table"
)

// sparsest is how many values a unique key may span for each row and still be cut
// by arithmetic. So no range is more than that many times too large.
const sparsest = 4

// Cutter gives a relation's ranges one by one. The first and the last are open, so
// rows that arrive meanwhile are in one too. Its JSON is stored, to go on from.
type Cutter struct {
	Key  []string `json:"key"`
	Size int64    `json:"size"`
	// After is the end of the range given last.
	After []Value `json:"after,omitempty"`
	// Steps is set if the bounds are computed. Otherwise the key is walked.
	Steps *Steps `json:"steps,omitempty"`
}

// Steps divides the whole numbers from Lowest to Highest into equal parts.
type Steps struct {
	Lowest  *big.Int `json:"lowest"`
	Highest *big.Int `json:"highest"`
	Parts   int64    `json:"parts"`
	Given   int64    `json:"given"`
}

// NewCutter chooses how to cut the rows by a key.
func NewCutter(ctx context.Context, db Querier, r Relation, key Key, extent Extent) (*Cutter, error) {
	c := &Cutter{Size: extent.Size}
	for _, column := range key.Columns {
		c.Key = append(c.Key, column.Name)
	}
	if !key.whole() || extent.Rows <= 0 || !key.Unique && !extent.fixed {
		return c, nil
	}
	lowest, err := r.Lowest(ctx, db, key.Columns[0])
	if err != nil && !unfit(err) {
		return nil, err
	}
	highest, err := r.Highest(ctx, db, key.Columns[0])
	if err != nil && !unfit(err) {
		return nil, err
	}
	steps := &Steps{Lowest: integer(lowest), Highest: integer(highest), Parts: extent.Parts()}
	if steps.Lowest == nil || steps.Highest == nil || steps.span().Sign() <= 0 {
		return c, nil
	}
	span := steps.span()
	if !extent.fixed && new(big.Int).Div(span, big.NewInt(sparsest)).Cmp(big.NewInt(extent.Rows)) > 0 {
		return c, nil
	}
	if span.IsInt64() {
		if !extent.fixed {
			steps.Parts = divideUp(min(extent.Rows, span.Int64()), extent.Size)
		}
		steps.Parts = min(steps.Parts, span.Int64())
	}
	c.Steps = steps
	return c, nil
}

// unfit reports a value that cannot be a bound. Cutting does without it, and leaves
// it to the reader to refuse the row.
func unfit(err error) bool {
	return err != nil && slices.Contains([]*diag.Code{diag.BadValue, diag.BadEncoding}, diag.From(err, nil).Code)
}

// integer returns nil for anything else, which SQLite lets into any column.
func integer(v *Value) *big.Int {
	if v == nil {
		return nil
	}
	n, _ := new(big.Int).SetString(string(*v), 10)
	return n
}

// Next returns the next range, which is the last if its UpTo is nil. After an error
// the cutter is as it was.
func (c *Cutter) Next(ctx context.Context, db Querier, r Relation) (Range, error) {
	part := Range{Key: c.Key, After: c.After}
	key, err := r.keyOf(part)
	switch s := c.Steps; {
	case err != nil:
	case len(key) == 0 || c.Size < 1 || s != nil && (s.Lowest == nil || s.Highest == nil || s.Given < 0):
		err = misfit()
	case s != nil:
		part.UpTo = s.next()
	default:
		part.UpTo, err = c.walk(ctx, db, r, key)
	}
	if err == nil {
		c.After = part.UpTo
	}
	return part, err
}

func (s *Steps) span() *big.Int {
	span := new(big.Int).Sub(s.Highest, s.Lowest)
	return span.Add(span, big.NewInt(1))
}

func (s *Steps) next() []Value {
	if s.Given >= s.Parts-1 {
		return nil
	}
	s.Given++
	end := s.span()
	end.Mul(end, big.NewInt(s.Given)).Div(end, big.NewInt(s.Parts)).Add(end, s.Lowest).Sub(end, big.NewInt(1))
	return []Value{Value(end.String())}
}

// walk finds the key that is Size rows past the last bound. It looks first among
// the rows that share most columns with that bound, so each look is one index seek.
func (c *Cutter) walk(ctx context.Context, db Querier, r Relation, key []table.Column) ([]Value, error) {
	for shared := max(len(c.After)-1, 0); shared >= 0; shared-- {
		rest := r
		if c.After != nil {
			rest = r.And(All(equal(key[:shared], c.After), Compare(key[shared], ">", c.After[shared])))
		}
		rows, err := rest.ordered(ctx, db, key[shared:], fmt.Sprint(" LIMIT 2 OFFSET ", c.Size-1))
		if unfit(err) {
			break
		}
		if err != nil {
			return nil, err
		}
		// A bound at the very last row would leave an empty range after it.
		if len(rows) == 2 || len(rows) == 1 && shared > 0 {
			bound := slices.Concat(c.After[:shared], rows[0])
			if slices.Equal(bound, c.After) {
				break // the value does not survive as text, so the walk would never end
			}
			return bound, nil
		}
	}
	return nil, nil
}
