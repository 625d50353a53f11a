package file

import (
	"context"
	"errors"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/culvert-sync/culvert/internal/connector"
	"github.com/culvert-sync/culvert/internal/connectors/file/store"
	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/table"
)

type schemaSaveMode string

const (
	createSchema   schemaSaveMode = "CREATE_SCHEMA_WHEN_NOT_EXIST"
	recreateSchema schemaSaveMode = "RECREATE_SCHEMA"
	requireSchema  schemaSaveMode = "ERROR_WHEN_SCHEMA_NOT_EXIST"
	ignoreSchema   schemaSaveMode = "IGNORE"
)

type dataSaveMode string

const (
	appendData dataSaveMode = "APPEND_DATA"
	dropData   dataSaveMode = "DROP_DATA"
	refuseData dataSaveMode = "ERROR_WHEN_DATA_EXISTS"
)

type saveModes struct {
	schema schemaSaveMode
	data   dataSaveMode
}

func (m saveModes) clears() bool { return m.schema == recreateSchema || m.data == dropData }

// Initialize implements [connector.Initializer].
func (s *sink) Initialize(ctx context.Context, job connector.Job, tables []*table.Table) error {
	fresh, unused := s.unusedDirs(tables)
	// Every check comes first, so that a refusal has deleted nothing.
	for _, t := range unused {
		if err := s.checkModes(ctx, t); err != nil {
			return storeError(err)
		}
	}
	for _, t := range unused {
		if t.modes.clears() {
			if _, err := s.clear(ctx, t.dir); err != nil {
				return storeError(err)
			}
		}
		s.warnOfLeftovers(ctx, job, t)
	}
	for _, t := range fresh {
		if _, flat := s.store.(store.Flat); !flat && t.modes.schema != ignoreSchema {
			if err := s.store.MakeDir(ctx, t.dir); err != nil {
				return storeError(err)
			}
		}
		if err := s.stageEmpty(ctx, job, t); err != nil {
			return storeError(err)
		}
	}
	return nil
}

// markDirs makes the directories of a flat store, which only a table without files needs.
func (s *sink) markDirs(ctx context.Context, complete bool) error {
	if _, flat := s.store.(store.Flat); !flat || !complete {
		return nil
	}
	return eachOf(s.store, len(s.targets), func(i int) error {
		if s.targets[i].modes.schema == ignoreSchema {
			return nil
		}
		return s.store.MakeDir(ctx, s.targets[i].dir)
	})
}

// unusedDirs returns the targets of the new tables, and one of them for each
// directory that neither holds nor lies in that of an older table.
func (s *sink) unusedDirs(tables []*table.Table) (fresh, unused []*target) {
	isNew := map[table.ID]bool{}
	for _, t := range tables {
		isNew[t.ID] = true
	}
	var older []string
	for _, t := range s.targets {
		if isNew[t.input.ID] {
			fresh = append(fresh, t)
		} else {
			older = append(older, folded(t.dir)+"/")
		}
	}
	seen := map[string]bool{}
	for _, t := range fresh {
		dir := folded(t.dir) + "/"
		overlaps := func(o string) bool { return strings.HasPrefix(o, dir) || strings.HasPrefix(dir, o) }
		if !seen[t.dir] && !slices.ContainsFunc(older, overlaps) {
			unused = append(unused, t)
		}
		seen[t.dir] = true
	}
	return fresh, unused
}

func (s *sink) checkModes(ctx context.Context, t *target) error {
	entry, err := s.store.Stat(ctx, t.dir)
	switch absent := errors.Is(err, fs.ErrNotExist); {
	case absent && t.modes.schema == requireSchema:
		return diag.DirectoryNotReady.Errorf("the directory %q does not exist, and schema_save_mode is %s", t.dir, requireSchema).
			Fix("make the directory, or use %s", createSchema)
	case absent:
		return nil
	case err != nil:
		return err
	case entry.Kind != store.Dir:
		return diag.DirectoryNotReady.Errorf("%q is a file, but a sink's path is a directory", t.dir).
			Fix("name a directory; single_file_mode and file_name_expression choose the file's name")
	case t.modes.clears():
		return s.checkHome(ctx, t.dir, entry)
	case t.modes.data != refuseData:
		return nil
	}
	entries, err := s.store.List(ctx, t.dir)
	for _, e := range entries {
		if e.Kind != store.Dir && !hidden(e.Name) {
			return diag.DirectoryNotReady.Errorf("the directory %q holds %q, and data_save_mode is %s", t.dir, e.Name, refuseData).
				Fix("empty the directory, or use %s or %s", appendData, dropData)
		}
	}
	return err
}

// checkHome refuses to clear the directory that a server starts the user in, by a name that
// planning could not know it by.
func (s *sink) checkHome(ctx context.Context, dir string, entry store.Entry) error {
	server, ok := s.store.(*store.SFTP)
	if !ok {
		return nil
	}
	home, err := server.Home(ctx)
	if err == nil && strings.HasPrefix(home+"/", strings.TrimSuffix(entry.Real, "/")+"/") {
		return protectedError(dir, "it is or holds the user's directory")
	}
	return err
}

func protectedError(dir, why string) *diag.Error {
	return diag.ProtectedDirectory.Errorf("the save mode would delete everything in %q, but %s", dir, why).Fix("write to a directory that holds nothing else")
}

// clear removes all that a directory holds but the staged files of any job, and
// reports whether it is now empty. It follows no link below dir.
func (s *sink) clear(ctx context.Context, dir string) (empty bool, err error) {
	if flat, ok := s.store.(store.Flat); ok {
		return false, clearFlat(ctx, flat, dir)
	}
	entries, err := s.store.List(ctx, dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return false, err
	}
	removed := 0
	for _, e := range entries {
		child, goes := path.Join(dir, e.Name), !strings.HasPrefix(e.Name, stagingPrefix)
		if err := ctx.Err(); err != nil {
			return false, err
		}
		if goes && e.Kind == store.Dir {
			if goes, err = s.clear(ctx, child); err != nil {
				return false, err
			}
		}
		if goes {
			if err := s.store.Remove(ctx, child); err != nil {
				return false, err
			}
			removed++
		}
	}
	if removed > 0 {
		return removed == len(entries), s.store.Sync(ctx, dir)
	}
	return len(entries) == 0, nil
}

func clearFlat(ctx context.Context, flat store.Flat, dir string) error {
	var names []string
	err := flat.Walk(ctx, dir, func(e store.Entry) bool {
		if !strings.Contains("/"+e.Name, "/"+stagingPrefix) {
			names = append(names, e.Name)
		}
		return true
	})
	if err != nil {
		return err
	}
	return eachOf(flat, len(names), func(i int) error { return flat.Remove(ctx, dir+"/"+names[i]) })
}
