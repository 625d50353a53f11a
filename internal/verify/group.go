package verify

// group follows the sorted records of one key, however many there are.
type group struct {
	first record
	sums  [2]checksum

	// Where rows stand side by side, equal ones come together.
	current        hash
	surplus        int64 // of the source, in rows with that hash
	missing, extra int64

	// Where they are written by key, the target's comes first.
	alive   bool // the source leaves a row
	matched bool // the target's is one that it may leave
}

func (g *group) start(r *record) {
	key, label := g.first.key[:0], g.first.label[:0]
	*g = group{first: *r}
	key, label = append(key, r.key...), append(label, r.label...)
	g.first.key, g.first.label = key, label
	g.add(r)
}

func (g *group) add(r *record) {
	g.sums[r.side].add(r)
	if r.effect == adds {
		if r.hash != g.current {
			g.settle()
		}
		if g.current = r.hash; r.side == sourceSide {
			g.surplus++
		} else {
			g.surplus--
		}
		return
	}
	if r.side == sourceSide {
		g.alive = r.effect != removes
		g.matched = g.matched && r.effect == upserts || g.alive && g.first.side == targetSide && r.hash == g.first.hash
	}
}

func (g *group) settle() {
	g.missing, g.extra, g.surplus = g.missing+max(g.surplus, 0), g.extra+max(-g.surplus, 0), 0
}

// unmatched counts the rows that only the source has, and that only the target has.
func (g *group) unmatched() (missing, extra int64) {
	held := g.sums[targetSide].rows
	switch {
	case g.first.effect == adds || agree(g.sums):
		g.settle()
		return g.missing, g.extra
	case g.matched:
		return 0, held - 1
	case g.alive:
		return 1, held
	}
	return 0, held
}
