package file

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/culvert-sync/culvert/internal/connector"
	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/table"
)

// lookout drives a watched source one step at a time, and stands in for its ledger.
type lookout struct {
	*rig
	pool
	block   string
	source  *source
	watcher *watcher
	settled int // splits
	written int // bytes
	removed map[string]bool
}

func newLookout(t *testing.T, options string, files ...string) *lookout {
	l := &lookout{rig: newRig(t), removed: map[string]bool{}, block: `path = "@/in", discovery_mode = continuous, file_quiet_time = 0S, file_format_type = text` + "\n" + options}
	must(t, os.Mkdir(l.path("in"), 0o777))
	l.put(files...)
	return l.restart()
}

func (l *lookout) Add(ctx context.Context, state []byte, splits ...connector.Split) error {
	l.written += len(state)
	for _, s := range splits {
		l.written += len(s.Spec)
	}
	return l.pool.Add(ctx, state, splits...)
}

func (l *lookout) Find(_ context.Context, id string) (*connector.Split, error) {
	i, err := strconv.Atoi(id)
	if l.removed[id] {
		return nil, err
	}
	return &l.pool.splits[i], err
}

func (l *lookout) IDs(context.Context) (ids []string, _ error) {
	for _, s := range l.pool.splits {
		if !l.removed[s.ID] {
			ids = append(ids, s.ID)
		}
	}
	return ids, nil
}

func (l *lookout) Remove(_ context.Context, ids ...string) error {
	for _, id := range ids {
		l.removed[id] = true
	}
	return nil
}

func (l *lookout) keeps(want ...string) {
	l.Helper()
	ids, _ := l.IDs(l.Context())
	equal(l, ids, want)
}

func (l *lookout) restart() *lookout {
	l.source = l.rig.source(l.block).(*source)
	l.source.inputs[0].store, l.source.inputs[0].listing.store = l.store.Store, l.store.Store
	state, err := storedState.Decode(l.state)
	must(l, err)
	e := &enumerator{source: l.source, pool: l, state: state}
	must(l, errors.Join(e.listNew(l.Context()), e.add(l.Context())))
	l.watcher, err = e.newWatcher(l.Context())
	must(l, err)
	return l
}

func (l *lookout) folder() *folder { return l.watcher.folders[l.source.inputs[0].id.Table] }

func (l *lookout) scan() *lookout {
	l.Helper()
	l.folder().due = time.Time{}
	_, err := l.watcher.round(l.Context())
	must(l, err)
	return l
}

// reads settles the splits that wait, which must give these lines.
func (l *lookout) reads(want ...string) {
	l.Helper()
	var got []string
	for ; l.settled < len(l.pool.splits); l.settled++ {
		split := &l.pool.splits[l.settled]
		if l.removed[split.ID] {
			continue
		}
		chunks, err := l.chunks(l.source, *split)
		must(l, err)
		for _, c := range chunks {
			split.Position = c.Position
			for _, e := range c.Events {
				for b, row := e.(*table.Batch), 0; row < b.Rows; row++ {
					got = append(got, b.Columns[0].ValueStr(row))
				}
			}
		}
	}
	equal(l, got, want)
}

func TestEachWatchedFileIsReadOnceWhateverItsTime(t *testing.T) {
	l := newLookout(t, "", "in/b", "first")
	l.scan().scan().restart().scan().reads("first")
	l.put("in/sub/a", "late", "in/c.part", "half", "in/_temporary/d", "half", "in/.e", "half")
	must(t, os.Chtimes(l.path("in/sub/a"), time.Time{}, time.Unix(1, 0)))
	l.scan().reads("late")
	l.restart().scan().reads()

	// A folder that goes and comes back, as a mount does, has nothing new.
	must(t, os.Rename(l.path("in"), l.path("away")))
	l.scan().scan().reads()
	must(t, os.Rename(l.path("away"), l.path("in")))
	l.scan().reads()
	equal(t, l.warnings(diag.Retrying), 1)
}

func TestWatchingFromLatestSkipsOnlyWhatTheFirstStartFound(t *testing.T) {
	l := newLookout(t, "start_mode = latest, post_sync_action = delete", "in/old", "old")
	l.put("in/new", "new")
	l.restart().scan().reads("new")
	l.restart().scan().reads()
	equal(t, l.tree("in"), map[string]string{"old": "old"})
}

func TestWatchedFileWaitsUntilItIsQuiet(t *testing.T) {
	l, start := newLookout(t, "file_quiet_time = 1H"), time.Now()
	for _, c := range []struct {
		minute, size, ready int
	}{{0, 1, 0}, {59, 1, 0}, {60, 2, 0}, {119, 2, 0}, {120, 2, 1}} {
		ready, _ := l.folder().sort([]listed{{Path: rawPath(l.path("a")), stamp: stamp{Size: int64(c.size)}}}, start.Add(time.Duration(c.minute)*time.Minute))
		equal(t, len(ready), c.ready)
	}
}

func TestWatchedFileWaitsForItsWriterToCloseIt(t *testing.T) {
	l := newLookout(t, "", "in/a", "half")
	writer, err := os.OpenFile(l.path("in/a"), os.O_WRONLY|os.O_APPEND, 0)
	must(t, err)
	defer func() { _ = writer.Close() }()
	if l.scan(); len(l.pool.splits) > 0 && (runtime.GOOS != "linux" || os.Getenv("CI") == "") {
		t.Skip("this file system does not tell who writes")
	}
	l.reads()
	_, err = writer.WriteString(" and whole")
	must(t, errors.Join(err, writer.Close()))
	l.scan().reads("half and whole")
}

func TestWatchedFileThatChangesFollowsTheRule(t *testing.T) {
	for rule, again := range map[string][]string{"reread": {"1", "2", "3"}, "ignore": nil} {
		l := newLookout(t, "on_file_change = "+rule, "in/a", "1", "in/b", "b", "in/c", "c")
		// Before its turn it has not been read, so neither rule may lose it.
		l.scan().put("in/a", "1\n2")
		must(t, os.Rename(l.path("in/b"), l.path("b")))
		l.scan().reads("c")
		must(t, os.Rename(l.path("b"), l.path("in/b")))
		l.restart().scan().reads("1", "2", "b")
		equal(t, l.warnings(diag.WatchedFileChanged), 1)

		l.put("in/a", "1\n2\n3")
		l.scan().reads(again...)
		l.scan().reads()
		equal(t, l.warnings(diag.WatchedFileChanged), 2)
	}
}

func TestWatchedFileThatChangesUnderItsReaderRestartsTheLane(t *testing.T) {
	l := newLookout(t, "", "in/a", "1\n2\n3\n").scan()
	l.reader.BatchRows = 1
	reader, err := l.source.Open(t.Context(), l.reader)
	must(t, err)
	err = reader.Read(t.Context(), l.pool.splits[0], func(c connector.Chunk) error {
		if l.pool.splits[0].Position == nil {
			l.pool.splits[0].Position = c.Position
			l.put("in/a", "1\n2\n3\n4\n")
		}
		return nil
	})
	equal(t, diag.IsTransient(err), true)
	l.reads()
	l.scan().reads("1", "2", "3", "4")
	equal(t, l.warnings(diag.WatchedFileChanged), 1)
}

func TestFilesAreTakenAwayOnlyOnceTheyHaveSettled(t *testing.T) {
	l := newLookout(t, `post_sync_action = backup, backup_path = "@/done", on_file_change = ignore`, "in/sub/a", "first")
	l.scan().scan()
	equal(t, l.tree("in"), map[string]string{"sub/a": "first"})
	l.reads("first")
	l.restart().scan().put("in/sub/a", "second")
	l.scan().reads("second")
	l.scan()
	equal(t, l.tree("in"), map[string]string{"sub/": ""})
	done := l.tree("done")
	equal(t, []any{len(done), done["sub/a"], l.warnings(diag.WatchedFileChanged)}, []any{2, "first", 0})
}

func TestFileThatWasTakenAwayIsForgotten(t *testing.T) {
	l := newLookout(t, "post_sync_action = delete, start_mode = latest", "in/old", "old")
	for i := range 10 {
		// Each has the name, size and time of the one before.
		l.put("in/a", strconv.Itoa(i))
		must(t, os.Chtimes(l.path("in/a"), time.Time{}, time.Unix(1, 0)))
		l.scan().reads(strconv.Itoa(i))
		if l.scan(); i%2 == 0 {
			l.restart()
		}
	}
	l.put("in/read", "read")
	l.scan().reads("read")
	l.put("in/waiting", "waiting")
	l.scan().restart().scan().keeps("0", "12")
	l.reads("waiting")
	l.scan().reads()
	l.keeps("0")
	equal(t, l.tree("in"), map[string]string{"old": "old"})
	equal(t, l.warnings(diag.WatchedFileChanged), 0)
}

func TestFileThatWasTakenAwayJustBeforeACrashIsForgotten(t *testing.T) {
	l := newLookout(t, "post_sync_action = delete")
	for _, text := range []string{"1", "2"} {
		l.put("in/a", text)
		must(t, os.Chtimes(l.path("in/a"), time.Time{}, time.Unix(1, 0)))
		l.scan().reads(text)
		must(t, os.Remove(l.path("in/a")))
		l.restart().scan().keeps()
	}
}

func TestAFileThatIsReadAgainAndAgainKeepsOneSplit(t *testing.T) {
	l := newLookout(t, "", "in/a", "a", "in/b", "b")
	l.scan().reads("a", "b")
	for _, text := range []string{"aa", "aaa", "aaaa"} {
		l.put("in/a", text)
		l.scan().reads(text)
	}
	l.restart().scan().reads()
	l.keeps("0", "3")
	l.restart().scan().reads()
}

func TestFileThatGrowsBeforeItIsTakenAwayIsToldOf(t *testing.T) {
	l := newLookout(t, "post_sync_action = delete", "in/a", "1")
	l.scan().reads("1")
	l.put("in/a", "1\n2")
	l.scan().reads("1", "2")
	equal(t, l.warnings(diag.WatchedFileChanged), 1)
}

func TestObjectThatIsCopiedAgainIsNotNew(t *testing.T) {
	f := newLookout(t, "").folder()
	f.remember(listed{"/a", stamp{Size: 1, Modified: 1, Version: "x"}}, true, 0)
	for version, want := range map[string]int{"x": 0, "y": 1} {
		ready, _ := f.sort([]listed{{"/a", stamp{Size: 1, Modified: 2, Version: version}}}, time.Now())
		equal(t, len(ready), want)
	}
}

func TestColumnsOfAWatchedFolderDoNotDependOnItsFiles(t *testing.T) {
	r := newRig(t)
	r.put("out/.keep", "")
	const watched = plainOut + "discovery_mode = continuous, file_format_type = parquet, schema { fields { ID = bigint } }\n"
	for range 2 {
		for options, want := range map[string][]string{"": {"ID"}, "read_columns = [id, day]": {"ID", "day"}} {
			equal(t, r.source(watched + options).Tables()[0].Names(), want)
		}
		r.write(plainOut+"file_format_type = parquet, partition_by = [day]", r.batch(r.table("t", "id = int, more = int, day = string"), `1,2,"mon"`))
	}
	now := r.source(watched + "read_columns = [id, day]").(*source).Snapshot()
	chunks, err := r.chunks(now, r.splits(now)...)
	must(t, err)
	equal(t, linesOf(chunks), []string{"1|mon"})

	// A restore may meet a file that is half written.
	r.put("out/a", "PAR1")
	r.source(watched)
}

func TestPartitionsThatAWatchMissesAreToldOf(t *testing.T) {
	for options, want := range map[string]int{"": 1, "read_columns = [content, day]": 0, "read_columns = [content, day, hour]": 1} {
		l := newLookout(t, options, "in/day=1/a", "a", "in/day=2/b", "b")
		l.scan().reads("a", "b")
		equal(t, l.warnings(diag.ColumnNotInFile), want)
	}
}

func TestWatchingStoresEachFileOnce(t *testing.T) {
	l, costs := newLookout(t, ""), []int{}
	for i := range 100 {
		before := l.written
		l.put(fmt.Sprintf("in/%03d", i), "x")
		l.scan().reads("x")
		l.scan()
		costs = append(costs, l.written-before)
	}
	if most := slices.Max(costs); most > costs[0]+5 || l.adds != 101 {
		t.Errorf("the first file cost %d bytes and a later one %d, in %d writes", costs[0], most, l.adds)
	}
}

func TestStoredWatchStillOpens(t *testing.T) {
	l := newLookout(t, "", "in/read", "read", "in/passed", "passed", "in/unread", "unread")
	for _, name := range []string{"read", "passed", "unread"} {
		must(t, os.Chtimes(l.path("in/"+name), time.Time{}, time.Unix(1, 0)))
	}
	fill := strings.NewReplacer("@", l.dir, "TABLE", table.DefaultID.String()).Replace
	const input = `{"table":"TABLE","path":"@/in","format":"text"}`
	l.state, l.settled = []byte(fill(`{"v":1,"data":{"inputs":[`+input+`],"splits":2}}`)), 2
	l.pool.splits = []connector.Split{
		{ID: "0", Spec: []byte(fill(`{"v":1,"data":{"input":` + input + `,"files":null,"unread":[{"path":"@/in/unread","size":6,"modified":1000000000}]}}`))},
		{
			ID: "1", Position: []byte(`{"v":1,"data":{"file":2,"passed":[0]}}`),
			Spec: []byte(fill(`{"v":1,"data":{"input":` + input + `,"files":[{"path":"@/in/passed","size":6,"modified":1000000000},{"path":"@/in/read","size":4,"modified":1000000000}]}}`)),
		},
	}
	l.restart().scan().reads("passed")
}

func TestUpdateReadsOnlyFilesWhoseCopiesDiffer(t *testing.T) {
	r := newRig(t)
	r.put("in/new", "1", "in/size", "1", "out/size", "12", "in/older", "1", "out/older", "1", "in/sub/newer", "1", "out/sub/newer", "2", "in/same", "1", "out/same", "1")
	for name := range r.tree(".") {
		must(t, os.Chtimes(r.path(name), time.Time{}, time.Unix(5+map[string]int64{"out/older": -1, "out/sub/newer": 1}[name], 0)))
	}
	for options, want := range map[string]string{
		"":                         "new older size",
		"update_strategy = strict": "new older size sub/newer",
		"update_strategy = strict, compare_mode = checksum": "new size sub/newer",
	} {
		var got []string
		for _, split := range r.splits(r.source(`path = "@/in", file_format_type = binary, sync_mode = update, target_path = "@/out"` + "\n" + options)) {
			spec, err := storedSpec.Decode(split.Spec)
			must(t, err)
			for _, f := range spec.Files {
				got = append(got, strings.TrimPrefix(string(f.Path), r.path("in/")))
			}
		}
		equal(t, strings.Join(got, " "), want)
	}
}

func TestBadWatchOptions(t *testing.T) {
	r := newRig(t)
	r.put("in/.empty", "")
	const watched = "discovery_mode = continuous, file_format_type = text, "
	for options, code := range map[string]*diag.Code{
		watched + "scan_interval = 10":                                  diag.BadOption,
		watched + "scan_interval = 0S":                                  diag.BadOption,
		watched + "post_sync_action = backup":                           diag.MissingOption,
		watched + `post_sync_action = backup, backup_path = "@/in/old"`: diag.OverlappingPaths,
		watched + "retention_max_age = 7D":                              diag.NotSupported,
		"discovery_mode = continuous, file_format_type = parquet":       diag.MissingOption,
		"file_format_type = text, post_sync_action = delete":            diag.BadOption,
		"file_format_type = binary, sync_mode = update":                 diag.MissingOption,
	} {
		_, err := r.trySource(`path = "@/in", ` + options)
		refused(t, err, code)
	}
}

func FuzzParseSpan(f *testing.F) {
	for text, want := range map[string]time.Duration{"10S": 10 * time.Second, "PT1M30S": 90 * time.Second, "500 ms": time.Second / 2, "P7D": 168 * time.Hour} {
		got, err := parseSpan(text)
		must(f, err)
		equal(f, got, want)
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if span, err := parseSpan(text); err == nil && span < 0 {
			t.Errorf("%q is %s", text, span)
		}
	})
}
