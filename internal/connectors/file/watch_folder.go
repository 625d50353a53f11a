package file

import (
	"context"
	"errors"
	"io/fs"
	"log/slog"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/culvert-sync/culvert/internal/connectors/file/store"
	"github.com/culvert-sync/culvert/internal/diag"
)

// folder is what a watcher knows of one table's files.
type folder struct {
	*input
	memory
	log     *slog.Logger
	reading map[rawPath]bool     // in a split that has not settled
	waiting map[rawPath]sighting // new or changed, and not yet quiet
	due     time.Time

	failing, warnedOfKeys bool
}

// sighting is since when, by this machine's clock, a file has been as it is.
type sighting struct {
	stamp
	since time.Time
	held  bool // by a writer, which was logged
}

// sort picks from a listing the files to read now, and those that are read and unchanged.
func (f *folder) sort(files []listed, now time.Time) (ready, done []listed) {
	before := f.waiting
	f.waiting = map[rawPath]sighting{}
	for _, file := range files {
		key, stamp := digestOf(file)
		known, isKnown := f.known[key]
		if f.reading[file.Path] || isKnown && known.stamp == stamp {
			if !f.reading[file.Path] && known.read && f.watch.after != leaveFile {
				done = append(done, file)
			}
			continue
		}
		seen, ok := before[file.Path]
		if !ok || seen.stamp != file.stamp {
			seen = sighting{stamp: file.stamp, since: now}
		}
		// A file that was read and is still known may have been taken away just before a crash.
		ignored := isKnown && !f.watch.rereads && (f.watch.after == leaveFile || !known.read)
		switch {
		case !f.quiet(file, &seen, now):
			f.waiting[file.Path] = seen
		case ignored:
			diag.Log(f.log, diag.WatchedFileChanged.Warnf("%q has changed, and is not read, as on_file_change says", file.Path))
			f.skip(file)
		default:
			if known.read && f.id.Format != binaryFormat {
				diag.Log(f.log, diag.WatchedFileChanged.Warnf("%q has changed since it was read, so all its rows are read again", file.Path).
					Fix("give each file a new name"))
			}
			ready = append(ready, file)
		}
	}
	return ready, done
}

func (f *folder) quiet(file listed, seen *sighting, now time.Time) bool {
	if _, whole := f.store.(store.Flat); whole {
		return true
	}
	if now.Sub(seen.since) < f.watch.quiet {
		return false
	}
	local, ok := f.store.(*store.Local)
	if !ok || !local.Busy(string(file.Path)) {
		return true
	}
	if !seen.held {
		f.log.Info("waiting until a file's writer closes it", "file", printable(string(file.Path)))
	}
	seen.held = true
	return false
}

// schedule sets the next scan, which comes early if a file will be quiet by then.
func (f *folder) schedule(now time.Time, listed bool) {
	f.due = now.Add(f.watch.interval)
	for _, seen := range f.waiting {
		if listed && !seen.held && f.watch.quiet < f.watch.interval {
			f.due = now.Add(f.watch.quiet)
		}
	}
}

// warnOfKeys tells once of files whose directories do not fit the table's partition columns.
func (f *folder) warnOfKeys(files []listed) {
	for _, file := range files {
		if f.warnedOfKeys || !f.partitioned {
			return
		}
		keys, _ := partitionsOf(string(file.Path))
		for _, key := range slices.Concat(keys, f.pathKeys) {
			switch {
			case f.declared.Index(key) >= 0:
				continue
			case !slices.Contains(keys, key):
				diag.Log(f.log, diag.ColumnNotInFile.Warnf("%q is neither in the schema nor a partition of %q, so it is null", key, file.Path).Fix("check read_columns"))
			case !slices.Contains(f.pathKeys, key):
				diag.Log(f.log, diag.ColumnNotInFile.Warnf("the partition %q in %q is not read", key, file.Path).
					Fix("name it in read_columns, after the other columns, or set parse_partition_from_path = false"))
			default:
				continue
			}
			f.warnedOfKeys = true
		}
	}
}

// unfinished reports whether a name is one that programs use until a file is complete.
func unfinished(name, wantedEnding string) bool {
	ending := strings.ToLower(path.Ext(name))
	return name == "_temporary" || strings.HasPrefix(name, "~$") || !strings.EqualFold(ending, wantedEnding) &&
		slices.Contains([]string{".tmp", ".part", ".partial", ".filepart", ".crdownload", "._copying_"}, ending)
}

// tidy takes away files whose rows are committed, and forgets them.
func (f *folder) tidy(ctx context.Context, files []listed) error {
	if len(files) > 0 && f.watch.after == backUpFile {
		if err := f.store.MakeDir(ctx, f.watch.backup); err != nil {
			return storeError(err)
		}
	}
	taken := make([]bool, len(files))
	err := eachOf(f.store, len(files), func(i int) error {
		from := string(files[i].Path)
		entry, err := f.store.Stat(ctx, from)
		switch {
		case err != nil:
		case !stampOf(entry).same(files[i].stamp):
			return nil
		case f.watch.after == deleteFile:
			err = f.store.Remove(ctx, from)
		default:
			err = f.backUp(ctx, files[i])
		}
		if taken[i] = err == nil; errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		return err
	})
	// A file that came back after a power cut would be read again.
	dirs := map[string]bool{}
	for i, file := range files {
		if taken[i] {
			dirs[path.Dir(string(file.Path))] = true
		}
		if taken[i] && f.watch.after == backUpFile {
			noteDirs(dirs, f.backupOf(file), f.watch.backup)
		}
	}
	if err := syncAll(ctx, f.store, dirs); err != nil {
		return storeError(err)
	}
	for i, file := range files {
		if taken[i] {
			f.forget(file)
		}
	}
	return storeError(err)
}

func (f *folder) backupOf(file listed) string {
	return path.Join(f.watch.backup, f.listing.relative(file.Path))
}

// backUp replaces no earlier file of the same name.
func (f *folder) backUp(ctx context.Context, file listed) error {
	to := f.backupOf(file)
	taken, err := exists(ctx, f.store, to)
	if err != nil {
		return err
	}
	if taken {
		to += time.Now().UTC().Format(".20060102T150405.000Z")
	}
	err = f.store.Publish(ctx, string(file.Path), to)
	if errors.Is(err, store.ErrCrossDevice) {
		return diag.FileAccess.Errorf("%w", err).Fix("put backup_path on the file system of path")
	}
	return err
}
