package fake

import (
	"math"
	"strconv"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/hocon"
	"github.com/culvert-sync/culvert/internal/option"
	"github.com/culvert-sync/culvert/internal/schema"
	"github.com/culvert-sync/culvert/internal/table"
)

// tableConfig holds the options of one table.
type tableConfig struct {
	set        *option.Set
	schema     *schema.Config
	comment    string
	rowCount   int64
	splitCount int
	interval   time.Duration
	rows       []*fixedRow

	stringLength, bytesLength, arraySize, mapSize int
	dimension, binaryDimension                    int

	// These are indexed by kind.
	integers  [table.BigInt + 1]bounds[int64]
	floats    [table.Double + 1]bounds[float64]
	templates map[table.Kind]arrow.Array

	vectorFloats bounds[float64]

	years, months, days, hours, minutes, seconds []int32

	increment      bool
	incrementStart int64
}

// bounds is a range without its max, or one value if the two are equal.
type bounds[T int64 | float64] struct{ min, max T }

// greatest holds the greatest value of each integer kind.
var greatest = map[table.Kind]int64{
	table.TinyInt: math.MaxInt8, table.SmallInt: math.MaxInt16, table.Int: math.MaxInt32, table.BigInt: math.MaxInt64,
}

func (c *tableConfig) Declare(s *option.Set) {
	c.set, c.templates = s, map[table.Kind]arrow.Array{}
	option.Object(s, &c.schema, "schema", "The table's columns. It is required unless `tables_configs` is given.")
	s.Int64(&c.rowCount, "row.num", "Random rows for each lane, at most a million million.").Default("5").Min(0).Max(maxRows)
	s.Int(&c.splitCount, "split.num", "The splits that each lane's rows are cut into.").Default("1").Min(1)
	s.Duration(&c.interval, time.Millisecond, "split.read-interval", "The least time between the starts of two splits in a lane.").Default("1").Min(0)
	option.Objects(s, &c.rows, "rows", "Fixed rows in place of random ones.")
	s.Bool(&c.increment, "auto.increment.enabled", "Count upward, over all lanes, in the integer columns of the primary key.").Default("false")
	s.Int64(&c.incrementStart, "auto.increment.start", "The first key.").Default("1")

	s.Int(&c.stringLength, "string.length", "The letters in a string.").Default("5").Min(0)
	s.Int(&c.bytesLength, "bytes.length", "The letters in a bytes value.").Default("5").Min(0)
	s.Int(&c.arraySize, "array.size", "The items in an array.").Default("5").Min(0)
	s.Int(&c.mapSize, "map.size", "The keys drawn for a map.").Default("5").Min(0)

	c.declareTemplate(table.String)
	for kind := table.TinyInt; kind <= table.BigInt; kind++ {
		most := greatest[kind]
		declareBounds(s, s.Int64, &c.integers[kind], kind.String(), strconv.FormatInt(most, 10), float64(-most-1), float64(most))
		c.declareTemplate(kind)
	}
	declareBounds(s, s.Float, &c.floats[table.Float], "float", "3.4028235e38", -3.4028235e38, 3.4028235e38)
	c.declareTemplate(table.Float)
	declareBounds(s, s.Float, &c.floats[table.Double], "double", "1.7976931348623157e308", -math.MaxFloat64, math.MaxFloat64)
	c.declareTemplate(table.Double)

	declareParts(s, &c.years, "date.year.template", "Years to pick from, for dates and timestamps. Without it, the current year.", 1, 9999)
	declareParts(s, &c.months, "date.month.template", "Months to pick from.", 1, 12)
	declareParts(s, &c.days, "date.day.template", "Days of the month to pick from. Without it, 1 to 28.", 1, 31)
	declareParts(s, &c.hours, "time.hour.template", "Hours to pick from, for times and timestamps.", 0, 23)
	declareParts(s, &c.minutes, "time.minute.template", "Minutes to pick from.", 0, 59)
	declareParts(s, &c.seconds, "time.second.template", "Seconds to pick from.", 0, 59)

	s.Int(&c.dimension, "vector.dimension", "The dimension of a vector of floats.").Default("4").Min(0)
	s.Int(&c.binaryDimension, "binary.vector.dimension", "The bits in a binary vector, rounded down to whole bytes.").Default("8").Min(0)
	declareBounds(s, s.Float, &c.vectorFloats, "vector.float", "3.4028235e38", -3.4028235e38, 3.4028235e38)
	s.String(&c.comment, "comment", "The table's comment, if the schema has none.")
}

func declareBounds[T int64 | float64](
	s *option.Set, declare func(*T, string, string) *option.Option, b *bounds[T], prefix, defaultMax string, least, most float64,
) {
	lower, upper := prefix+".min", prefix+".max"
	declare(&b.min, lower, "The least random value.").Default("0").Min(least).Max(most)
	declare(&b.max, upper, "Random values are below this, unless it equals the least.").Default(defaultMax).Min(least).Max(most)
	s.Check(func() {
		if b.min > b.max {
			s.Report(upper, diag.BadOption.Errorf("%s (%v) is below %s (%v)", upper, b.max, lower, b.min).Fix("lower %s or raise %s", lower, upper))
		}
	})
}

func (c *tableConfig) declareTemplate(kind table.Kind) {
	s, name, modeName := c.set, kind.String()+".template", kind.String()+".fake.mode"
	s.Func(name, "list", "Values to pick from, also inside arrays, maps and rows.", func(v *hocon.Value) error {
		values, err := literals(v, kind)
		if err == nil && values.Len() > 0 {
			c.templates[kind] = values
		}
		return err
	})
	var mode string
	option.Enum(s, &mode, modeName, "`template` makes the template required. One that is given is used in either mode.", "range", "template").Default("range")
	s.Check(func() {
		if mode == "template" && c.templates[kind] == nil {
			s.Report(modeName, diag.MissingOption.Errorf("%s = template needs values in %s", modeName, name).Fix("add %s = [...]", name))
		}
	})
}

// declareParts declares a list of the values that a part of a date or time may take.
func declareParts(s *option.Set, into *[]int32, name, help string, least, most int32) {
	s.Func(name, "list", help, func(v *hocon.Value) error {
		values, err := literals(v, table.Int)
		if err != nil || values.Len() == 0 {
			return err
		}
		*into = arrow.GetValues[int32](values.Data(), 1)
		for _, n := range *into {
			if n < least || n > most {
				return diag.BadOption.Errorf("%d is out of range", n).Fix("use numbers from %d to %d", least, most)
			}
		}
		return nil
	})
}

// literals converts a list of values, none of which may be null.
func literals(list *hocon.Value, kind table.Kind) (arrow.Array, error) {
	items, err := option.Items(list)
	if err != nil {
		return nil, err
	}
	b := table.NewColumnBuilder(table.Of(kind))
	for _, item := range items {
		if problem := schema.AppendLiteral(b, item); problem != nil {
			return nil, problem
		}
	}
	values := b.Finish()
	if values.NullN() > 0 {
		return nil, diag.BadOption.Errorf("a template cannot hold null").Fix("remove it, or use rows to send nulls")
	}
	return values, nil
}
