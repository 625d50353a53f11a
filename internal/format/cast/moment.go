package cast

import (
	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/culvert-sync/culvert/internal/table"
)

const secondsPerDay = 24 * 60 * 60

func dated(t table.Type) bool {
	return t.Kind == table.Date || t.Kind == table.Timestamp || t.Kind == table.TimestampTZ
}

// moment converts between dates and timestamps. A date is its midnight, and a
// value without an offset is in UTC.
func moment(from, to table.Kind) attempt {
	return func(into *table.ColumnBuilder, a arrow.Array, i int) bool {
		if from != table.Date {
			return appendMoment(into, to, table.DateTimes(a)[i])
		}
		days := int64(a.(*array.Date32).Value(i))
		if days == table.InfiniteDays || days == -table.InfiniteDays {
			return appendMoment(into, to, table.DateTime{Seconds: days / table.InfiniteDays * table.InfiniteSeconds})
		}
		return appendMoment(into, to, table.DateTime{Seconds: days * secondsPerDay})
	}
}

func appendMoment(into *table.ColumnBuilder, kind table.Kind, v table.DateTime) bool {
	switch days := v.Seconds / secondsPerDay; {
	case kind != table.Date:
		into.AppendDateTime(table.DateTime{Seconds: v.Seconds, Nanos: v.Nanos})
	case v.Infinite():
		into.AppendInt32(int32(v.Seconds / table.InfiniteSeconds * table.InfiniteDays))
	case v.Nanos == 0 && days*secondsPerDay == v.Seconds && max(days, -days) < table.InfiniteDays:
		into.AppendInt32(int32(days))
	default:
		return false
	}
	return true
}
