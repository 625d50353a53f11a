package parquet

import (
	"encoding/binary"
	"math"

	"github.com/apache/arrow-go/v18/parquet/schema"

	"github.com/culvert-sync/culvert/internal/table"
)

// Unit is what times and timestamps are counted in.
type Unit string

// The units.
const (
	Millis Unit = "millis"
	Micros Unit = "micros"
	Nanos  Unit = "nanos"
)

const (
	secondsPerDay  = 86400
	nanosPerSecond = 1_000_000_000
)

// clock counts time in one unit.
type clock struct {
	unit      Unit
	stored    schema.TimeUnitType
	digits    int
	perSecond int64
	nanos     int64 // in one tick
}

var clocks = map[Unit]clock{
	Millis: {Millis, schema.TimeUnitMillis, 3, 1e3, 1e6},
	Micros: {Micros, schema.TimeUnitMicros, 6, 1e6, 1e3},
	Nanos:  {Nanos, schema.TimeUnitNanos, 9, 1e9, 1},
}

// unitOf returns the clock of a time or timestamp column, and otherwise zero.
func unitOf(n *schema.PrimitiveNode) clock {
	if t, ok := n.LogicalType().(schema.TemporalLogicalType); ok {
		for _, c := range clocks {
			if c.stored == t.TimeUnit() {
				return c
			}
		}
	}
	return clock{}
}

func (c clock) dateTime(ticks int64) table.DateTime {
	seconds, rest := floorDivide(ticks, c.perSecond)
	return table.DateTime{Seconds: seconds, Nanos: int32(rest * c.nanos)}
}

// infiniteTicks and its negation stand for the infinities, as in DuckDB.
const infiniteTicks = math.MaxInt64

// infinite is never true of nanoseconds, whose last tick is in 2262 and is in use.
func (c clock) infinite(ticks int64) bool {
	return (ticks == infiniteTicks || ticks == -infiniteTicks) && c.unit != Nanos
}

// span returns the first and the last moment that 64 bits of ticks reach.
func (c clock) span() (first, last table.DateTime) {
	return c.dateTime(math.MinInt64), c.dateTime(math.MaxInt64)
}

func before(a, b table.DateTime) bool {
	return a.Seconds < b.Seconds || a.Seconds == b.Seconds && a.Nanos < b.Nanos
}

func floorDivide(a, b int64) (quotient, rest int64) {
	if quotient, rest = a/b, a%b; rest < 0 {
		return quotient - 1, rest + b
	}
	return quotient, rest
}

// An INT96 is the nanoseconds of the day in eight bytes and the Julian day in four.
const (
	int96Size   = 12
	julianEpoch = 2440588 // 1970-01-01
)

func int96DateTime(v []byte) table.DateTime {
	seconds, nanos := floorDivide(int64(binary.LittleEndian.Uint64(v)), nanosPerSecond)
	day := int64(int32(binary.LittleEndian.Uint32(v[8:]))) - julianEpoch
	return table.DateTime{Seconds: day*secondsPerDay + seconds, Nanos: int32(nanos)}
}

// appendInt96 fails for a day that does not fit.
func appendInt96(dst []byte, v table.DateTime) ([]byte, bool) {
	day, seconds := floorDivide(v.Seconds, secondsPerDay)
	day += julianEpoch
	dst = binary.LittleEndian.AppendUint64(dst, uint64(seconds*nanosPerSecond+int64(v.Nanos)))
	return binary.LittleEndian.AppendUint32(dst, uint32(day)), day == int64(int32(day))
}
