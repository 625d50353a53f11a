package fake

import (
	"encoding/binary"
	"math"
	"math/big"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/apache/arrow-go/v18/arrow/float16"

	"github.com/culvert-sync/culvert/internal/table"
)

// draw appends one random value. It returns a mark that equal scalars share, by
// which a map tells that a key has collided.
type draw func(r *rng, into *table.ColumnBuilder) (mark uint64)

// generator makes the values of one type.
type generator struct {
	draw  draw
	bytes float64 // the most that a value adds to a batch; a float, as nested sizes multiply
}

const offsetBytes = 4

// shape holds all that decides a column's random values.
type shape struct {
	*tableConfig
	now    time.Time
	length int64 // the column's own, or 0
	scale  *int
}

func (s shape) generator(t table.Type) generator {
	if t.Vector != "" {
		return s.vector(t.Vector)
	}
	if values := s.templates[t.Kind]; values != nil {
		return pick(t, values)
	}
	switch t.Kind {
	case table.String:
		if s.length > 0 {
			return letters(s.length)
		}
		return letters(int64(s.stringLength))
	case table.Bytes:
		return letters(int64(s.bytesLength))
	case table.Boolean:
		return generator{bytes: 1, draw: func(r *rng, into *table.ColumnBuilder) uint64 {
			bit := r.below(2)
			into.AppendBool(bit == 1)
			return bit
		}}
	case table.TinyInt, table.SmallInt, table.Int, table.BigInt:
		b := s.integers[t.Kind]
		return integers(t.Kind, func(r *rng) int64 { return b.min + int64(r.below(uint64(b.max-b.min))) })
	case table.Float:
		return floats(s.floats[t.Kind], s.scale)
	case table.Double:
		return doubles(s.floats[t.Kind], s.scale)
	case table.Decimal:
		return decimals(t)
	case table.Date:
		return integers(table.Int, s.day)
	case table.Time:
		return integers(table.BigInt, func(r *rng) int64 { return s.second(r) * int64(time.Second) })
	case table.Timestamp:
		return s.timestamps(0)
	case table.TimestampTZ:
		_, offset := s.now.Zone()
		return s.timestamps(int32(offset))
	case table.Array:
		return arrays(s.arraySize, s.generator(*t.Elem))
	case table.Map:
		return mappings(s.mapSize, s.generator(*t.Key), s.generator(*t.Elem))
	case table.Row:
		return shape{tableConfig: s.tableConfig, now: s.now}.rows(t.Fields)
	}
	return generator{bytes: offsetBytes, draw: func(_ *rng, into *table.ColumnBuilder) uint64 {
		into.AppendNull()
		return 0
	}}
}

// pick draws among the given values.
func pick(t table.Type, values arrow.Array) generator {
	marks, first := make([]uint64, values.Len()), map[string]uint64{}
	scratch, largest := table.NewColumnBuilder(t), 0
	for i := range marks {
		text := values.ValueStr(i)
		if _, seen := first[text]; !seen {
			first[text] = uint64(i)
		}
		marks[i] = first[text]
		scratch.Truncate(0)
		scratch.AppendFrom(values, i)
		largest = max(largest, scratch.Size())
	}
	return generator{bytes: float64(largest), draw: func(r *rng, into *table.ColumnBuilder) uint64 {
		i := r.below(uint64(len(marks)))
		into.AppendFrom(values, int(i))
		return marks[i]
	}}
}

func letters(length int64) generator {
	const alphabet = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
	var text []byte
	return generator{bytes: offsetBytes + float64(length), draw: func(r *rng, into *table.ColumnBuilder) (mark uint64) {
		text = text[:0]
		for range length {
			letter := r.below(uint64(len(alphabet)))
			text, mark = append(text, alphabet[letter]), mark*53+letter
		}
		into.AppendBytes(text)
		return mark
	}}
}

// integers appends values as an integer kind of that width.
func integers(width table.Kind, value func(*rng) int64) generator {
	return generator{bytes: float64(int(1) << (width - table.TinyInt)), draw: func(r *rng, into *table.ColumnBuilder) uint64 {
		v := value(r)
		switch width {
		case table.TinyInt:
			into.AppendInt8(int8(v))
		case table.SmallInt:
			into.AppendInt16(int16(v))
		case table.Int:
			into.AppendInt32(int32(v))
		default:
			into.AppendInt64(v)
		}
		return uint64(v)
	}}
}

// narrowed returns b as two floats of at most this size, with the max stepped
// down so that rounding cannot reach the one that was given.
func narrowed(b bounds[float64], limit float64) bounds[float64] {
	least, most := float32(min(max(b.min, -limit), limit)), float32(min(max(b.max, -limit), limit))
	return bounds[float64]{float64(least), float64(math.Nextafter32(most, least))}
}

func floats(b bounds[float64], scale *int) generator {
	b = narrowed(b, math.MaxFloat32)
	return generator{bytes: 4, draw: func(r *rng, into *table.ColumnBuilder) uint64 {
		v := float32(rounded(r.within(b), scale))
		into.AppendFloat32(v)
		return uint64(math.Float32bits(v))
	}}
}

func doubles(b bounds[float64], scale *int) generator {
	b.max = math.Nextafter(b.max, b.min)
	return generator{bytes: 8, draw: func(r *rng, into *table.ColumnBuilder) uint64 {
		v := rounded(r.within(b), scale)
		into.AppendFloat64(v)
		return math.Float64bits(v)
	}}
}

func rounded(v float64, scale *int) float64 {
	if scale == nil {
		return v
	}
	unit := math.Pow10(*scale)
	switch whole := math.Round(v * unit); {
	case whole == 0:
		return 0 // never -0
	case math.Abs(whole) < 1<<53:
		return whole / unit
	}
	return v // it has no more fraction digits than that
}

// decimals draws numbers that use all their digits, 18 of them at a time.
func decimals(t table.Type) generator {
	const groupDigits, group = 18, 1e18
	more := (t.Precision - 1) / groupDigits
	least := uint64(math.Pow10((t.Precision - 1) % groupDigits))
	if !t.Wide() {
		return generator{bytes: 16, draw: func(r *rng, into *table.ColumnBuilder) uint64 {
			v := decimal128.FromU64(least + r.below(9*least))
			for range more {
				v = v.Mul(decimal128.FromU64(group)).Add(decimal128.FromU64(r.below(group)))
			}
			into.AppendDecimal128(v)
			return v.LowBits()
		}}
	}
	v, digits, shift := new(big.Int), new(big.Int), big.NewInt(group)
	return generator{bytes: 32, draw: func(r *rng, into *table.ColumnBuilder) uint64 {
		v.SetUint64(least + r.below(9*least))
		for range more {
			v.Add(v.Mul(v, shift), digits.SetUint64(r.below(group)))
		}
		into.AppendUnscaled(v)
		return digits.Uint64()
	}}
}

const secondsPerDay = 86400

// day returns a date, as days since 1970.
func (s shape) day(r *rng) int64 {
	year, month, day := r.part(s.years, s.now.Year(), 1), r.part(s.months, 1, 12), r.part(s.days, 1, 28)
	date := time.Date(year, time.Month(month), day, 0, 0, 0, 0, time.UTC)
	if day > 28 && date.Day() != day {
		date = date.AddDate(0, 0, -date.Day())
	}
	return date.Unix() / secondsPerDay
}

// second returns a time, as seconds since midnight.
func (c *tableConfig) second(r *rng) int64 {
	return int64(r.part(c.hours, 0, 24)*3600 + r.part(c.minutes, 0, 60)*60 + r.part(c.seconds, 0, 60))
}

func (s shape) timestamps(offset int32) generator {
	return generator{bytes: 16, draw: func(r *rng, into *table.ColumnBuilder) uint64 {
		seconds := s.day(r)*secondsPerDay + s.second(r) - int64(offset)
		into.AppendDateTime(table.DateTime{Seconds: seconds, Offset: offset})
		return uint64(seconds)
	}}
}

func arrays(size int, item generator) generator {
	return generator{bytes: offsetBytes + float64(size)*item.bytes, draw: func(r *rng, into *table.ColumnBuilder) uint64 {
		for range size {
			item.draw(r, into.Child(0))
		}
		into.EndNested()
		return 0
	}}
}

func mappings(size int, key, value generator) generator {
	seen := map[uint64]bool{}
	return generator{bytes: offsetBytes + float64(size)*(key.bytes+value.bytes), draw: func(r *rng, into *table.ColumnBuilder) uint64 {
		clear(seen)
		keys := into.Child(0)
		for range size {
			mark := key.draw(r, keys)
			if seen[mark] {
				keys.Truncate(keys.Len() - 1)
				continue
			}
			seen[mark] = true
			value.draw(r, into.Child(1))
		}
		into.EndNested()
		return 0
	}}
}

func (s shape) rows(fields []table.Field) generator {
	members, size := make([]draw, len(fields)), 0.0
	for i, f := range fields {
		g := s.generator(f.Type)
		members[i], size = g.draw, size+g.bytes
	}
	return generator{bytes: size, draw: func(r *rng, into *table.ColumnBuilder) uint64 {
		for i, member := range members {
			member(r, into.Child(i))
		}
		into.EndNested()
		return 0
	}}
}

func (s shape) vector(kind table.Vector) generator {
	const maxFloat16 = 65504
	dimension := s.dimension
	switch {
	case s.scale != nil && *s.scale > 0:
		dimension = *s.scale
	case kind == table.BinaryVector:
		dimension = s.binaryDimension
	}
	switch kind {
	case table.FloatVector:
		return arrays(dimension, floats(s.vectorFloats, nil))
	case table.SparseFloatVector:
		indexes := integers(table.Int, func(r *rng) int64 { return int64(r.below(math.MaxInt32)) })
		return mappings(dimension, indexes, floats(s.vectorFloats, nil))
	case table.Float16Vector:
		b := narrowed(s.vectorFloats, maxFloat16)
		return packed(dimension, 2, func(r *rng, dst []byte) []byte {
			return binary.BigEndian.AppendUint16(dst, float16.New(float32(r.within(b))).Uint16())
		})
	case table.BFloat16Vector:
		b := narrowed(s.vectorFloats, math.MaxFloat32)
		return packed(dimension, 2, func(r *rng, dst []byte) []byte {
			return binary.BigEndian.AppendUint16(dst, uint16(math.Float32bits(float32(r.within(b)))>>16))
		})
	}
	return packed(dimension/8, 1, func(r *rng, dst []byte) []byte { return append(dst, byte(r.next())) })
}

// packed makes bytes out of count parts of the given width.
func packed(count, width int, appendPart func(r *rng, dst []byte) []byte) generator {
	var value []byte
	return generator{bytes: offsetBytes + float64(count)*float64(width), draw: func(r *rng, into *table.ColumnBuilder) uint64 {
		value = value[:0]
		for range count {
			value = appendPart(r, value)
		}
		into.AppendBytes(value)
		return 0
	}}
}
