// Package jsonpath finds values in JSON by paths in Jayway's dialect, which job files use.
//
// It works on a document's own bytes, so that keys keep their order and numbers their digits.
package jsonpath

import (
	"bytes"
	"maps"
	"math/big"
	"regexp"
	"slices"
	"strconv"

	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/format"
	"github.com/culvert-sync/culvert/internal/format/jsonl"
)

// Path is a compiled path. Goroutines may share it.
type Path struct {
	source   string
	relative bool // it starts at @, the item that a filter is testing
	steps    []step
	function func(value []byte) []byte // nil if there is none
	// summary is the function of a path that starts with a scan. It gets the list of all that is found.
	summary func(list []byte) []byte
}

func (p *Path) String() string { return p.source }

// step goes from a value to some of its members, by one of its last five fields.
type step struct {
	deep    bool // from every value inside, too
	names   []string
	indexes []int
	slice   *[2]int
	filter  condition
	all     bool
}

// single reports whether the step gives at most one value. At the end of a path,
// several names give one object.
func (s *step) single(last bool) bool {
	return !s.deep && (len(s.names) == 1 || len(s.indexes) == 1 || last && s.names != nil)
}

// maxWork is the most bytes that one search may pass over. Scans and filters multiply.
const maxWork = 16 * format.MaxRecord

// Finder holds the buffers of one goroutine's searches.
type Finder struct {
	root []byte
	list []byte
	work int
	err  error
}

// Find returns the JSON at a path in a document that has passed [jsonl.Check], or nil if
// there is none. A path that could find several values gives an array, which may be
// empty. The result is valid until the next call.
func (f *Finder) Find(p *Path, doc []byte) ([]byte, error) {
	f.root, f.work, f.err = doc, 0, nil
	value := f.find(p, doc, &f.list)
	return value, f.err
}

func (f *Finder) find(p *Path, value []byte, list *[]byte) []byte {
	if !p.relative {
		value = f.root
	}
	steps := p.steps
	for ; len(steps) > 0 && steps[0].single(len(steps) == 1); steps = steps[1:] {
		if !f.spend(value) {
			return nil
		}
		if value = steps[0].one(value); value == nil {
			return nil
		}
	}
	if len(steps) == 0 {
		return p.finish(value)
	}
	*list = append((*list)[:0], '[')
	f.collect(p, steps, value, list)
	if p.summary != nil {
		return p.summary(closed(*list, ']'))
	}
	return closed(*list, ']')
}

func (p *Path) finish(value []byte) []byte {
	if p.function == nil {
		return value
	}
	return p.function(value)
}

// closed ends an array or object whose members are each followed by a comma.
func closed(open []byte, closer byte) []byte {
	return append(bytes.TrimSuffix(open, []byte(",")), closer)
}

func (f *Finder) spend(value []byte) bool {
	if f.work += len(value); f.work > maxWork && f.err == nil {
		f.err = diag.RecordTooLarge.Errorf("the path searches or finds too much of this JSON").Fix("use fewer .. and filters in it")
	}
	return f.err == nil
}

// collect appends to list all that the steps lead to from value.
func (f *Finder) collect(p *Path, steps []step, value []byte, list *[]byte) {
	f.walk(steps, 0, value, func(found []byte) {
		if found = p.finish(found); found != nil {
			*list = append(append(*list, found...), ',')
		}
		if len(*list) > format.MaxRecord {
			f.work = maxWork
		}
	})
}

// walk yields all that the steps lead to from value, stopping short by so many steps.
func (f *Finder) walk(steps []step, short int, value []byte, yield func([]byte)) {
	if value == nil || !f.spend(value) {
		return
	}
	if len(steps) == short {
		yield(value)
		return
	}
	s := &steps[0]
	f.take(s, len(steps) == 1, value, func(next []byte) { f.walk(steps[1:], short, next, yield) })
	if s.deep {
		for _, member := range jsonl.Members(value) {
			f.walk(steps, short, member, yield)
		}
	}
}

// take yields what one step leads to, and nil for what it misses.
func (f *Finder) take(s *step, last bool, value []byte, yield func([]byte)) {
	for _, i := range s.indexes {
		yield(item(value, i))
	}
	switch {
	case s.names != nil && last:
		if found := s.one(value); len(s.names) == 1 || len(found) > len("{}") {
			yield(found)
		}
	case s.names != nil:
		for _, name := range s.names {
			yield(member(value, name))
		}
	case s.filter != nil && value[0] == '{':
		if s.filter(f, value) {
			yield(value)
		}
	case s.all || s.indexes == nil && value[0] == '[':
		from, to := s.span(value)
		i := 0
		for _, next := range jsonl.Members(value) {
			// A scan tests each object when it gets there.
			tested := s.filter == nil || (!s.deep || next[0] != '{') && s.filter(f, next)
			if i >= from && i < to && tested {
				yield(next)
			}
			i++
		}
	}
}

func (s *step) span(array []byte) (from, to int) {
	if s.slice == nil {
		return 0, len(array)
	}
	return place(array, s.slice[0]), place(array, s.slice[1])
}

// one takes a step that is single.
func (s *step) one(value []byte) []byte {
	switch {
	case s.indexes != nil:
		return item(value, s.indexes[0])
	case len(s.names) == 1:
		return member(value, s.names[0])
	case value[0] != '{':
		return nil
	}
	object := []byte{'{'}
	for _, name := range s.names {
		if found := member(value, name); found != nil {
			object = append(append(append(jsonl.AppendString(object, []byte(name)), ':'), found...), ',')
		}
	}
	return closed(object, '}')
}

// member returns the value of a key. Of two equal keys the last wins.
func member(object []byte, name string) (found []byte) {
	for key, value := range jsonl.Members(object) {
		if key != nil && string(jsonl.Unquote(key)) == name {
			found = value
		}
	}
	return found
}

func item(array []byte, index int) []byte {
	index = place(array, index)
	for key, value := range jsonl.Members(array) {
		if key == nil && index == 0 {
			return value
		}
		index--
	}
	return nil
}

// place resolves an index that counts from the end.
func place(array []byte, index int) int {
	if index < 0 {
		return index + count(array)
	}
	return index
}

func count(value []byte) (n int) {
	for range jsonl.Members(value) {
		n++
	}
	return n
}

// functions may end a path. Each returns nil for a value that it does not apply to.
var functions = map[string]func(value []byte) []byte{
	"length": length,
	"size":   length,
	"first":  func(v []byte) []byte { return item(v, 0) },
	"last":   func(v []byte) []byte { return item(v, -1) },
	"keys":   keys,
	"min":    aggregate(func(all []*big.Rat) *big.Rat { return slices.MinFunc(all, (*big.Rat).Cmp) }),
	"max":    aggregate(func(all []*big.Rat) *big.Rat { return slices.MaxFunc(all, (*big.Rat).Cmp) }),
	"sum":    aggregate(sum),
	"avg":    aggregate(func(all []*big.Rat) *big.Rat { return new(big.Rat).Quo(sum(all), big.NewRat(int64(len(all)), 1)) }),
}

func functionNames() []string { return slices.Sorted(maps.Keys(functions)) }

func length(value []byte) []byte {
	if value[0] != '[' && value[0] != '{' {
		return []byte("null")
	}
	return strconv.AppendInt(nil, int64(count(value)), 10)
}

func keys(object []byte) []byte {
	if object[0] != '{' {
		return []byte("null")
	}
	list := []byte{'['}
	for key := range jsonl.Members(object) {
		list = append(append(list, key...), ',')
	}
	return closed(list, ']')
}

func sum(all []*big.Rat) *big.Rat {
	total := new(big.Rat)
	for _, n := range all {
		total.Add(total, n)
	}
	return total
}

// aggregate makes a function of the numbers in an array. Like Jayway's, its result has a
// fraction. It is exact unless it has no end.
func aggregate(of func([]*big.Rat) *big.Rat) func([]byte) []byte {
	return func(array []byte) []byte {
		var all []*big.Rat
		for _, value := range jsonl.Members(array) {
			if n := number(value); n != nil {
				all = append(all, n)
			}
		}
		if all == nil {
			return nil
		}
		result := of(all)
		if digits, exact := result.FloatPrec(); exact {
			return []byte(result.FloatString(max(digits, 1)))
		}
		near, _ := result.Float64()
		return strconv.AppendFloat(nil, near, 'f', -1, 64)
	}
}

// plainNumber leaves out numbers whose digits would be slow to work with.
var plainNumber = regexp.MustCompile(`^-?\d+(\.\d+)?([eE][-+]?\d{1,3})?$`)

const longestNumber = 800

// number returns the number that text spells, or nil.
func number(text []byte) *big.Rat {
	if len(text) > longestNumber || !plainNumber.Match(text) {
		return nil
	}
	n, _ := new(big.Rat).SetString(string(text))
	return n
}
