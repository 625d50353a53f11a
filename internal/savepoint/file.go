// Package savepoint writes a stopped job's state to one portable file, and puts
// it back into any ledger. docs/savepoints.md says what a move means for a job.
//
// A file is <namespace>/<job>/<number>-<incarnation>-g<generation>.savepoint. Its
// number is one above the highest in its folder, so no clock decides which is the
// newest. It has two lines:
//
//	culvert-savepoint <version> sha256:<the second line's digest, in hex>
//	<a ledger.Snapshot as JSON>
package savepoint

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strconv"

	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/ledger"
)

const (
	version = 1
	// maxSize is the most bytes that a file may have, since it is held in memory.
	maxSize = 1 << 30
)

var (
	headerForm = regexp.MustCompile(`^culvert-savepoint ([1-9]\d{0,8}) (.*)$`)
	nameForm   = regexp.MustCompile(`^(\d{1,18})-([0-9a-f]{10})-g(\d{1,18})\.savepoint$`)
)

func checksum(body []byte) string { return fmt.Sprintf("sha256:%x", sha256.Sum256(body)) }

func encode(s *ledger.Snapshot) ([]byte, error) {
	body, err := json.Marshal(s)
	if err != nil {
		return nil, err
	}
	body = append(body, '\n')
	data := append(fmt.Appendf(nil, "culvert-savepoint %d %s\n", version, checksum(body)), body...)
	if len(data) > maxSize {
		return nil, diag.SavepointFailed.Errorf("the state of job %d takes %d bytes, and a savepoint file holds %d", s.ID, len(data), maxSize).
			Fix("restore it where it is, and let it catch up")
	}
	return data, nil
}

// decode reads the file of a job. The place is for errors.
func decode(data []byte, job int64, place string) (*ledger.Snapshot, error) {
	line, body, _ := bytes.Cut(data, []byte("\n"))
	header := headerForm.FindSubmatch(line[:min(len(line), 200)])
	if header != nil && string(header[1]) != strconv.Itoa(version) {
		return nil, diag.SavepointTooNew.Errorf("the savepoint %s has version %s, and this release knows up to %d", place, header[1], version).
			Fix("restore it with a later release")
	}
	s := &ledger.Snapshot{}
	var err error
	switch {
	case len(data) > maxSize:
		err = fmt.Errorf("it has more than %d bytes", maxSize)
	case header == nil:
		err = errors.New("it does not start as a savepoint does")
	case bytes.HasSuffix(line, []byte("\r")):
		err = errors.New("its line ends were converted, as by a copy in text mode")
	case string(header[2]) != checksum(body):
		err = errors.New("its checksum does not match")
	default:
		if err = json.Unmarshal(body, s); err == nil {
			err = s.Validate()
		}
	}
	if err == nil && s.ID != job {
		err = fmt.Errorf("it is that of job %d", s.ID)
	}
	if err != nil {
		return nil, diag.SavepointDamaged.Errorf("the savepoint %s is damaged: %w", place, err).
			Fix("put back a good copy; if you remove it instead, an older one is used and rows repeat")
	}
	return s, nil
}

// file is a savepoint in its job's folder.
type file struct {
	name        string
	number      int64
	incarnation string
	generation  int64
}

func newFile(number int64, of ledger.Stamp) file {
	return file{fmt.Sprintf("%08d-%s-g%d.savepoint", number, of.Incarnation, of.Generation), number, of.Incarnation, of.Generation}
}

func fileNamed(name string) (file, bool) {
	parts := nameForm.FindStringSubmatch(name)
	if parts == nil {
		return file{}, false
	}
	number, _ := strconv.ParseInt(parts[1], 10, 64) // eighteen digits fit
	generation, _ := strconv.ParseInt(parts[3], 10, 64)
	return file{name, number, parts[2], generation}, true
}
