package tail

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/culvert-sync/culvert/internal/testkit"
)

func TestOnlyTheFirstStartSkipsOldLines(t *testing.T) {
	r := newRig(t, Config{}, "*.log")
	r.write("old.log", "history\nbeing wri")
	r.write("quiet.log", "history\n")
	r.write("other.txt", "history\n")
	r.start()
	r.write("old.log", "tten\n")
	r.write("new.log", "created later\n")
	r.expect("being written", "created later")
	r.stop()
	r.write("quiet.log", "its first event\n")
	r.write("newer.log", "created while stopped\n")
	r.cfg.Paths = append(r.cfg.Paths, r.path("*.txt"))
	r.start()
	r.expectSorted("its first event", "created while stopped")
	r.expectIn(time.Hour)
	r.write("quiet.log", "after it was closed\n")
	r.expect("after it was closed")

	r.cfg.Paths = r.cfg.Paths[1:]
	r.start()
	r.write("quiet.log", "no longer wanted\n")
	r.expect()
}

func TestABusyFileDoesNotStarveTheOthers(t *testing.T) {
	r := newRig(t, fromBeginning, "*.log")
	_, text := numberedLines("busy", 1, 100_000)
	r.write("a.log", text)
	r.write("b.log", text)
	r.tick()
	r.write("c.log", "quiet\n")
	r.start()
	var got []string
	for range 3 {
		got = append(got, texts(r.parse(r.read(1000)))...)
	}
	if !slices.Contains(got, "quiet") {
		t.Errorf("got %q", got)
	}
}

func TestThousandsOfFilesShareAFewDescriptors(t *testing.T) {
	r := newRig(t, Config{FromBeginning: true, MaxOpenFiles: 16}, "*.log")
	r.start()
	for round := range 2 {
		var want []string
		for n := range 2000 {
			want = append(want, fmt.Sprint(round, n))
			r.write(fmt.Sprint(n, ".log"), want[n]+"\n")
		}
		r.expectSorted(want...)
		if s := r.tailer.Stats(); s.Files != 2000 || s.OpenFiles > 16 {
			t.Fatalf("got %+v", s)
		}
	}
}

func TestGlobs(t *testing.T) {
	r := newRig(t, Config{})
	for _, name := range []string{"d/app-1.log", "d/.hidden.log", "d/b.txt", "d/sub/deep/c.log", "d/old.log.gz", "x[1]/e.log", "far/f.log"} {
		r.write(name, "")
	}
	for link, target := range map[string]string{"d/linked": "far", "d/sub/loop": "d", "d/sub/loop2": "d", "d/broken.log": "nothing"} {
		if err := os.Symlink(r.path(target), r.path(link)); err != nil {
			t.Skip(err)
		}
	}
	t.Chdir(r.dir)
	for pattern, want := range map[string]string{
		"d/app-*.log":       "d/app-1.log",
		"./far/../d/?.txt":  "d/b.txt",
		"d":                 "d/.hidden.log d/app-1.log d/b.txt d/linked/f.log d/sub/deep/c.log",
		"d/**/*.log":        "d/.hidden.log d/app-1.log d/linked/f.log d/sub/deep/c.log",
		"d/**.log":          "d/.hidden.log d/app-1.log d/linked/f.log d/sub/deep/c.log",
		"d/[!.]*.{txt,log}": "d/app-1.log d/b.txt",
		"d/linked/*":        "d/linked/f.log",
		"*/*/f.log":         "d/linked/f.log",
		"x[1]/e.log":        "x[1]/e.log",
		"missing/*":         "",
	} {
		paths, err := Config{Paths: []string{pattern}}.Match()
		r.must(err)
		g, _ := parseGlob(pattern)
		for i, path := range paths {
			if paths[i] = filepath.ToSlash(strings.TrimPrefix(path, r.dir)[1:]); !g.covers(path) {
				t.Errorf("%s does not cover %s", pattern, path)
			}
		}
		if got := strings.Join(paths, " "); got != want {
			t.Errorf("%s matches %s", pattern, got)
		}
	}
}

func TestOverlappingPathsReadAFileOnce(t *testing.T) {
	r := newRig(t, fromBeginning, "*.log", "app.*", ".", "typo/*.log")
	r.write("app.log", "one\n")
	r.start()
	r.expect("one")
	r.expectLog("LOG_NOT_FOUND")
}

func TestAnUnreadableEntryIsSkippedAndTriedAgain(t *testing.T) {
	r := newRig(t, fromBeginning, "**/*.log")
	r.write("a.log", "a\n")
	r.write("b/b.log", "b\n")
	r.write("c.log", "c\n")
	r.must(os.Chmod(r.path("a.log"), 0))
	r.must(os.Chmod(r.path("b"), 0))
	asOrdinaryUser(t, r.dir, func() {
		strict := r.cfg
		strict.FailOnError = true
		if _, err := Open(strict, nil); err == nil || !strings.Contains(err.Error(), "permission denied") {
			t.Errorf("got %v", err)
		}
		r.start()
		r.expect("c")
	})
	r.expectLog("LOG_UNREADABLE")
	r.must(os.Chmod(r.path("a.log"), 0o644))
	r.must(os.Chmod(r.path("b"), 0o755))
	r.expectSorted("a", "b")
}

func TestBadSettingsAreNamed(t *testing.T) {
	for want, cfg := range map[string]Config{
		"input.paths is empty":    {},
		"blank":                   {Paths: []string{" "}},
		"not a valid pattern":     {Paths: []string{"logs/[a"}},
		"not an encoding":         {Paths: []string{"x"}, Encoding: "klingon"},
		"input.multiline.pattern": {Paths: []string{"x"}, Multiline: Multiline{Pattern: "("}},
	} {
		if err := cfg.Check(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestStatusGivesTheLagOfEachFile(t *testing.T) {
	r := newRig(t, fromBeginning, "*.log")
	r.write("a.log", "one\n")
	r.write("b.log", "two\n")
	r.start()
	r.expectSorted("one", "two")
	r.write("a.log", "unread\n")
	r.remove("b.log")
	got, err := Status(r.stored())
	r.must(err)
	if diff := cmp.Diff([]FileStatus{{r.path("a.log"), 4, 1, 7, false}, {r.path("b.log"), 4, 1, 0, true}}, got); diff != "" {
		t.Error(diff)
	}
}

func TestABatchHoldsEachPositionOnce(t *testing.T) {
	r := newRig(t, fromBeginning, "app.log")
	r.write("app.log", "one\ntwo\n")
	r.start()
	var b Batch
	r.must(r.tailer.Read(&b, 1))
	r.must(r.tailer.Read(&b, 1<<20))
	if files, _ := Status(b.Positions); b.Count != 2 || len(files) != 1 || files[0].Offset != 8 {
		t.Errorf("got %d events and %v", b.Count, files)
	}
}

// The file that the fixture was made from is long gone, so it is known by its content.
func TestAPositionOfVersion1IsResumed(t *testing.T) {
	r := newRig(t, fromBeginning, "app.log")
	_, text := numberedLines("line", 1, 1001)
	r.write("app.log", text)
	fixture, err := os.ReadFile("testdata/position-v1.json")
	r.must(err)
	r.store["1"] = []byte(strings.ReplaceAll(string(fixture), `"/var/log/app.log"`, fmt.Sprintf("%q", r.path("app.log"))))
	r.store["2"] = []byte("\x00damaged")
	r.start()
	if events := r.pass(aScan, 1); len(events) != 1 || events[0][0].text() != "line 001001" || events[0][0].Line != 1001 {
		t.Errorf("got %.200v", events)
	}
	r.expectLog("damaged")
	if _, err := Open(r.cfg, []Position{{"1", []byte(`{"version":2}`)}}); err == nil || !strings.Contains(err.Error(), "version 2") {
		t.Errorf("got %v", err)
	}
}

func TestReadingAllocatesNothingPerLine(t *testing.T) {
	r := newRig(t, Config{FromBeginning: true, JSON: true, Multiline: Multiline{Pattern: `^\{`}}, "app.log")
	r.write("app.log", strings.Repeat("{\"a\": \"\\u00e9\"}\ntext\n", 50_000))
	r.start()
	var b Batch
	if allocs := testing.AllocsPerRun(4, func() { b.Reset(); r.must(r.tailer.Read(&b, 1<<20)) }); allocs > 50 && !testkit.Race || b.Count < 1000 {
		t.Errorf("%v allocations for %d events", allocs, b.Count)
	}
}

func BenchmarkRead(b *testing.B) {
	const line = `{"id":1234567,"customer_id":48213,"status":"shipped","city":"São Paulo","email":"user48213@example.com","amount":1234.56,` +
		`"weight":12.345678,"gift":false,"created_at":"2025-03-04 05:06:07","note":"leave at the door"}` + "\n"
	path := filepath.Join(b.TempDir(), "orders.json")
	if err := os.WriteFile(path, []byte(strings.Repeat(line, 100_000)), 0o644); err != nil {
		b.Fatal(err)
	}
	for _, asJSON := range []bool{false, true} {
		b.Run(fmt.Sprint("json=", asJSON), func(b *testing.B) {
			b.SetBytes(int64(len(line)) * 100_000)
			var batch Batch
			for b.Loop() {
				t, err := Open(Config{Paths: []string{path}, FromBeginning: true, JSON: asJSON}, nil)
				for more := true; more && err == nil; more = batch.Count > 0 {
					batch.Reset()
					err = t.Read(&batch, 1<<20)
				}
				if err != nil {
					b.Fatal(err)
				}
				t.Close()
			}
		})
	}
}
