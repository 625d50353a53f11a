package parquet

// A batch is read in rounds of rows. In each, the nested columns go row by row, since only
// then is their size known. The flat ones follow a column at a time, which is much faster.

// round takes at least one row and at most most, as the batch's rows from first on.
func (r *Reader) round(first, most, maxBytes int, faults map[int][]fault) (rows int, err error) {
	const fixedSize = 16 // or less, of most types
	flatSize := 1        // at most, of one row
	for _, i := range r.flat {
		c := r.columns[i].cursors[0]
		if !c.more() {
			return 0, r.at(r.row, i, c.missing())
		}
		// The size of values is known only as far as they are decoded.
		if flatSize += max(c.longest, fixedSize); c.varies {
			most = min(most, c.end-c.slot)
		}
	}
	if rows = min(most, 1+(maxBytes-r.size)/flatSize); len(r.nested) > 0 {
		if rows, err = r.assembleRows(first, rows, maxBytes, flatSize, faults); err != nil {
			return 0, err
		}
	}
	for _, i := range r.flat {
		if err := r.takeFlat(i, first, rows, faults); err != nil {
			return 0, err
		}
	}
	return rows, nil
}

func (r *Reader) assembleRows(first, most, maxBytes, flatSize int, faults map[int][]fault) (rows int, err error) {
	for ; rows < most && (rows == 0 || r.size+rows*flatSize < maxBytes); rows++ {
		r.rowStart = r.size
		for _, i := range r.nested {
			c := &r.columns[i]
			if err := r.assemble(c.assembler, c.builder, 0); err != nil {
				return 0, r.at(r.row+int64(rows), i, err)
			}
			if r.fault != nil {
				r.setAside(i, first+rows, faults)
			}
		}
	}
	return rows, nil
}

func (r *Reader) takeFlat(column, first, rows int, faults map[int][]fault) error {
	b, c := r.columns[column].builder, r.columns[column].cursors[0]
	for done := 0; done < rows; {
		if !c.more() {
			return r.at(r.row+int64(done), column, c.missing())
		}
		defs, put, maxDef, total := c.defs[c.slot:min(c.end, c.slot+rows-done)], c.put, c.maxDef, 0
		for i, def := range defs {
			if def != maxDef {
				if def < 0 || def > maxDef {
					return r.at(r.row+int64(done+i), column, errLevels())
				}
				b.AppendNull()
				total += nullSize
				continue
			}
			size, err := put(b, c.value)
			if err != nil {
				r.blame(c.text(c.value), err)
				r.setAside(column, first+done+i, faults)
			}
			c.value++
			total += size
		}
		c.slot, done, r.size = c.slot+len(defs), done+len(defs), r.size+total
	}
	return nil
}

// setAside puts a null in place of the value that was blamed.
func (r *Reader) setAside(column, row int, faults map[int][]fault) {
	b := r.columns[column].builder
	b.Truncate(row)
	b.AppendNull()
	r.fault.column = column
	faults[row], r.fault = append(faults[row], *r.fault), nil
}
