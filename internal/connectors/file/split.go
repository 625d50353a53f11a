package file

import (
	"context"
	"errors"
	"io/fs"

	"github.com/culvert-sync/culvert/internal/connectors/file/store"
	"github.com/culvert-sync/culvert/internal/diag"
)

// inputID is what a restore must not change about a table.
type inputID struct {
	Table  string     `json:"table"`
	Path   rawPath    `json:"path"`
	Format fileFormat `json:"format"`
}

// splitSpec is either some whole files, or a part of one.
type splitSpec struct {
	Input inputID  `json:"input"`
	Files []listed `json:"files"`
	Part  *part    `json:"part,omitempty"`
	// Unread are files that a watcher is to count as known, and that no lane is to read.
	Unread []listed `json:"unread,omitempty"`
}

// part is a range of bytes that starts and ends between records, or of row groups.
type part struct {
	From    int64  `json:"from"`
	To      int64  `json:"to"`
	Framing string `json:"framing,omitempty"`
}

// position is a place in a split.
type position struct {
	File int `json:"file"` // how many of the split's files are behind it
	// Within is set once a part of that file has been read.
	Within *within `json:"within,omitempty"`
	// Passed are the watched files that had changed or gone when their turn came. The
	// watcher takes them for new if it meets them again.
	Passed []int `json:"passed,omitempty"`
}

type within struct {
	stamp
	// Entry counts the entries of an archive that are behind it. Offset and Row
	// are then in the next one, unpacked.
	Entry int `json:"entry,omitempty"`
	// Offset counts row groups in Parquet. In text it counts bytes: those of the
	// file if it is UTF-8, and otherwise those of its text in UTF-8.
	Offset  int64  `json:"offset"`
	Row     int64  `json:"row,omitempty"` // in the row group, the sheet or the XML
	Framing string `json:"framing,omitempty"`
}

// inputOf returns the table that a stored id stands for.
func (s *source) inputOf(id inputID) (*input, error) {
	in := s.byTable[id.Table]
	switch {
	case in == nil:
		return nil, diag.JobChanged.Errorf("the job was started with the table %q, which the source no longer has", id.Table).
			Fix("put it back, or run the job afresh")
	case in.id != id:
		return nil, diag.JobChanged.Errorf("the job was started on %s files in %q, and would now read %s files in %q", id.Format, id.Path, in.id.Format, in.id.Path).
			Fix("restore it with the same path and format, from the same directory if the path is relative, or run it afresh")
	}
	return in, nil
}

// openFile is a file that is being cut or read.
type openFile struct {
	store.Input
	path string
	stamp
}

func (in *input) open(ctx context.Context, path rawPath) (*openFile, error) {
	raw, err := in.store.Open(ctx, string(path))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, diag.FileNotFound.Errorf("%q was there when the job listed its files, and is gone", path).
			Fix("put it back and restore the job; an empty file in its place skips it, unless it was begun")
	}
	if err != nil {
		return nil, storeError(err)
	}
	entry, err := raw.Stat()
	if err != nil {
		return nil, storeError(errors.Join(err, raw.Close()))
	}
	return &openFile{Input: raw, path: string(path), stamp: stampOf(entry)}, nil
}

// close has nothing to report, since the file was only read.
func (f *openFile) close() { _ = f.Close() }

// stillHolds checks that offsets which were taken earlier still mean the same.
func (in *input) stillHolds(f *openFile, then stamp, framing string) error {
	if framing != in.framing {
		return diag.JobChanged.Errorf("%q was begun with another encoding, delimiter, quote, escape character, sheet or row tag", f.path).
			Fix("put those options back, or run the job afresh")
	}
	return f.compare(then, f.stamp)
}

// unchanged checks that the file is as it was when it was opened.
func (f *openFile) unchanged() error {
	entry, err := f.Stat()
	if err != nil {
		return storeError(err)
	}
	return f.compare(f.stamp, stampOf(entry))
}

func (f *openFile) compare(then, now stamp) error {
	const fix = "run the job afresh, or put the file back as it was and restore the job"
	switch {
	case then.Size != now.Size:
		return diag.FileChanged.Errorf("%q had %d bytes when the job began on it, and now has %d", f.path, then.Size, now.Size).Fix(fix)
	case !then.same(now):
		return diag.FileChanged.Errorf("%q was modified after the job began on it", f.path).Fix(fix)
	}
	return nil
}
