package file

import (
	"crypto/sha256"
	"fmt"
	"path"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/google/uuid"
	"golang.org/x/text/unicode/norm"

	"github.com/culvert-sync/culvert/internal/connector"
	"github.com/culvert-sync/culvert/internal/format/scalar"
)

// maxName is the most bytes that common file systems take in one name.
const maxName = 255

// naming makes the names of a table's files: <expression>_<tail><ending>.
//
// No two files of a job share a path. A name with a transaction id or a UUID is
// its lane's own; any other is "fixed", and has the lane in its tail. Within a
// lane, all tables with the same [target.series] draw part numbers from one
// counter. A tail holds no underscore, so no expression can imitate it.
type naming struct {
	expression string
	ending     string
	single     bool
	amends     bool // a name that would be fixed gets the transaction id
	timeFormat *scalar.Pattern
}

var (
	placeholder       = regexp.MustCompile(`\$\{([^}]*)\}`)
	quotedPlaceholder = regexp.MustCompile(`\\\$\\\{[^}]*\\\}`)
	digits            = regexp.MustCompile(`\d+`)
	taggedTail        = regexp.MustCompile(`(?i)_(source\d+-)?(lane\d+|empty)-\d+$`)
)

func (n naming) fixed() bool { return n.repeats() && !n.amends }

// repeats reports whether the expression can give the same text in two jobs.
func (n naming) repeats() bool {
	return !strings.Contains(n.expression, "${transactionId}") && !strings.Contains(n.expression, "${uuid}")
}

// name returns the name of a part. The tag is empty for the first lane.
func (n naming) name(transaction, tag string, part int64) string {
	stem := placeholder.ReplaceAllStringFunc(n.expression, func(written string) string {
		switch written[2 : len(written)-1] {
		case "transactionId":
			return transaction
		case "uuid":
			return uuid.NewString()
		case "now", n.timeFormat.String():
			return string(n.timeFormat.Append(nil, time.Now()))
		}
		return written
	})
	switch {
	case n.amends && n.repeats():
		stem, tag = stem+"_"+transaction, ""
	case !n.fixed():
		tag = ""
	case n.single && tag == "" && (part > 0 || taggedTail.MatchString(stem)):
		tag = "lane0-" // a bare number could be the end of another table's name
	}
	if n.single && tag == "" && part == 0 {
		return stem + n.ending
	}
	return stem + "_" + tag + strconv.FormatInt(part, 10) + n.ending
}

// pattern matches the names that name returns, also in a job that amends.
func (n naming) pattern() *regexp.Regexp {
	const transaction, tag = `T_\d+_[0-9a-f]+_\d+_\d+`, `(?:source\d+-)?(?:lane\d+|empty)-`
	stem := quotedPlaceholder.ReplaceAllStringFunc(quoteLoosely(n.expression), func(quoted string) string {
		switch quoted[len(`\$\{`) : len(quoted)-len(`\}`)] {
		case "transactionId":
			return transaction
		case "uuid":
			return `[0-9a-f-]{36}`
		case "now", regexp.QuoteMeta(n.timeFormat.String()):
			return digits.ReplaceAllString(quoteLoosely(string(n.timeFormat.Append(nil, time.Now()))), `\d+`)
		}
		return quoted
	})
	tail := `_(?:` + tag + `)?\d+`
	switch {
	case n.single && n.repeats():
		tail = `(?:_` + tag + `\d+|_` + transaction + `(?:_\d+)?)?`
	case n.single:
		tail = `(?:` + tail + `)?`
	case n.repeats():
		tail = `(?:_` + transaction + `)?` + tail
	}
	return regexp.MustCompile(`^` + stem + tail + quoteLoosely(n.ending) + `$`)
}

// laneTag tells a lane's fixed names from those of the sink's other lanes.
func laneTag(lane connector.Lane, lanes int) string {
	switch {
	case lane.Source > 0 && lanes > 1:
		return fmt.Sprintf("source%d-lane%d-", lane.Source, lane.Index)
	case lane.Index > 0:
		return fmt.Sprintf("lane%d-", lane.Index)
	}
	return ""
}

// transactionID has SeaTunnel's shape. Its hex digits stand for all that the
// shape leaves out.
func transactionID(sink int, lane connector.Lane, checkpoint int64) string {
	writer := sha256.Sum256(fmt.Appendf(nil, "%s %d %d %d %d",
		lane.Job.Incarnation, sink, lane.Source, lane.Epoch.Generation, lane.Epoch.Attempt))
	return fmt.Sprintf("T_%d_%x_%d_%d", lane.Job.ID, writer[:5], lane.Index, checkpoint)
}

// folded is the same for paths that some file system takes to be the same.
func folded(p string) string { return strings.ToLower(norm.NFC.String(path.Clean(p))) }

// overlong returns a part of a path that is too long to be a name, or "".
func overlong(p string) string {
	for name := range strings.SplitSeq(p, "/") {
		if len(name) > maxName {
			return name
		}
	}
	return ""
}
