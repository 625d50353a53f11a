package parquet

import (
	"encoding/binary"
	"hash/maphash"
	"math/bits"
	"math/rand/v2"
	"slices"
)

// maxDictionary is the size in bytes past which a column goes on in plain pages.
const maxDictionary = 1 << 20

// dictionary numbers the distinct values of a chunk. Unlike a map, it allocates
// nothing for a value and is already laid out as its page.
type dictionary struct {
	values  []byte   // in the plain encoding, with room for a head after them
	offsets []uint32 // in values: one more than the entries
	table   []uint32 // open addressing: an entry's number plus one, or 0
	seed    maphash.Seed
	salt    head
}

// head is the first 16 bytes of a value in the plain encoding, filled with zeros. It is all
// of most values that repeat, and is hashed and compared without a call or a loop.
type head struct{ low, high uint64 }

const headSize = 16

// headMasks keep so many bytes of a head.
var headMasks = func() (masks [headSize + 1]head) {
	for n := range masks {
		masks[n] = head{1<<(8*n) - 1, 1<<(8*max(0, n-8)) - 1}
	}
	return masks
}()

// headAt reads past the value, and perhaps into the room after data.
func headAt(data []byte, at int, mask head) head {
	b := data[at : at+headSize]
	return head{binary.LittleEndian.Uint64(b) & mask.low, binary.LittleEndian.Uint64(b[8:]) & mask.high}
}

func (d *dictionary) len() int { return len(d.offsets) - 1 }

func (d *dictionary) memory() int { return cap(d.values) + 4*cap(d.offsets) + 4*cap(d.table) }

// index fills indexes with the number of each value of a plain page, which has room for a head
// after it. If that does not pay it returns false, and from then on only keeps the earlier entries.
func (d *dictionary) index(indexes []uint32, page []byte, width int) bool {
	if len(indexes) == 0 {
		return d.table != nil
	}
	limit := maxDictionary
	if d.table == nil {
		// A column whose first page hardly repeats itself is not worth the hashing. If
		// more than this is distinct, all its values would likely fill three pages or more.
		limit = min(limit, len(page)*5/6)
		d.offsets, d.table, d.seed, d.salt = []uint32{0}, make([]uint32, 512), maphash.MakeSeed(), head{rand.Uint64(), rand.Uint64()}
	}
	known, from := d.len(), 0
	for i := range indexes {
		n := width
		if n == 0 {
			n = 4 + int(binary.LittleEndian.Uint32(page[from:]))
		}
		mask := headMasks[min(n, headSize)]
		key := headAt(page, from, mask)
		hash := d.hashHead(key)
		if n > headSize {
			hash = maphash.Bytes(d.seed, page[from:from+n])
		}
		for ; ; hash++ {
			slot := &d.table[hash&uint64(len(d.table)-1)]
			if *slot == 0 {
				if len(d.values)+n > limit {
					d.abandon(known)
					return false
				}
				indexes[i] = d.insert(slot, page[from:from+n])
				break
			}
			// Equal heads hold equal lengths.
			if at := int(d.offsets[*slot-1]); headAt(d.values, at, mask) == key && (n <= headSize || string(d.values[at:at+n]) == string(page[from:from+n])) {
				indexes[i] = *slot - 1
				break
			}
		}
		from += n
	}
	return true
}

func (d *dictionary) hashHead(h head) uint64 {
	high, low := bits.Mul64(h.low^d.salt.low, h.high^d.salt.high)
	high, low = bits.Mul64(high^low, 0x9e3779b97f4a7c15)
	return high ^ low
}

func (d *dictionary) insert(slot *uint32, value []byte) uint32 {
	if cap(d.values)-len(d.values) < len(value)+headSize {
		d.values = slices.Grow(d.values, len(d.values)+len(value)+headSize)
	}
	d.values = append(d.values, value...)
	d.offsets = append(d.offsets, uint32(len(d.values)))
	if *slot = uint32(d.len()); 2*d.len() > len(d.table) {
		d.rehash()
	}
	return uint32(d.len() - 1)
}

func (d *dictionary) rehash() {
	d.table = make([]uint32, 4*len(d.table))
	mask := uint64(len(d.table) - 1)
	for i := range d.len() {
		var hash uint64
		if value := d.values[d.offsets[i]:d.offsets[i+1]]; len(value) > headSize {
			hash = maphash.Bytes(d.seed, value)
		} else {
			hash = d.hashHead(headAt(value, 0, headMasks[len(value)]))
		}
		for d.table[hash&mask] != 0 {
			hash++
		}
		d.table[hash&mask] = uint32(i + 1)
	}
}

func (d *dictionary) abandon(keep int) {
	if keep == 0 {
		*d = dictionary{}
		return
	}
	d.values, d.offsets, d.table = d.values[:d.offsets[keep]], d.offsets[:keep+1], nil
}
