package tail

import (
	"io/fs"
	"os"

	"golang.org/x/sys/windows"
)

func openFile(path string) (*os.File, error) { return openShared(path, windows.GENERIC_READ) }

// openShared, unlike os.Open, lets the writer rename and delete the file meanwhile.
func openShared(path string, access uint32) (*os.File, error) {
	const share = windows.FILE_SHARE_READ | windows.FILE_SHARE_WRITE | windows.FILE_SHARE_DELETE
	name, err := windows.UTF16PtrFromString(path)
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: path, Err: err}
	}
	h, err := windows.CreateFile(name, access, share, nil, windows.OPEN_EXISTING, windows.FILE_FLAG_BACKUP_SEMANTICS, 0)
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: path, Err: err}
	}
	return os.NewFile(uintptr(h), path), nil
}

// statPath opens the file, since its directory has no index and a stale size.
func statPath(path string) (entry, error) {
	f, err := openShared(path, windows.FILE_READ_ATTRIBUTES)
	if err != nil {
		return entry{}, err
	}
	defer f.Close() //nolint:errcheck // only read
	e, err := statFile(f)
	e.path = path
	return e, err
}

// statFile leaves out the creation time, which a new file inherits from the
// last one of its name. NTFS counts the reuses of an index in its upper bits.
func statFile(f *os.File) (entry, error) {
	var s windows.ByHandleFileInformation
	if err := windows.GetFileInformationByHandle(windows.Handle(f.Fd()), &s); err != nil {
		return entry{}, &fs.PathError{Op: "stat", Path: f.Name(), Err: err}
	}
	dir := s.FileAttributes&windows.FILE_ATTRIBUTE_DIRECTORY != 0
	return entry{
		id:   newIdentity(uint64(s.VolumeSerialNumber), uint64(s.FileIndexHigh)<<32|uint64(s.FileIndexLow), 0),
		size: int64(s.FileSizeHigh)<<32 | int64(s.FileSizeLow), modified: s.LastWriteTime.Nanoseconds(),
		regular: !dir, dir: dir, deleted: s.NumberOfLinks == 0,
	}, nil
}
