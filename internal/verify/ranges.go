package verify

import (
	"bytes"
	"context"
	"slices"
	"sort"
)

const (
	rangeRows = 1000 // the fewest rows that are worth a range
	maxRanges = 256  // of one table
)

// keyRange is the keys of one pair from a bound up to the next range's.
type keyRange struct {
	bound   record // zero in the first range
	sums    [2]checksum
	differs bool
}

type ranges []keyRange

func (rs ranges) of(r *record) *keyRange {
	return &rs[sort.Search(len(rs), func(i int) bool { return bytes.Compare(rs[i].bound.key, r.key) > 0 })-1]
}

// divide returns ranges of about equal size for each pair whose totals differ, and nil if none does.
func (c *comparison) divide() (divided []ranges) {
	if !slices.ContainsFunc(c.pairs, func(p *pair) bool { return !agree(p.total) }) {
		return nil
	}
	samples := make([][]record, len(c.pairs))
	for _, r := range slices.Concat(c.sides[sourceSide].sample, c.sides[targetSide].sample) {
		samples[r.pair()] = append(samples[r.pair()], r)
	}
	divided = make([]ranges, len(c.pairs))
	for i, p := range c.pairs {
		if agree(p.total) {
			continue
		}
		sample, rs := samples[i], ranges{{}}
		slices.SortFunc(sample, func(a, b record) int { return bytes.Compare(a.key, b.key) })
		count := int(min(max(p.total[sourceSide].rows, p.total[targetSide].rows)/rangeRows, maxRanges, int64(len(sample))))
		for n := 1; n < count; n++ {
			if bound := sample[n*len(sample)/count]; !bytes.Equal(bound.key, rs[len(rs)-1].bound.key) {
				rs = append(rs, keyRange{bound: bound})
			}
		}
		divided[i] = rs
	}
	return divided
}

// findDifferences fills the results of the pairs whose totals differ.
func (c *comparison) findDifferences(ctx context.Context) error {
	divided := c.divide()
	if divided == nil {
		return nil
	}
	file, err := newTempFile()
	if err != nil {
		return err
	}
	defer file.remove()
	opened := &sorter{file: file, memory: c.sortMemory}

	sum := func(r *record, in *keyRange) error { in.sums[r.side].add(r); return nil }
	open := func(r *record, in *keyRange) error {
		if agree(in.sums) {
			return nil
		}
		return opened.add(r)
	}
	for _, pass := range []func(*record, *keyRange) error{sum, open} {
		for _, side := range c.sides {
			err := side.each(ctx, func(r *record) error {
				if rs := divided[r.pair()]; rs != nil {
					return pass(r, rs.of(r))
				}
				return nil
			})
			if err != nil {
				return err
			}
		}
	}

	var g group
	err = opened.each(func(r *record) error {
		if bytes.Equal(r.key, g.first.key) {
			g.add(r)
			return nil
		}
		c.judge(&g, divided)
		g.start(r)
		return ctx.Err()
	})
	c.judge(&g, divided)
	for i, rs := range divided {
		c.listRanges(c.pairs[i], rs)
	}
	return err
}

// judge notes how the rows of one key differ, if they do.
func (c *comparison) judge(g *group, divided []ranges) {
	if g.first.key == nil {
		return
	}
	p := c.pairs[g.first.pair()]
	note := func(kind Kind, rows int64, count *int64) {
		if rows == 0 {
			return
		}
		*count += rows
		divided[p.index].of(&g.first).differs = true
		if len(p.result.Differences) < c.Limit {
			p.result.Differences = append(p.result.Differences, Difference{kind, p.describe(g.first.label), rows})
		}
	}
	missing, extra := g.unmatched()
	var changed int64
	if p.keyed {
		changed = min(missing, extra)
	}
	note(Changed, changed, &p.result.Changed)
	note(Missing, missing-changed, &p.result.Missing)
	note(Extra, extra-changed, &p.result.Extra)
}

func (c *comparison) listRanges(p *pair, rs ranges) {
	for i, r := range rs {
		if !r.differs {
			continue
		}
		if p.result.DifferingRanges++; len(p.result.Ranges) == c.Limit {
			continue
		}
		listed := Range{SourceRows: r.sums[sourceSide].rows, TargetRows: r.sums[targetSide].rows}
		if i > 0 {
			listed.From = p.describe(r.bound.label)
		}
		if i+1 < len(rs) {
			listed.Before = p.describe(rs[i+1].bound.label)
		}
		p.result.Ranges = append(p.result.Ranges, listed)
	}
}
