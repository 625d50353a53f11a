package binlog

import (
	"bytes"
	"time"

	"github.com/go-mysql-org/go-mysql/replication"
)

// Query is a logged statement. Its text may hold passwords, so it is never shown.
type Query struct {
	Database, Text []byte
	Mode           uint64 // sql_mode
	Collation      int    // the number of one of the text's character set, or 0
	// Now is what NOW() gave. Unless Precise is set, only its seconds are known.
	Now     time.Time
	Precise bool
	// Zone is the session's time_zone, if the statement depended on it.
	Zone []byte
}

// The session's settings in a statement's event.
const (
	settingMode          = 1
	settingCharsets      = 4
	settingZone          = 5
	settingCatalog       = 6
	settingInvoker       = 11
	settingDatabases     = 12
	settingMicros        = 13
	settingMariaDBMicros = 128
)

// otherSettings has the sizes of those that do not matter here.
var otherSettings = map[uint64]int{0: 4, 3: 4, 7: 2, 8: 2, 9: 8, 10: 4}

func (e *Event) query() (q Query, err error) {
	const threadAndDuration, errorCode, fileOfLoad = 8, 2, 13
	r := reader{rest: e.Body}
	r.take(threadAndDuration)
	databaseLength := int(r.number(1))
	r.take(errorCode)
	settingsLength := int(r.number(2))
	if e.Type == replication.EXECUTE_LOAD_QUERY_EVENT {
		r.take(fileOfLoad)
	}
	q.Now = time.Unix(int64(e.Time), 0).UTC()
	q.readSettings(&reader{rest: r.take(settingsLength)})
	q.Database = r.take(databaseLength)
	r.take(1)
	if q.Text, err = r.rest, r.err(); err == nil && e.Type == replication.MARIADB_QUERY_COMPRESSED_EVENT {
		q.Text, err = inflateEvent(q.Text)
	}
	return q, err
}

// readSettings stops at the first that it does not know, since they have no lengths.
func (q *Query) readSettings(r *reader) {
	const tooManyDatabases = 254
	name := func() []byte { return r.take(int(r.number(1))) }
	for len(r.rest) > 0 {
		switch setting := r.number(1); setting {
		case settingMode:
			q.Mode = r.number(8)
		case settingCharsets:
			q.Collation = int(r.number(2))
			r.take(4)
		case settingZone:
			q.Zone = name()
		case settingCatalog:
			name()
		case settingInvoker:
			name()
			name()
		case settingDatabases:
			for n := r.number(1) % tooManyDatabases; n > 0; n-- {
				r.take(bytes.IndexByte(r.rest, 0) + 1)
			}
		case settingMicros, settingMariaDBMicros:
			q.Now, q.Precise = q.Now.Add(time.Duration(r.number(3))*time.Microsecond), true
		default:
			if otherSettings[setting] == 0 {
				return
			}
			r.take(otherSettings[setting])
		}
	}
}
