package sqlite

import (
	"net/url"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	lib "modernc.org/sqlite/lib"

	"github.com/culvert-sync/culvert/internal/connectors/jdbc/dialect"
	"github.com/culvert-sync/culvert/internal/diag"
)

func parse(jdbcURL string, settings dialect.Settings) (dialect.Server, error) {
	rest, ok := strings.CutPrefix(jdbcURL, "jdbc:sqlite:")
	location, query, _ := strings.Cut(rest, "?")
	params, err := dialect.URLParams(query, settings)
	if err != nil {
		return nil, err
	}
	if !ok {
		return nil, diag.BadURL.Errorf("the URL names no file").Fix("write jdbc:sqlite:PATH")
	}
	s := &server{writing: settings.Writing, native: settings.Native, dates: settings.SQLiteDates, limits: settings.Confine, patience: dialect.LockTimeout}
	for _, p := range params {
		if err := s.set(strings.ToLower(p.Key), p.Value, settings); err != nil {
			return nil, err
		}
	}
	if s.writing && s.readOnly {
		return nil, diag.BadURL.Errorf("the URL opens the database read-only, and a sink must write to it").Fix("remove mode, open_mode or immutable")
	}
	path, err := pathOf(location)
	if err != nil {
		return nil, err
	}
	if err := s.limits.Check(path); err != nil {
		return nil, err
	}
	s.file = fileAt(path, s.writing)
	return s, nil
}

func inMemory() error {
	return diag.BadURL.Errorf("a database in :memory: is empty when the job starts and gone when it ends").Fix("name a file, as in jdbc:sqlite:data.db")
}

// pathOf takes a plain path or a file: URI, and returns the one name that all
// spellings of that file lead to.
func pathOf(location string) (string, error) {
	path, isURI := strings.CutPrefix(location, "file:")
	if isURI {
		if rest, ok := strings.CutPrefix(path, "//"); ok {
			if path = strings.TrimPrefix(rest, "localhost"); !strings.HasPrefix(path, "/") {
				return "", diag.BadURL.Errorf("the file: URI names a host").Fix("write file:///PATH, with three slashes")
			}
		}
		var err error
		if path, err = url.PathUnescape(path); err != nil {
			return "", diag.BadURL.Errorf("the file: URI has a %% that starts no escape").Fix("write a percent sign as %%25")
		}
	}
	switch {
	case path == "" || strings.HasPrefix(path, ":memory:"):
		return "", inMemory()
	case strings.HasPrefix(path, ":resource:"):
		return "", diag.NotSupported.Errorf("a :resource: database is on Java's class path, which Culvert does not have").Fix("name the file")
	case strings.ContainsRune(path, 0):
		return "", diag.BadURL.Errorf("the path has a NUL character in it")
	case strings.HasPrefix(path, "/") && len(filepath.VolumeName(path[1:])) == len("C:"):
		path = path[1:]
	}
	path, err := filepath.Abs(filepath.FromSlash(path))
	if err != nil {
		return "", diag.BadURL.Errorf("the path is relative, and the working directory is unknown: %w", err)
	}
	return withoutLinks(path), nil
}

// withoutLinks resolves as much of a path as exists.
func withoutLinks(path string) string {
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	if dir := filepath.Dir(path); dir != path {
		return filepath.Join(withoutLinks(dir), filepath.Base(path))
	}
	return path
}

var (
	// sessionPragmas last as long as a connection, and endanger nothing.
	sessionPragmas = []string{"foreign_keys", "cache_size", "temp_store", "mmap_size", "case_sensitive_like", "recursive_triggers",
		"secure_delete", "journal_size_limit", "wal_autocheckpoint", "reverse_unordered_selects"}
	// harmlessParams steer only the Java driver.
	harmlessParams = []string{"cache", "shared_cache", "transaction_mode", "enable_load_extension", "jdbc.explicit_readonly", "jdbc.get_generated_keys",
		"read_uncommitted", "count_changes", "user", "useunicode", "characterencoding", "servertimezone", "usessl"}
	pragmaValue = regexp.MustCompile(`^(-?[0-9]+|[a-z]+)$`)
)

// set applies a parameter of the Java driver, or of SQLite's own URIs.
func (s *server) set(key, given string, settings dialect.Settings) error {
	value := strings.ToLower(strings.TrimSpace(given))
	is := func(values ...string) bool { return slices.Contains(values, value) }
	ignore := func(why string) {
		settings.Warn(diag.IgnoredOption.Warnf("the parameter %.40q has no effect: %s", key, why))
	}
	bad := diag.BadURL.Errorf("the parameter %.40q does not take this value", key)
	switch key {
	case "password", "key", "hexkey", "cipher":
		if value == "" {
			return nil
		}
		if key != "cipher" {
			settings.Secret(given)
		}
		return diag.NotSupported.Errorf("encrypted SQLite files are not supported").Fix("decrypt the file first, or remove %q", key)
	case "mode", "vfs":
		switch {
		case is("memory", "memdb"):
			return inMemory()
		case key == "vfs":
			ignore("the system's own file locks are used")
		case !is("ro", "rw", "rwc"):
			return bad.Fix("write ro, rw or rwc")
		}
		s.readOnly = s.readOnly || is("ro")
	case "immutable":
		s.immutable = is("1", "true", "yes", "on")
		s.readOnly = s.readOnly || s.immutable
	case "open_mode", "busy_timeout":
		n, err := strconv.ParseUint(value, 10, 31)
		switch {
		case err != nil:
			return bad.Fix("write a whole number")
		case key == "busy_timeout":
			s.patience = time.Duration(n) * time.Millisecond
		case n&lib.SQLITE_OPEN_MEMORY != 0:
			return inMemory()
		case n&lib.SQLITE_OPEN_READONLY != 0:
			s.readOnly = true
		}
	case "journal_mode":
		switch {
		case !is("delete", "truncate", "persist", "wal", "memory", "off"):
			return bad.Fix("write WAL, DELETE, TRUNCATE or PERSIST")
		case s.writing && is("memory", "off"):
			ignore("without a journal, a crash would ruin the file")
		case s.writing:
			s.pragmas = append(s.pragmas, "journal_mode = "+value)
		}
	case "synchronous":
		if s.writing && !is("full", "extra", "2", "3") {
			ignore("commits are always synced")
		}
	case "date_class", "date_precision", "date_string_format":
		if s.writing && !is("text") {
			ignore("dates and times are written as ISO 8601 text")
		}
	default:
		switch {
		case slices.Contains(harmlessParams, key):
		case !slices.Contains(sessionPragmas, key):
			ignore("Culvert does not pass it to SQLite")
		case !pragmaValue.MatchString(value):
			return bad.Fix("write one word or number")
		default:
			s.pragmas = append(s.pragmas, key+" = "+value)
		}
	}
	return nil
}
