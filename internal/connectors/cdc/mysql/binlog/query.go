package binlog

import "github.com/go-mysql-org/go-mysql/replication"

// Query is a logged statement. Its text may hold passwords, so it is never shown.
type Query struct {
	Database, Text []byte
	Mode           uint64 // sql_mode
	Collation      int    // the number of one of the text's character set, or 0
}

// The session's settings that come first in a statement's event.
const (
	settingFlags         = 0
	settingMode          = 1
	settingAutoIncrement = 3
	settingCharsets      = 4
	settingCatalog       = 6
)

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
	for settings := (reader{rest: r.take(settingsLength)}); len(settings.rest) > 0; {
		switch settings.number(1) {
		case settingFlags, settingAutoIncrement:
			settings.take(4)
		case settingMode:
			q.Mode = settings.number(8)
		case settingCatalog:
			settings.take(int(settings.number(1)))
		case settingCharsets:
			q.Collation = int(settings.number(2))
			fallthrough
		default:
			settings.rest = nil
		}
	}
	q.Database = r.take(databaseLength)
	r.take(1)
	if q.Text, err = r.rest, r.err(); err == nil && e.Type == replication.MARIADB_QUERY_COMPRESSED_EVENT {
		q.Text, err = inflateEvent(q.Text)
	}
	return q, err
}
