package expr

import (
	"errors"
	"regexp"
	"strconv"
	"time"
	_ "time/tzdata" // a container or Windows may have no zone files

	"github.com/culvert-sync/culvert/internal/table"
	"github.com/culvert-sync/culvert/internal/transform/sql/syntax"
)

const (
	secondsPerDay = 24 * 60 * 60
	firstSecond   = -62135596800 // 0001-01-01T00:00:00
	lastSecond    = 253402300799 // 9999-12-31T23:59:59
)

var (
	errInfinite      = &advice{"the value is infinite", "guard it with CASE"}
	errOutOfCalendar = errors.New("the result lies outside the years 1 to 9999")
)

// now is the present, in the process's zone.
func now() moment { return table.DateTimeOf(time.Now()) }

// wall returns what the clock on the wall reads at v, as a time in UTC.
func wall(v moment) time.Time { return time.Unix(v.Seconds+int64(v.Offset), int64(v.Nanos)).UTC() }

// atOffset is the reverse of wall.
func atOffset(t time.Time, offset int32) moment {
	return moment{Seconds: t.Unix() - int64(offset), Nanos: int32(t.Nanosecond()), Offset: offset}
}

func inCalendar(v moment) (moment, error) {
	if seconds := v.Seconds + int64(v.Offset); seconds < firstSecond || seconds > lastSecond {
		return v, errOutOfCalendar
	}
	return v, nil
}

// recast turns a finite value into another kind. A zone-less one is taken to be in the
// process's zone, and one with a zone is read at its own offset.
func recast(v moment, from, to table.Kind) moment {
	seconds := v.Seconds + int64(v.Offset)
	switch {
	case from == to:
		return v
	case to == table.Date:
		return moment{Seconds: seconds - floorMod(seconds, secondsPerDay)}
	case to == table.Time:
		return moment{Seconds: floorMod(seconds, secondsPerDay), Nanos: v.Nanos}
	case to == table.Timestamp:
		return moment{Seconds: seconds, Nanos: v.Nanos}
	}
	t := wall(v)
	return table.DateTimeOf(time.Date(t.Year(), t.Month(), t.Day(), t.Hour(), t.Minute(), t.Second(), t.Nanosecond(), time.Local))
}

// finite fails the rows in which a value is infinite.
func (s *site) finite(e *Expr) node[moment] {
	return simplified(e, try1(s, as[moment](e), func(_ *Frame, v moment) (moment, error) {
		if v.Infinite() {
			return v, errInfinite
		}
		return v, nil
	}))
}

var fixedZone = regexp.MustCompile(`^(?:UTC|GMT|UT)?([+-])(\d\d?)(?::?([0-5]\d))?$`)

// loadZone finds a zone by its name or its offset. No name stands for the process's.
func loadZone(name string) (*time.Location, error) {
	switch match := fixedZone.FindStringSubmatch(name); {
	case name == "":
		return time.Local, nil
	case name == "Z" || name == "UT":
		return time.UTC, nil
	case match != nil:
		hours, _ := strconv.Atoi(match[1] + match[2])
		minutes, _ := strconv.Atoi(match[1] + match[3]) // 0 if there are none
		if offset := hours*3600 + minutes*60; max(offset, -offset) <= 18*3600 {
			return time.FixedZone(name, offset), nil
		}
	default:
		if zone, err := time.LoadLocation(name); err == nil {
			return zone, nil
		}
	}
	return nil, &advice{"there is no time zone " + quote(name), "write one such as Europe/Oslo, UTC+8 or +08:00"}
}

func (s *site) atZone(n *syntax.AtZone) *Expr {
	c := call{s, []*Expr{s.bind(n.X), s.bind(n.Zone)}}
	c.check("timestamp AT TIME ZONE 'Europe/Oslo'", []parameter{{name: "before AT", class: "date"}, {name: "after ZONE", class: "string"}})
	instants := as[moment](s.convert(c.args[0], table.Of(table.TimestampTZ)))
	return plain(table.TimestampTZ, map2(instants, prepared(s, c.string(1), c.args[1], loadZone), func(_ *Frame, v moment, zone *time.Location) moment {
		if v.Infinite() {
			return v
		}
		return table.DateTimeOf(time.Unix(v.Seconds, int64(v.Nanos)).In(zone))
	}))
}
