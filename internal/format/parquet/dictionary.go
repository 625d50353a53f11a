package parquet

import (
	"encoding/binary"
	"hash/maphash"
)

// maxDictionary is the size in bytes past which a column goes on in plain pages.
const maxDictionary = 1 << 20

// dictionary numbers the distinct values of a chunk. Unlike a map, it allocates
// nothing for a value and is already laid out as its page.
type dictionary struct {
	values  []byte   // in the plain encoding
	offsets []uint32 // in values: one more than the entries
	table   []uint32 // open addressing: an entry's number plus one, or 0
	seed    maphash.Seed
}

func (d *dictionary) len() int { return len(d.offsets) - 1 }

func (d *dictionary) memory() int { return cap(d.values) + 4*cap(d.offsets) + 4*cap(d.table) }

func (d *dictionary) entry(i uint32) []byte { return d.values[d.offsets[i]:d.offsets[i+1]] }

// index fills indexes with the number of each value of a plain page. If that
// does not pay it returns false, and from then on only keeps the earlier entries.
func (d *dictionary) index(indexes []uint32, page []byte, width int) bool {
	if len(indexes) == 0 {
		return d.table != nil
	}
	limit := maxDictionary
	if d.table == nil {
		// A column whose first page hardly repeats itself is not worth the hashing.
		limit = min(limit, len(page)*2/3)
		d.offsets, d.table, d.seed = []uint32{0}, make([]uint32, 256), maphash.MakeSeed()
	}
	known := d.len()
	for i := range indexes {
		n := width
		if n == 0 {
			n = 4 + int(binary.LittleEndian.Uint32(page))
		}
		switch slot := d.find(page[:n]); {
		case *slot != 0:
			indexes[i] = *slot - 1
		case len(d.values)+n <= limit:
			indexes[i] = d.insert(slot, page[:n])
		default:
			d.abandon(known)
			return false
		}
		page = page[n:]
	}
	return true
}

// find returns the slot that holds value, or else the free one where it belongs.
func (d *dictionary) find(value []byte) *uint32 {
	mask := uint64(len(d.table) - 1)
	for at := maphash.Bytes(d.seed, value); ; at++ {
		if slot := &d.table[at&mask]; *slot == 0 || string(d.entry(*slot-1)) == string(value) {
			return slot
		}
	}
}

func (d *dictionary) insert(slot *uint32, value []byte) uint32 {
	d.values = append(d.values, value...)
	d.offsets = append(d.offsets, uint32(len(d.values)))
	entries := uint32(d.len())
	*slot = entries
	if 2*d.len() > len(d.table) {
		d.table = make([]uint32, 4*len(d.table))
		for i := range entries {
			*d.find(d.entry(i)) = i + 1
		}
	}
	return entries - 1
}

func (d *dictionary) abandon(keep int) {
	if keep == 0 {
		*d = dictionary{}
		return
	}
	d.values, d.offsets, d.table = d.values[:d.offsets[keep]], d.offsets[:keep+1], nil
}
