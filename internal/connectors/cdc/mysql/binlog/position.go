package binlog

import (
	"fmt"
	"strconv"
	"strings"

	gomysql "github.com/go-mysql-org/go-mysql/mysql"
)

// FirstOffset is where the first event of a file starts.
const FirstOffset = 4

// Position is a point between two transactions.
type Position struct {
	File   string
	Offset uint64
	// Born is when the file was begun, which tells it from a later one of its name. It
	// is 0 if unknown.
	Born uint32
	// GTIDs are the transactions before it. It is nil if the log has none, or they are unknown.
	GTIDs gomysql.GTIDSet
}

// Place orders the positions of one server.
func (p Position) Place() uint64 {
	const offsetBits = 40
	number, _ := strconv.ParseUint(p.File[strings.LastIndexByte(p.File, '.')+1:], 10, 64)
	return number<<offsetBits | p.Offset
}

func (p Position) String() string { return p.File + ":" + strconv.FormatUint(p.Offset, 10) }

// Clone returns a position that does not move on with the stream.
func (p Position) Clone() Position {
	if p.GTIDs != nil {
		p.GTIDs = p.GTIDs.Clone()
	}
	return p
}

// ParseGTIDs reads a set of GTIDs as the server spells it.
func ParseGTIDs(text string, mariaDB bool) (set gomysql.GTIDSet, err error) {
	if text = strings.Join(strings.Fields(text), ""); mariaDB {
		set, err = gomysql.ParseMariadbGTIDSet(text)
	} else {
		set, err = gomysql.ParseMysqlGTIDSet(text)
	}
	if err != nil {
		return nil, fmt.Errorf("%.100q is not a set of GTIDs for this kind of server", text)
	}
	return set, nil
}

// Reaches reports whether a server that has one set has got as far as another, from each
// source. Earlier gaps, such as a skipped transaction leaves, do not count.
func Reaches(has, wanted gomysql.GTIDSet) bool {
	set, ok := wanted.(*gomysql.MysqlGTIDSet)
	if !ok {
		return has.Contain(wanted)
	}
	newest := gomysql.NewMysqlGTIDSet()
	for source, tags := range *set {
		for tag, intervals := range tags {
			for _, last := range intervals[max(len(intervals)-1, 0):] {
				newest.AddGTIDWithTag(source, tag, last.Stop-1)
			}
		}
	}
	return has.Contain(&newest)
}
