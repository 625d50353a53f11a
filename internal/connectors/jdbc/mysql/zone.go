package mysql

import (
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/culvert-sync/culvert/internal/table"
)

// sessionOffset chooses a session's time zone. It is a fixed offset, since in a
// zone with daylight saving two instants can have the same digits. It is the
// server's present one, so that NOW() and the dates in users' statements mean what
// they do in other clients, unless rows are written in the URL's zone.
func (s *server) sessionOffset(east int64) int64 {
	if s.zone != nil && (s.writing || s.forceZone) {
		east = offsetAt(time.Now().Unix(), s.zone)
	}
	if east%60 != 0 || east <= -13*3600 || east > 13*3600 { // more than MariaDB takes
		return 0
	}
	return east
}

// Adapt lets a TIMESTAMP take values without a zone as the clock in the URL's zone.
func (c *conn) Adapt(target, source table.Column) table.Column {
	if kind := source.Type.Kind; c.server.zone != nil && target.Type.Kind == table.TimestampTZ && (kind == table.Timestamp || kind == table.Date) {
		target.Type = table.Of(table.Timestamp)
	}
	return target
}

// adapted reports whether a column is a TIMESTAMP whose values have no zone.
func adapted(c table.Column) bool {
	return c.Type.Kind == table.Timestamp && parseType(c.Native).is("timestamp")
}

// zoned reports whether the server shows a column in the session's zone.
func zoned(c table.Column) bool { return c.Type.Kind == table.TimestampTZ || adapted(c) }

func offsetAt(instant int64, zone *time.Location) int64 {
	_, offset := time.Unix(instant, 0).In(zone).Zone()
	return int64(offset)
}

// instantOf returns when a zone's clocks first showed a time, or false if they skipped it.
func instantOf(clock int64, zone *time.Location) (instant int64, ok bool) {
	for _, near := range [...]int64{clock - secondsPerDay, clock + secondsPerDay} {
		if instant = clock - offsetAt(near, zone); instant+offsetAt(instant, zone) == clock {
			return instant, true
		}
	}
	return instant, false
}

// guardInstants is for TIMESTAMP, whose zero is the zero date. Where it ends
// depends on the server, which says so.
func guardInstants(c table.Column, zone *time.Location) guard {
	const last = 1<<32 - 1
	local := adapted(c)
	return func(a arrow.Array, i int) string {
		v, shown := table.DateTimes(a)[i], true
		if local && !v.Infinite() {
			v.Seconds, shown = instantOf(v.Seconds, zone)
		}
		switch {
		case v.Seconds < 0 || v.Seconds == 0 && v.Nanos == 0 || v.Seconds > last:
			return "is outside the range of timestamp; a datetime column holds it"
		case !shown:
			return "is a time that the clocks skipped in " + zone.String()
		}
		return ""
	}
}

// shift moves a timestamp's digits. A zero date stays as it is.
func shift(text string, seconds int64) string {
	t, err := time.Parse(time.DateTime, text)
	if err != nil || seconds == 0 {
		return text
	}
	return t.Add(time.Duration(seconds) * time.Second).Format(time.DateTime + ".999999")
}
